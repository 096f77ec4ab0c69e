import datetime
import json

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import helper, numpy_helper
from pydicom import dcmread
from pydicom.uid import PositronEmissionTomographyImageStorage

from daemon.cli import main
from models.errors import TryLater
from pipelines.imaging.identity import study_info
from pipelines.imaging.scan import scan, scan_folder
from pipelines.records.findings import Algorithm, Group
from pipelines.records.inputs import Prior, RunInput
from pipelines.records.region import Kind, StoredRegion
from pipelines.records.result import PipelineResult, StudyInfo, StudyResult
from pipelines.records.volume import Volume
from pipelines.runner.run import compute_features, run_pipelines
from pipelines.settings import AnalysisSettings
from pipelines.synthetic.mri import MriPhantom, write_mri_phantom
from pipelines.synthetic.pet import Focus, PetPhantom, write_pet_phantom
from pipelines.synthetic.pet_body import GLAND_RADII_MM
from pipelines.synthetic.study import write_outlines
from tests.support.needs import data
from tests.support.pet import HIGH_RISK, PATIENT, drawn, enhanced_pet, observed
from tests.support.reports import write
from tests.support.totalsegmentator import install_stand_in
from tests.support.validators import assert_valid

FDG = {"tracer": "FDG", "nuclide": "F-18"}
BONE = Focus(centre_mm=(-45, 10, -10), diameter_mm=12, suv=25, name="Bone metastasis")


def phantom(folder, **spec):
    return write_pet_phantom(folder, PetPhantom(size="small", **spec))


def run(written, *, settings=None, files=None, **inputs):
    analysis = AnalysisSettings.model_validate({"features": {"presets": []}} | (settings or {}))
    given = RunInput(study_uid=written.study_uid, files=files or written.files, settings=analysis, **inputs)
    return run_pipelines(given, ["psma"]).of("psma")


def found(result):
    return {finding.name: finding.value for finding in result.findings}


def reasons(result):
    return {one.subject: one.reason for one in result.not_assessed}


def has_the_truth(result, written):
    suv_max, volume_ml = written.truth(Focus())
    values = found(result)
    return (values["prostate_suvmax"], values["intraprostatic_volume"]) == pytest.approx(
        (suv_max, volume_ml), abs=0.06
    )


@pytest.fixture(scope="module")
def outlined(tmp_path_factory):
    return phantom(tmp_path_factory.mktemp("pet"), uncorrected=True)


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return phantom(tmp_path_factory.mktemp("pet"), outlines="none")


def test_radiomics_that_follow_the_report_complete_the_same_result(outlined):
    first = run(outlined, settings={"features": {}}, defer_features=True)
    (later,) = compute_features(RunInput(study_uid=outlined.study_uid, files=outlined.files), ["psma"])
    stored = PipelineResult.model_validate_json(first.model_dump_json())
    assert first.features_pending and later.features
    assert stored.completed_by(later) == run(outlined, settings={"features": {}})


def test_the_tumour_is_measured_outlined_pictured_and_its_radiomics_kept(outlined):
    result = run(outlined, settings={"features": {}})
    assert has_the_truth(result, outlined) and found(result)["uptake_time"] == 100
    assert not any(name.startswith("total_") for name in found(result))
    assert [group.region.kind for group in result.groups if group.region] == [Kind.GLAND, Kind.LESION]
    assert [picture.title for picture in result.pictures] == ["PET", "PET lesion 1"]
    whole, lesion = result.pictures
    assert whole.tiles[0].value == lesion.tiles[0].value == f"{found(result)['prostate_suvmax']:.1f}"
    assert lesion.tracking_uid in {one.region.tracking_uid for one in result.groups if one.region}
    assert [(one.region, one.role) for one in result.features] == [("gland", "pet"), ("lesion 1", "pet")]
    assert found(result)["bone_metastases"] == "unknown" and "set none" in reasons(result)["Top-risk rule"]


def test_without_an_outline_the_report_waits_and_still_has_the_projection_and_the_scores(plain):
    result = run(plain, observations=observed(**HIGH_RISK, clinical_stage="T2a"))
    assert "waits for an outline" in reasons(result)["Tumour in the prostate"]
    assert (
        len(result.pictures) == 1
        and "prostate_suvmax" not in found(result)
        and found(result)["capra_score"] == 8
    )


