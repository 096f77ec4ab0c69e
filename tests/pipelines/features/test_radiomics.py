import math
from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from pipelines.features.preprocessing import z_scores
from pipelines.features.presets import Preset, preset
from pipelines.features.radiomics import extract_many
from pipelines.features.robustness import perturb_region
from pipelines.geometry.resampling import resample_mask
from pipelines.records.region import Kind
from pipelines.settings import PRESET_NAMES, FeatureSettings
from tests.support.glands import ellipsoid, made_up, outline_of, prostatex_series, t2_of
from tests.support.stock import TOLERANCE, feature_names, our_radiomics, stock_radiomics, worst_difference

DEFAULT, DRBN, TWO_STAGE, SURVEILLANCE, _ = (preset(name, FeatureSettings()) for name in PRESET_NAMES)


def textured(centre=(5, 20, 22), radii=(2.6, 8, 7), shape=(11, 41, 46)):
    values = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), 0.7) * 300 + 500
    return made_up(values, ellipsoid(shape, centre, radii))


def assert_as_stock(volume, regions, parameters, role="t2"):
    ours = extract_many(volume, [(region, "original") for region in regions], parameters, role=role)
    for found, stock in zip(ours, stock_radiomics(volume, regions, parameters, role=role), strict=True):
        difference, name = worst_difference(found.values, stock)
        assert difference < TOLERANCE, name


def assert_as_stock_or_undefined(volume, region):
    ours, (stock,) = (
        our_radiomics(volume, region, DEFAULT, role=""),
        stock_radiomics(volume, [region], DEFAULT),
    )
    assert not any(math.isfinite(stock[name]) for name in ours.undefined)
    # Both take the root of a difference that is zero but for rounding, which pyradiomics can turn into NaN.
    comparable = {
        name: stock[name] for name in ours.values if "Imc2" not in name and math.isfinite(stock[name])
    }
    assert {name: ours.values[name] for name in comparable} == pytest.approx(comparable, rel=1e-6, abs=1e-6)


def test_drbn_features_of_a_real_gland_and_lesion_equal_pyradiomics():
    case = "Prostate158-020"
    assert_as_stock(t2_of(case), [outline_of(case), outline_of(case, Kind.LESION)], DRBN)


@pytest.mark.parametrize("parameters", [DEFAULT, SURVEILLANCE], ids=lambda p: p.name)
def test_a_tilted_t2_gives_pyradiomics_values(parameters):
    case = "ProstateX-0000"
    assert_as_stock(t2_of(case), [outline_of(case), outline_of(case, Kind.LESION)], parameters)


def test_two_stage_features_on_a_real_adc_map_equal_pyradiomics():
    adc = prostatex_series("ProstateX-0000", "7.*")
    regions = [
        resample_mask(outline_of("ProstateX-0000", kind), adc.grid) for kind in (Kind.GLAND, Kind.LESION)
    ]
    assert_as_stock(adc, regions, TWO_STAGE, role="adc")


def test_a_region_at_the_edge_of_the_image_gives_pyradiomics_values():
    volume, region = textured(centre=(1, 3, 43))
    assert_as_stock(volume, [region], TWO_STAGE)


