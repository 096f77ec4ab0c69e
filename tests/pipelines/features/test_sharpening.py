import numpy as np
import pytest
import SimpleITK as sitk

from pipelines.features.sharpening import sharpen


@pytest.mark.parametrize("levels", [1, 2, 1000])
@pytest.mark.parametrize("largest", [(1, 30, 30), (9, 1, 30), (9, 30, 1), (9, 30, 30)], ids=str)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_any_box_has_itks_values_to_the_last_digit(largest, levels):
    random = np.random.default_rng(levels)
    for _ in range(5):
        shape, spacing = random.integers(1, largest, endpoint=True), tuple(random.uniform(0.3, 5, 3))
        values = (random.integers(0, levels, shape) * 0.37 + 1).astype(np.float32)
        box = tuple(slice(*sorted(random.choice(length + 1, 2, replace=False))) for length in shape)
        image = sitk.GetImageFromArray(values)
        image.SetSpacing(spacing[::-1])
        whole = sitk.GetArrayFromImage(sitk.LaplacianSharpening(image))
        np.testing.assert_array_equal(sharpen(values, spacing, box), whole[box], strict=True)
