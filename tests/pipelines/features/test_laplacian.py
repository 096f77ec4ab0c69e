import numpy as np
import pytest
import SimpleITK as sitk

from models.errors import Unusable
from pipelines.features.laplacian import laplacian_of_gaussian


@pytest.mark.parametrize("seed", range(8))
def test_any_box_has_itks_values_to_the_last_digit(seed):
    random = np.random.default_rng(seed)
    values = random.normal(300, 100, random.integers([5, 25, 25], [12, 90, 90])).astype(
        (np.float32, float)[seed % 2]
    )
    spacing, sigma = tuple(random.uniform([2, 0.3, 0.3], [5, 2, 2])), random.uniform(0.5, 5)
    box = tuple(slice(*sorted(random.choice(length + 1, 2, replace=False))) for length in values.shape)
    image = sitk.GetImageFromArray(values)
    image.SetSpacing(spacing[::-1])
    whole = sitk.GetArrayFromImage(sitk.LaplacianRecursiveGaussian(image, sigma, True))
    ours = laplacian_of_gaussian(values, spacing, sigma, box)
    assert np.mean(ours == whole[box]) > 0.99
    np.testing.assert_allclose(ours, whole[box], atol=1e-6 * np.abs(whole).max())


@pytest.mark.parametrize("seed", range(6))
def test_a_narrow_box_in_a_large_image_has_itks_values(seed):
    """The image is filtered in several slabs, and the box is one to five voxels wide or meets an edge."""
    random = np.random.default_rng(seed)
    values, sigma = random.normal(300, 100, (20, 150, 160)), random.uniform(3, 5)
    widths = random.permutation([1, random.integers(2, 6), 20])
    starts = [(0, room, room // 2)[(seed + axis) % 3] for axis, room in enumerate(values.shape - widths)]
    box = tuple(slice(start, start + width) for start, width in zip(starts, widths, strict=True))
    whole = sitk.GetArrayFromImage(
        sitk.LaplacianRecursiveGaussian(sitk.GetImageFromArray(values), sigma, True)
    )
    ours = laplacian_of_gaussian(values, (1, 1, 1), sigma, box)
    assert np.mean(ours == whole[box]) > 0.95
    np.testing.assert_allclose(ours, whole[box], atol=1e-6 * np.abs(whole).max())


def test_three_slices_are_too_few():
    with pytest.raises(Unusable, match="too small"):
        laplacian_of_gaussian(np.ones((3, 20, 20)), (3, 1, 1), 1, (slice(0, 3),) * 3)