@pytest.mark.parametrize(
    "changes",
    [
        {"setting": {"resampledPixelSpacing": [1, 1, 0], "normalize": True, "binWidth": 0.2}},
        {"setting": {"resampledPixelSpacing": [2, 2, 2], "interpolator": "sitkLinear", "padDistance": 3}},
        {"setting": {"preCrop": True}, "image_types": {"LoG": {"sigma": [2]}}},
        {"setting": {"normalize": True, "removeOutliers": 1, "normalizeScale": 100}},
        {"setting": {"resegmentRange": [-1, 1], "resegmentMode": "sigma"}},
        {"setting": {"resegmentRange": [480], "resegmentShape": True}},
        {"setting": {"force2D": True}, "image_types": {"Wavelet": {"binWidth": 10}}},
        {"setting": {"distances": [1, 2], "gldm_a": 1, "symmetricalGLCM": False}},
        {"setting": {"weightingNorm": "euclidean"}},
        {"image_types": {"Wavelet": {"wavelet": "db4", "level": 2}}, "classes": {"firstorder": ()}},
        {"image_types": {"Wavelet": {"wavelet": "haar", "start_level": 1}}, "classes": {"firstorder": ()}},
        {"image_types": dict.fromkeys(["Square", "SquareRoot", "Logarithm", "Exponential"], {})},  # noqa: RUF024
        {"image_types": {"LBP2D": {"binWidth": 1}, "Gradient": {"gradientUseSpacing": False}}},
        {
            "classes": {
                "shape": ("Compactness1",),
                "firstorder": ("StandardDeviation", "Mean"),
                "glcm": ("MCC",),
            }
        },
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
def test_a_sites_own_parameters_give_pyradiomics_values(changes):
    volume, region = textured()
    assert_as_stock(volume, [region], Preset(name="site", **changes))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 2**32 - 1), st.tuples(*[st.integers(2, 7)] * 3), st.floats(0.15, 1), st.integers(1, 9))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_ragged_regions_give_pyradiomics_values_or_a_reason(seed, shape, density, levels):
    random = np.random.default_rng(seed)
    mask = random.random(shape) < density
    mask[0, 0, 0] = mask[-1, -1, -1] = mask[0, 0, 1] = True
    assert_as_stock_or_undefined(*made_up(random.integers(0, levels, shape) * 40.0, mask))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("levels", [1, 3, 300])
@pytest.mark.parametrize("form", ["one slice", "one row wide", "one column wide", "holes", "scattered"])
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_thin_and_broken_regions_at_the_images_edge_give_pyradiomics_values(form, levels, seed):
    random = np.random.default_rng(seed)
    shape = random.integers(4, 9, 3)
    mask = random.random(shape) < 0.85
    if form == "scattered":
        mask[1::2] = mask[:, 1::2] = mask[:, :, 1::2] = False
        mask[1, 0, 0] = True
    elif form != "holes":
        mask.swapaxes(0, ["one slice", "one row wide", "one column wide"].index(form))[1:] = False
    assert_as_stock_or_undefined(*made_up(random.integers(0, levels, shape) * 25.0, mask))


@pytest.mark.parametrize("density", [0.1, 0.6, 1])
def test_a_region_too_large_to_index_gives_the_same_values(density, monkeypatch):
    random, shape = np.random.default_rng(0), (5, 8, 7)
    volume, region = made_up(random.integers(0, 4, shape) * 25.0, random.random(shape) < density)
    indexed = our_radiomics(volume, region, DEFAULT)
    monkeypatch.setattr("pipelines.features.discretisation._LARGEST_INDEXED_VOXELS", 0)
    assert our_radiomics(volume, region, DEFAULT).values == indexed.values


def test_the_most_grey_levels_allowed_overflow_nothing():
    values = np.random.default_rng(0).permutation(np.r_[0, np.arange(1780, 2048), [2047] * 243])
    classes = {"glcm": ("Contrast", "JointEntropy"), "glrlm": (), "gldm": (), "ngtdm": ()}
    volume, region = made_up(values.reshape(8, 8, 8) * 25.0)
    assert_as_stock(volume, [region], Preset(name="site", classes=classes))


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize(("scale", "decimals"), [(200, 0), (200, 3), (1e7, 0)])
def test_z_scores_are_itks_to_the_last_bit(scale, decimals, kind, seed):
    random = np.random.default_rng(seed)
    values = random.gamma(2, scale, random.integers(1, 40, 3)).round(decimals).astype(kind)
    assert np.array_equal(
        z_scores(values), sitk.GetArrayFromImage(sitk.Normalize(sitk.GetImageFromArray(values)))
    )


def test_the_papers_feature_counts():
    assert len(feature_names(DRBN)) == 1409
    assert "log-sigma-4-0-mm-3D_glrlm_HighGrayLevelRunEmphasis" in feature_names(DRBN)
    assert len({name.split("_")[0] for name in feature_names(TWO_STAGE)} - {"original"}) == 24
    assert len({name.split("_")[1] for name in feature_names(SURVEILLANCE)}) == 6