def test_outlined_metastases_count_in_the_total_and_meet_the_top_risk_rule(tmp_path):
    written = phantom(tmp_path, foci=(Focus(), BONE), tracer="PSMA-1007", nuclide="F-18", uptake_minutes=60)
    result = run(
        written, settings={"psma": {"capra_s_cut": 6, "j_capra_cut": 6}}, observations=observed(**HIGH_RISK)
    )
    values = found(result)
    assert has_the_truth(result, written) and values["total_suvmax"] == values["pet_lesion_2_suvmax"] > 20
    assert values["total_volume"] == pytest.approx(
        values["intraprostatic_volume"] + values["pet_lesion_2_volume"], abs=0.1
    )
    assert (values["bone_metastases"], values["top_risk_rule"]) == ("yes", "met")
    notes = " ".join(result.groups[0].notes)
    assert "F-18 PSMA-1007" in notes and "shorter than the 90–120 minutes" in notes


def test_equivocal_and_visceral_outlines_neither_replace_the_tumour_nor_enter_a_total(tmp_path):
    extension = Focus(centre_mm=(-20, 0, -4), diameter_mm=10, suv=1.5, name="ECE?")
    doubted = BONE.model_copy(update={"name": "Unspecific bone lesion"})
    liver = Focus(centre_mm=(45, 10, -10), diameter_mm=10, suv=9, name="Liver metastasis")
    written = phantom(tmp_path, foci=(Focus(), extension, doubted, liver), with_ct=False)
    result = run(written)
    assert has_the_truth(result, written) and found(result)["bone_metastases"] == "unknown"
    assert found(result)["pet_lesion_2_suvmax"] > 20 and "total_volume" not in found(result)
    assert sum("is in no total" in note for note in result.notes) == 2
    assert "in no total" in reasons(result)["Liver metastasis"]


def test_a_tumour_named_for_its_extension_counts_among_the_outlined_lesions_in_the_gland(tmp_path):
    faint = Focus(centre_mm=(-13, 0, -4), diameter_mm=10, suv=6, name="Lesion 2")
    written = phantom(tmp_path, foci=(Focus(name="Lesion 1 with ECE"), faint), with_ct=False)
    result = run(written)
    assert found(result)["prostate_suvmax"] == pytest.approx(written.truth(Focus())[0], abs=0.06)
    assert found(result)["extracapsular_extension"] == "yes" and "outlined lesions" in result.summary[0]


def test_an_unfinished_outline_of_the_gland_gives_no_suvmax(plain, tmp_path):
    slab = StoredRegion.of(drawn(plain.suv.grid, (0, 0, 8), (22, 18, 5), Kind.GLAND, "Prostate"), plain.suv)
    header = plain.spec.series_header("RTSTRUCT", 21, "Begun", study="PET")
    begun = write_outlines(tmp_path / "begun.dcm", header, [slab], PositronEmissionTomographyImageStorage)
    result = run(plain, files=(*plain.pet_files, begun))
    assert "Outline the whole gland" in reasons(result)["Tumour in the prostate"]
    assert "prostate_suvmax" not in found(result)


def test_a_man_with_distant_metastases_gets_no_capra_s_risk_band(plain):
    values = HIGH_RISK | {"psa": 5.0, "gleason_primary": 3, "gleason_secondary": 3}
    values |= dict.fromkeys(
        ("seminal_vesicle_infiltration", "extracapsular_extension", "node_metastases"), False
    )
    without, metastatic = (
        run(plain, files=plain.pet_files, observations=observed(**values, bone_metastases=bone))
        for bone in (False, True)
    )
    assert (found(without)["capra_s_score"], found(without)["capra_s_band"]) == (1, "low")
    assert found(metastatic)["capra_s_score"] == 1 and "capra_s_band" not in found(metastatic)
    assert "low risk" not in " ".join(metastatic.summary)


def test_an_enhanced_pet_gives_the_same_report(tmp_path):
    written = phantom(tmp_path)
    enhanced_pet(written.pet_files).save_as(tmp_path / "enhanced.dcm")
    files = (tmp_path / "enhanced.dcm", *written.ct_files, *written.other_files)
    result = run(written, files=files)
    assert has_the_truth(result, written) and found(result)["uptake_time"] == 100
    assert len(result.pictures) == 2 and "MBq" not in " ".join(result.groups[0].notes)
    study = StudyResult(study=study_info(scan(files).studies[0]), results=(result,))
    objects = write(study, files, tmp_path / "report")
    assert "seg" in {one.kind for one in objects}
    assert_valid(*(one.path for one in objects))


