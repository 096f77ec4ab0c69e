import numpy as np
import pytest

from models.errors import Unusable
from pipelines.features.presets import preset, read_preset
from pipelines.settings import PRESET_NAMES, FeatureSettings
from tests.support.glands import made_up
from tests.support.stock import feature_names, our_radiomics

YAML = """# Größe
setting:
  binWidth: 10
imageType:
  Original: {}
  LoG:
    sigma: [1.0]
featureClass:
  glcm: [Idm]
"""


def saved(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "params.yaml"
    path.write_bytes(text.encode(encoding))
    return path


def test_every_preset_has_its_own_fingerprint():
    assert len({preset(name, FeatureSettings()).fingerprint for name in PRESET_NAMES}) == len(PRESET_NAMES)


def test_an_unknown_preset_lists_the_known_ones():
    with pytest.raises(Unusable, match="expected one of default, drbn"):
        preset("drbm", FeatureSettings())


def test_a_sites_file_replaces_a_preset_and_its_content_decides_the_fingerprint(tmp_path):
    settings = FeatureSettings(params={"drbn": saved(tmp_path, YAML)})
    first = preset("drbn", settings)
    assert feature_names(first) == ("original_glcm_Idm", "log-sigma-1-0-mm-3D_glcm_Idm")
    saved(tmp_path, YAML + "# A remark\n")
    assert preset("drbn", settings).fingerprint == first.fingerprint
    saved(tmp_path, YAML.replace("10", "20"))
    assert preset("drbn", settings).fingerprint != first.fingerprint


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_reads_the_same(tmp_path, encoding):
    clean = read_preset(saved(tmp_path, YAML))
    assert read_preset(saved(tmp_path, YAML.replace("\n", "\r\n"), encoding)) == clean


def test_numbers_are_read_as_pyradiomics_reads_them(tmp_path):
    assert read_preset(saved(tmp_path, "setting:\n  binWidth: 5e-1\n")).setting == {"binWidth": 0.5}


def test_settings_for_finding_the_mask_do_not_apply(tmp_path):
    text = "setting: {label: 7, correctMask: true, geometryTolerance: 1.0, force2D: true, weightingNorm: }"
    found = our_radiomics(
        *made_up(np.arange(64.0).reshape(4, 4, 4)), read_preset(saved(tmp_path, text)), role=""
    )
    assert found.values["original_firstorder_Mean"] == 31.5
    assert not found.undefined


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no sections"),
        ("setting:\n\tbinWidth: 5", "not valid YAML"),
        ("setting:\n  binWidth: 5\n  binWidth: 6", "duplicate key"),
        ("setting:\n  binwidth: 5", "binwidth"),
        ("setting:\n  binWidth:", "binWidth has no value"),
        ("setting:\n  binWidth: -5", "binWidth"),
        ("setting:\n  binWidth: 2,5", "binWidth"),
        ("setting:\n  binWidth: '5'", "binWidth"),
        ("setting:\n  binWidth: .nan", "binWidth"),
        ("setting:\n  interpolator: cubic", "cubic"),
        ("setting:\n  resampledPixelSpacing: [1, 1]", "three numbers"),
        ("setting:\n  resegmentRange: [1, 2, 3]", "one or two numbers"),
        ("featureClass:\n  glcm: [Nonsense]", "Nonsense"),
        ("featureClass:\n  texture:", "texture"),
        ("imageType:\n  Blur: {}", "Blur"),
        ("imageType:\n  LoG: {}", "no sigma"),
        ("imageType:\n  LBP3D: {}", "LBP3D"),
        pytest.param("#" * 200_000, "over the limit", id="huge"),
    ],
)
def test_a_wrong_file_names_the_cause(tmp_path, text, cause):
    with pytest.raises(Unusable, match=cause) as caught:
        read_preset(saved(tmp_path, text))
    assert "params.yaml" in str(caught.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(Unusable, match=r"gone\.yaml cannot be read"):
        read_preset(tmp_path / "gone.yaml")


def test_a_common_voxel_size_changes_only_its_presets_features():
    settings, default = FeatureSettings(voxel_mm={"default": (2, 2, 0)}), FeatureSettings()
    assert preset("drbn", settings) == preset("drbn", default)
    assert preset("default", FeatureSettings(voxel_mm={"default": (0, 0, 0)})) == preset("default", default)
    volume, region = made_up(np.random.default_rng(0).normal(300, 50, (4, 24, 24)))
    before, after = (
        our_radiomics(volume, region, preset("default", one), role="t2") for one in (default, settings)
    )
    assert before.settings_fingerprint != after.settings_fingerprint
    voxels = after.values["original_shape_VoxelVolume"] / (2 * 2 * volume.grid.spacing_mm[0])
    assert voxels == pytest.approx(round(voxels))
    assert after.values["original_glcm_Contrast"] != before.values["original_glcm_Contrast"]
