from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from pydicom import dcmread
from pydicom.uid import MRImageStorage

from pipelines.features import radiomics
from pipelines.imaging.scan import scan, scan_folder
from pipelines.records.inputs import RunInput
from pipelines.records.region import Kind, StoredRegion
from pipelines.regions.segmenters import taps
from pipelines.regions.segmenters.plausible import NoProstate
from pipelines.reporting.files import study_json
from pipelines.runner.folder import run_studies
from pipelines.runner.run import run_pipelines
from pipelines.settings import AnalysisSettings
from pipelines.synthetic.mri import MriPhantom, PhantomLesion, write_mri_phantom
from pipelines.synthetic.mri_pelvis import draw_pelvis
from pipelines.synthetic.study import write_outlines
from tests.support.clinical import day, on
from tests.support.needs import data

NO_FEATURES = AnalysisSettings(features={"presets": (), "resnet": False})
BIOPSY = {"gleason_primary": 4, "gleason_secondary": 3, "positive_cores": 6, "total_cores": 12}


@pytest.fixture(scope="module")
def phantom(tmp_path_factory):
    return write_mri_phantom(tmp_path_factory.mktemp("phantom"), MriPhantom(small=True))


def run(phantom, *days, files=None, settings=NO_FEATURES, **more):
    values = tuple(value for values in days for value in values)
    inputs = RunInput(
        study_uid=phantom.study_uid,
        files=files or phantom.files,
        settings=settings,
        observations=values,
        **more,
    )
    return run_pipelines(inputs, ["gland", "grading", "nodes"])


def findings(result):
    return {one.name: one.value for answer in result.results for one in answer.findings}


def reason(result, subject):
    (found,) = (
        one.reason for answer in result.results for one in answer.not_assessed if subject in one.subject
    )
    return found


def test_the_phantom_s_measurements_are_its_known_ones(phantom):
    result = run(phantom, on(-10, psa=8.4))
    found = findings(result)
    assert found["gland_volume"] == pytest.approx(42, rel=0.02)
    assert found["psa_density"] == pytest.approx(0.2, rel=0.02)
    # The outline is drawn on 3 mm slices and carried to 3.5 mm ones, so it takes in a rim of darker fat.
    assert found["gland_mean_adc"] == pytest.approx(phantom.gland_mean_adc, rel=0.05)
    assert [found[f"gland_{side}"] for side in ("width", "depth", "length")] == pytest.approx(
        2 * MriPhantom().gland_radii_mm, abs=3
    )
    assert found["lesion_1_longest_diameter"] == pytest.approx(13, abs=1)
    assert found["lesion_1_mean_adc"] == pytest.approx(phantom.lesion_mean_adcs[0], rel=0.06)
    assert [(used.text, used.date) for used in result.of("gland").values_used] == [("8.4 ng/mL", day(-10))]


@pytest.mark.parametrize("drawn_on", ["t2", "adc"])
@pytest.mark.parametrize("height_mm", [0, 2])
def test_a_small_lesion_has_its_own_mean_adc_on_slices_that_are_not_the_t2_s(tmp_path, height_mm, drawn_on):
    lesion = PhantomLesion(centre_mm=(10, 8, height_mm), diameter_mm=9)
    spec = MriPhantom(small=True, lesions=(lesion,))
    small = write_mri_phantom(tmp_path, spec)
    if drawn_on == "adc":
        on_adc = replace(
            small.lesions[0], mask=draw_pelvis(spec, small.adc.grid).lesions[0], grid=small.adc.grid
        )
        header = spec.series_header("RTSTRUCT", 21, "On the ADC", study="MRI")
        write_outlines(small.outline_file, header, [StoredRegion.of(on_adc, small.adc)], MRImageStorage)
    with patch("pipelines.context.mri.network_gland", return_value=None):
        findings = {one.name: one.value for one in run(small).of("gland").findings}
    assert findings["lesion_1_mean_adc"] == pytest.approx(small.lesion_mean_adcs[0], rel=0.04)


def test_with_no_clinical_values_every_model_says_why_it_is_absent(phantom):
    result = run(phantom)
    assert "No PSA is known" in reason(result, "PSA density")
    assert "No PI-RADS" in reason(result, "EAU table")
    assert "No biopsy" in reason(result, "Briganti 2012")
    assert reason(result, "DRBN") == reason(result, "two-stage") == "No model is trained."