def test_a_missing_weight_stops_suv_until_a_clinical_one_stands_in(tmp_path):
    written = phantom(tmp_path, weight_kg=None)
    without = run(written)
    assert "weight is missing" in reasons(without)["SUV and tumour burden"] and len(without.pictures) == 1
    assert not any("suv" in name for name in found(without))
    inspected = CliRunner().invoke(main, ["inspect", str(tmp_path)]).output
    assert "counts as a prostate study" in inspected and "weight is missing" in inspected
    stood_in = run(written, observations=observed(weight=80.0))
    assert has_the_truth(stood_in, written) and stood_in.values_used[0].label == "Weight"


def test_an_uncorrected_series_alone_is_reported_as_unmeasurable(outlined):
    result = run(outlined, files=outlined.other_files)
    assert result.applies and "not corrected for attenuation" in reasons(result)["SUV and tumour burden"]


def test_without_a_ct_the_numbers_stand_and_the_fused_slice_is_explained(tmp_path):
    written = phantom(tmp_path, with_ct=False)
    result = run(written)
    assert has_the_truth(result, written)
    assert "no CT" in reasons(result)["Fused slice"]


def test_a_real_lung_fdg_study_gets_no_report():
    scan = scan_folder(data("pet-vendors/ge-petct"))
    study = max(scan.studies, key=lambda one: len(one.series))
    files = tuple(instance.path for series in study.series for instance in series.instances)
    result = run_pipelines(RunInput(study_uid=study.uid, files=files))
    assert not result.reported and "FDG" in result.of("psma").not_assessed[0].reason


def test_a_whole_body_organ_set_does_not_make_an_fdg_study_a_prostate_study(tmp_path):
    assert not run(phantom(tmp_path, **FDG, foci=(Focus(name="lung_upper_lobe_left"),))).applies


@pytest.mark.parametrize("spec", [FDG, {"tracer": "", "outlines": "none", "description": "PET/CT prostate"}])
def test_a_prostate_study_with_another_tracer_says_that_it_gets_no_psma_model(tmp_path, spec):
    result = run(phantom(tmp_path, **spec), observations=observed(**HIGH_RISK))
    assert result.applies and "no PSMA model applies" in result.summary[0]
    assert not {"capra_s_score", "prostate_suvmax_class"} & found(result).keys()


def test_a_womans_psma_pet_gets_no_report(plain, tmp_path):
    image = dcmread(plain.pet_files[0])
    image.PatientSex = "F"
    image.save_as(tmp_path / "1.dcm")
    assert not run(plain, files=(tmp_path / "1.dcm",)).applies


def test_after_prostatectomy_the_report_waits_for_no_gland(plain):
    result = run(plain, observations=observed(days=-900, treatment="prostatectomy"))
    assert (
        "was removed" in reasons(result)["Tumour in the prostate"]
        and "untreated" in reasons(result)["CAPRA scores"]
    )


def test_a_reader_who_edits_one_of_our_lesions_keeps_the_other(tmp_path):
    written = phantom(tmp_path, foci=(Focus(), Focus(centre_mm=(-13, 0, -4), diameter_mm=10, suv=9)))
    own = tuple(group.region for group in run(written).groups if group.region)
    edited = StoredRegion.of(
        drawn(written.suv.grid, (-13, 0, -4), (5, 5, 5), name="PET lesion 2"), written.suv
    )
    header = written.spec.series_header("RTSTRUCT", 21, "Edited", study="PET")
    edit = write_outlines(
        tmp_path / "edit.dcm", header, [own[1], edited], PositronEmissionTomographyImageStorage
    )
    values = found(run(written, files=(*written.files, edit), own_regions=own))
    assert values["pet_lesion_1_suvmax"] == pytest.approx(written.truth(Focus())[0], abs=0.06)
    assert values["pet_lesion_2_volume"] == pytest.approx(edited.unpack().volume_ml, abs=0.01)