def test_values_do_not_depend_on_the_other_regions_in_the_call():
    volume, region = textured(centre=(5, 12, 12), radii=(2, 5, 5))
    far = replace(region, name="Far", mask=ellipsoid(region.mask.shape, (7, 31, 35), (2, 5, 5)))
    outlines = [
        (far, "original"),
        (region, "original"),
        (perturb_region(region)["opened"], "opened"),
        (region, "twin"),
    ]
    together = extract_many(volume, outlines, TWO_STAGE, role="t2")
    assert [(found.region, found.outline) for found in together] == [(r.name, name) for r, name in outlines]
    assert together[1].values == pytest.approx(
        our_radiomics(volume, region, TWO_STAGE, role="t2").values, rel=1e-9
    )
    assert together[3].values == together[1].values != together[2].values


def test_a_region_on_another_grid_is_a_programming_error():
    with pytest.raises(ValueError, match="not on the grid"):
        our_radiomics(textured()[0], made_up(np.ones((3, 3, 3)))[1], DEFAULT, role="t2")


def test_surveillance_t2_features_ignore_the_scanners_gain_and_adc_keeps_its_unit():
    volume, region = textured()
    brighter, mean = replace(volume, values=volume.values * 4), "original_firstorder_Mean"
    t2, adc = (
        [our_radiomics(v, region, SURVEILLANCE, role=role).values for v in (volume, brighter)]
        for role in ("t2", "adc")
    )
    assert t2[1] == pytest.approx(t2[0])
    assert adc[1][mean] == pytest.approx(4 * adc[0][mean])


def test_a_flat_region_has_the_stated_values():
    found = our_radiomics(*made_up(np.full((3, 7, 7), 0.1)), DEFAULT, role="t2")
    stated = {
        "firstorder_Variance": 0,
        "firstorder_Skewness": 0,
        "firstorder_Kurtosis": 0,
        "glcm_Correlation": 1,
    }
    stated |= {"glcm_MCC": 1, "glcm_Imc1": 0, "glcm_Imc2": 0, "ngtdm_Coarseness": 1e6}
    assert not found.undefined
    assert {name: found.values[f"original_{name}"] for name in stated} == stated


@pytest.mark.parametrize("name", PRESET_NAMES)
@pytest.mark.parametrize("value", [0, 700])
def test_a_blank_image_gives_a_value_or_a_reason_for_every_feature(name, value):
    parameters = preset(name, FeatureSettings())
    found = our_radiomics(*made_up(np.full((3, 6, 6), value)), parameters, role="t2")
    assert sorted([*found.values, *found.undefined]) == sorted(feature_names(parameters))


def test_one_slice_is_measured_in_its_plane():
    volume, region = textured(radii=(0.5, 8, 7))
    assert_as_stock(volume, [region], DEFAULT)
    assert our_radiomics(volume, region, DEFAULT, role="t2").values["original_shape_LeastAxisLength"] == 0
    flat = Preset(name="site", setting={"force2D": True}, classes={"shape2D": ()})
    area = our_radiomics(volume, region, flat, role="t2").values["original_shape2D_PixelSurface"]
    assert area == pytest.approx(region.mask.sum() * 0.5 * 0.6)


@pytest.mark.parametrize(
    ("radii", "reason"), [((0.5, 0.5, 0.5), "a single voxel"), ((0.5, 0.5, 4), "a single line of voxels")]
)
def test_a_tiny_region_says_why_it_has_no_features(radii, reason):
    found = our_radiomics(*textured(radii=radii), DRBN, role="t2")
    assert not found.values
    assert len(found.undefined) == 1409
    assert all(reason in why for why in found.undefined.values())


def test_an_empty_region_says_so():
    found = our_radiomics(*textured(centre=(99, 0, 0)), DEFAULT, role="adc")
    assert set(found.undefined.values()) == {"The region has no voxel on these images."}


def test_too_many_grey_levels_leave_shape_and_first_order_statistics():
    found = our_radiomics(*textured(), Preset(name="site", setting={"binWidth": 1e-6}), role="t2")
    assert "Use a larger binWidth" in found.undefined["original_glcm_Contrast"]
    assert "original_firstorder_Entropy" in found.undefined
    assert {"original_shape_MeshVolume", "original_firstorder_Mean"} <= found.values.keys()


def test_a_voxel_that_is_not_a_number_gives_a_reason():
    volume, region = textured()
    volume.values[5, 20, 22] = np.nan
    assert (
        "not finite"
        in our_radiomics(volume, region, DEFAULT, role="t2").undefined["original_firstorder_Mean"]
    )