def test_the_eau_table_gives_both_bands_only_near_a_cut(phantom):
    clear, near = (findings(run(phantom, on(-10, psa=psa), on(0, pirads=4))) for psa in (2.5, 4.3))
    assert {name: value for name, value in clear.items() if "eau" in name} == {"eau_risk": 31}
    assert {name: value for name, value in near.items() if "eau" in name} == {
        "eau_risk": 54,
        "eau_risk_lower_band": 31,
    }


def test_briganti_2012_takes_a_later_biopsy_and_2019_takes_no_stand_ins(phantom):
    result = run(phantom, on(-10, psa=10.0, clinical_stage="T2b"), on(0, pirads=4), on(20, **BIOPSY))
    assert findings(result)["briganti_2012_risk"] == 15.0
    assert "reconstructed" in next(
        one.algorithm.provenance for one in result.of("nodes").groups if "2012" in one.title
    )
    assert "targeted_grade_group" in reason(result, "Briganti 2019")
    assert "no known cancer" in reason(result, "EAU table")


def test_briganti_2019_with_its_own_values(phantom):
    result = run(
        phantom,
        on(0, psa=8.0, mri_stage="organ confined", mri_lesion_diameter=15.0),
        on(20, targeted_grade_group=3, systematic_significant_cores=4, systematic_cores=10),
    )
    assert findings(result)["briganti_2019_risk"] == 10.7


def test_a_treated_man_is_measured_but_gets_no_risk(phantom):
    result = run(
        phantom,
        on(-200, **BIOPSY),
        on(-90, treatment="radiotherapy"),
        on(-5, psa=1.0, clinical_stage="T2"),
        on(0, pirads=4),
    )
    assert "gland_volume" in findings(result)
    assert not {"psa_density", "eau_risk", "briganti_2012_risk"} & set(findings(result))
    assert "untreated men" in reason(result, "Briganti 2012")


def test_a_missing_slice_gives_no_volume_but_still_a_report(phantom):
    files = tuple(path for path in phantom.files if path != phantom.t2_files[8])
    result = run(phantom, on(-10, psa=10.0, clinical_stage="T2b"), on(20, **BIOPSY), files=files)
    assert "briganti_2012_risk" in findings(result) and not result.of("gland").findings
    assert "gap" in reason(result, "Gland volume")


def with_outlines(phantom, folder, *regions):
    header = dcmread(phantom.outline_file)
    stored = [StoredRegion.of(region, phantom.t2) for region in regions]
    outlines = write_outlines(folder / "drawn.dcm", header, stored, MRImageStorage)
    return (*phantom.t2_files, *phantom.adc_files, outlines)


@pytest.mark.parametrize("slices", [1, 3])
def test_a_gland_that_a_reader_drew_on_a_few_slices_gives_no_volume_or_density(phantom, tmp_path, slices):
    mask, widest = np.zeros_like(phantom.gland.mask), phantom.gland.mask.sum(axis=(1, 2)).argmax()
    mask[widest : widest + slices] = phantom.gland.mask[widest : widest + slices]
    files = with_outlines(phantom, tmp_path, replace(phantom.gland, mask=mask))
    result = run(phantom, on(-10, psa=8.4), on(0, pirads=4), files=files)
    assert not findings(result)
    assert "Outline the whole gland" in reason(result, "Gland volume")


def test_an_outlined_node_on_mri_is_reported_as_not_assessed(phantom, tmp_path):
    node = replace(phantom.lesions[0], name="Lymph node", kind=Kind.LYMPH_NODE_METASTASIS)
    result = run(phantom, files=with_outlines(phantom, tmp_path, phantom.gland, node))
    assert "No risk model takes it into account" in reason(result, "outline Lymph node")


def test_no_gland_is_looked_for_after_a_prostatectomy(phantom, monkeypatch):
    monkeypatch.setattr(taps, "outline_gland", lambda t2: phantom.gland)
    treated = (*on(-500, treatment="hormone therapy"), *on(-400, treatment="prostatectomy"))
    result = run(phantom, treated, files=phantom.t2_files)
    assert not findings(result)
    assert "prostate was removed" in reason(result, "Gland volume")


