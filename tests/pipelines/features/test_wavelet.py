import numpy as np
import pytest
import SimpleITK as sitk
from radiomics.imageoperations import getWaveletImage

from pipelines.features.filters import apply_filter
from tests.support.glands import made_up


@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"wavelet": "haar", "start_level": 1},
        {"wavelet": "db4", "level": 2},
        {"wavelet": "bior2.2", "start_level": 1, "level": 2},
        {"force2D": True},
        {"force2D": True, "force2Ddimension": 2, "level": 2},
    ],
    ids=str,
)
def test_any_box_has_pyradiomics_bands_to_the_last_bit(setting):
    random = np.random.default_rng(0)
    for case in range(24):
        shape = random.integers(1, (16, 40, 40))
        values = random.normal(300, 100, shape).astype((np.float32, float, np.int16)[case % 3])
        box = tuple(slice(*sorted(random.choice(length + 1, 2, replace=False))) for length in shape)
        ours = dict(apply_filter("Wavelet", values, made_up(values)[0].grid, box, setting))
        for image, name, _ in getWaveletImage(sitk.GetImageFromArray(values), None, **setting):
            np.testing.assert_array_equal(ours.pop(name), sitk.GetArrayFromImage(image)[box], strict=True)
        assert not ours