@pytest.mark.parametrize("shared", [True, False])
def test_an_mr_gland_is_used_only_where_the_frame_of_reference_is_shared(plain, shared):
    grid = (plain.spec if shared else PetPhantom(seed=5)).axial_grid((30, 60, 60), (3, 1, 1))
    gland = StoredRegion.of(
        drawn(grid, (0, 0, 0), GLAND_RADII_MM, Kind.GLAND), Volume(np.zeros(grid.shape), grid)
    )
    group = Group(title="Gland", algorithm=Algorithm(name="test", version="1"), findings=(), region=gland)
    study = StudyInfo(uid="1.2", patient=PATIENT, date=plain.spec.date - datetime.timedelta(days=1))
    prior = Prior(
        result=StudyResult(study=study, results=(PipelineResult(pipeline="gland", groups=(group,)),))
    )
    assert ("prostate_suvmax" in found(run(plain, priors=(prior,)))) is shared


def test_in_pet_mr_the_mr_outline_gives_the_gland_but_its_lesion_is_not_the_pets_tumour(plain, tmp_path):
    class SameStudy(MriPhantom):
        def uid(self, *purpose):
            return (plain.spec if purpose[0] in ("study", "frame of reference") else super()).uid(*purpose)

    mri = write_mri_phantom(tmp_path, SameStudy(small=True))
    result = run(plain, files=(*plain.pet_files, *mri.files))
    assert found(result)["prostate_suvmax"] == pytest.approx(plain.truth(Focus())[0], abs=0.06)
    assert result.groups[2].region.source.description == "threshold at SUV 4"


def test_a_sites_onnx_segmenter_outlines_the_gland_on_the_ct(plain, tmp_path):
    # The phantom's gland is the only tissue at 42 HU: the logit is 5 - |HU - 42|.
    nodes = [
        helper.make_node("Sub", ["ct", "gland"], ["off"]),
        helper.make_node("Abs", ["off"], ["distance"]),
        helper.make_node("Sub", ["width", "distance"], ["logit"]),
    ]
    ends = [
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 1, "x", "y", "z"])
        for name in ("ct", "logit")
    ]
    constants = [
        numpy_helper.from_array(np.float32(value), name) for name, value in (("gland", 42), ("width", 5))
    ]
    graph = helper.make_graph(nodes, "gland", ends[:1], ends[1:], constants)
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8),
        tmp_path / "net.onnx",
    )
    site = {
        "model": tmp_path / "net.onnx",
        "inputs": ["ct"],
        "spacing_mm": [2, 2, 5],
        "normalisation": "none",
        "labels": {"gland": 1},
    }
    result = run(plain, settings={"segmenters": {"pelvis": site}})
    assert found(result)["prostate_suvmax"] == pytest.approx(plain.truth(Focus())[0], abs=0.06)
    assert result.groups[1].region.source.description == "Site network pelvis"


TOTAL = {"psma": {"totalsegmentator": True}}


def test_an_installed_totalsegmentator_gets_the_ct_with_usage_reporting_off_once(
    plain, tmp_path, monkeypatch
):
    log = install_stand_in(tmp_path, monkeypatch)
    for _ in range(2):
        result = run(plain, cache_folder=tmp_path / "cache")
        assert has_the_truth(result, plain) and result.groups[1].region.source.version == "0.0-stand-in"
    (call,) = map(json.loads, log.read_text().splitlines())
    assert call["config"]["send_usage_stats"] is False and "prostate" in call["arguments"]


def test_a_failure_of_totalsegmentator_is_reported_and_missing_weights_are_never_fetched(
    plain, tmp_path, monkeypatch
):
    log = install_stand_in(tmp_path, monkeypatch, fails=True)
    assert "out of memory" in reasons(run(plain, settings=TOTAL))["Tumour in the prostate"]
    switched_off = run(plain, settings={"psma": {"totalsegmentator": False}})
    assert "waits for an outline" in reasons(switched_off)["Tumour in the prostate"]
    (tmp_path / "weights" / "Dataset298_stand_in").rmdir()
    with pytest.raises(TryLater, match="totalseg_download_weights"):
        run(plain, settings=TOTAL)
    assert "waits for an outline" in reasons(run(plain))["Tumour in the prostate"]
    assert len(log.read_text().splitlines()) == 1


def test_the_latest_mri_s_readings_are_given_with_its_date(plain):
    (on_the_day,), signed_later = observed(days=-60, psa=9.0), observed(days=-57, pirads=4)
    study = StudyInfo(uid="1.2", patient=on_the_day.patient, date=on_the_day.date)
    mri = Prior(result=StudyResult(study=study, results=(PipelineResult(pipeline="gland"),)))
    result = run(plain, observations=observed(days=-150, pirads=2) + signed_later, priors=(mri,))
    assert f"Read on the latest MRI, of {study.date}. PI-RADS: 4." in result.notes