def test_a_real_adc_with_its_seg_and_no_t2_is_measured_on_the_adc():
    studies = scan_folder(data("qin-prostate-seg")).studies
    ((_, result),) = run_studies(studies, NO_FEATURES)
    seg = dcmread(next(data("qin-prostate-seg").glob("seg/*.dcm")))
    (gland,) = (one.SegmentNumber for one in seg.SegmentSequence if one.SegmentLabel == "Prostate")
    numbers = [
        frame.SegmentIdentificationSequence[0].ReferencedSegmentNumber
        for frame in seg.PerFrameFunctionalGroupsSequence
    ]
    size = seg.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
    voxel_ml = np.prod(size.PixelSpacing) * size.SpacingBetweenSlices / 1000
    drawn_ml = seg.pixel_array[np.equal(numbers, gland)].sum() * voxel_ml
    assert findings(result)["gland_volume"] == pytest.approx(drawn_ml, abs=0.06)
    assert {"gland_mean_adc", "lesion_1_median_adc"} <= set(findings(result))
    assert any("measured on the coarser ADC map" in note for note in result.of("gland").notes)


def test_another_man_s_series_under_the_same_study_uid_is_left_out(phantom, tmp_path):
    for path in phantom.adc_files:
        image = dcmread(path)
        image.PatientID = "ANOTHER"
        image.save_as(tmp_path / path.name)
    studies = scan([*phantom.t2_files, phantom.outline_file, *tmp_path.iterdir()]).studies
    ((_, result),) = run_studies(studies, NO_FEATURES)
    assert "gland_volume" in findings(result) and "gland_mean_adc" not in findings(result)
    assert any("name another patient" in note for note in result.of("gland").notes)


def test_an_anonymised_study_is_measured_and_takes_nobody_s_values(phantom, tmp_path):
    for number, path in enumerate(phantom.files):
        one = dcmread(path)
        one.PatientID = one.PatientBirthDate = one.BodyPartExamined = one.StudyDescription = (
            one.ProtocolName
        ) = ""
        one.save_as(tmp_path / f"{number}.dcm")
    ((_, result),) = run_studies(scan_folder(tmp_path).studies, NO_FEATURES, observations=on(-10, psa=8.4))
    assert "gland_mean_adc" in findings(result) and "psa_density" not in findings(result)


def test_a_file_that_is_no_dicom_changes_no_measurement(phantom, tmp_path):
    (tmp_path / "notes.txt").write_text("not DICOM")
    result = run(phantom, files=(*phantom.files, tmp_path / "notes.txt"))
    assert findings(result) == findings(run(phantom))
    assert any(decision.subject == "notes.txt" for decision in result.decisions)


@pytest.mark.parametrize(("part", "reported"), [("PROSTATE", True), ("PELVIS", False), ("KNEE", False)])
def test_where_no_gland_is_found_only_a_prostate_exam_is_reported(
    phantom, tmp_path, monkeypatch, part, reported
):
    def find_nothing(t2):
        raise NoProstate("nothing")

    monkeypatch.setattr(taps, "outline_gland", find_nothing)
    for path in phantom.t2_files:
        image = dcmread(path)
        image.BodyPartExamined = image.StudyDescription = image.ProtocolName = part
        image.save_as(tmp_path / path.name)
    result = run(phantom, files=tuple(tmp_path.iterdir()))
    assert bool(result.reported) == reported
    assert not findings(result)


def test_a_late_psa_neither_segments_nor_extracts_again(phantom, tmp_path, monkeypatch):
    calls, extract = [], radiomics.extract_many
    monkeypatch.setattr(taps, "outline_gland", lambda t2: calls.append("segment") or phantom.gland)
    monkeypatch.setattr(
        radiomics, "extract_many", lambda *a, **k: calls.append("extract") or extract(*a, **k)
    )
    settings = AnalysisSettings(features={"presets": ("default",), "resnet": False})
    same = {"files": (*phantom.t2_files, *phantom.adc_files), "settings": settings, "cache_folder": tmp_path}
    first = run(phantom, **same)
    assert calls == ["segment", "extract", "extract"]
    late = run(phantom, on(3, psa=8.4), **same)
    assert len(calls) == 3
    assert late.of("gland").features == first.of("gland").features
    assert set(findings(late)) - set(findings(first)) == {"psa_density"}
    assert (
        run(phantom, **same).content_fingerprint()
        == first.content_fingerprint()
        != late.content_fingerprint()
    )


def test_without_resnet_weights_the_measurements_still_go_out(phantom, tmp_path):
    result = run(phantom, settings=AnalysisSettings(features={"presets": (), "resnet_weights": tmp_path}))
    assert "gland_volume" in findings(result)
    (missing,) = result.of("gland").missing_features
    assert "weights are not installed" in missing.reason
    assert missing.reason in [one["reason"] for one in study_json(result)["not_assessed"]]
    assert result.content_fingerprint() == run(phantom).content_fingerprint()
    assert not result.of("gland").features
