"""A run that defers its features says what a whole run says."""

import datetime
from pathlib import Path
from unittest import mock

import pytest

from models.errors import Unusable
from pipelines.features import radiomics
from pipelines.records.inputs import ActiveBundle, Prior, RunInput
from pipelines.records.observation import Observation
from pipelines.records.patient import Patient
from pipelines.records.result import PipelineResult
from pipelines.reporting.files import study_json
from pipelines.runner import run
from pipelines.runner.run import compute_features, run_pipelines
from pipelines.settings import AnalysisSettings
from pipelines.surveillance.progression import Progression
from pipelines.synthetic.mri import write_mri_phantom
from pipelines.synthetic.serial import serial_patient

SCANS = serial_patient(1, progresses=True, scans=2).scans
SETTINGS = AnalysisSettings(
    features={"presets": ("default", "surveillance"), "resnet": False, "robustness": False}
)
NAMES = ["gland", "surveillance"]
ENROLLED = Observation(
    patient=Patient(id=SCANS[0].patient_id),
    date=SCANS[0].date + datetime.timedelta(30),
    name="treatment",
    value="surveillance",
)


@pytest.fixture(scope="module")
def studies(tmp_path_factory):
    written = (write_mri_phantom(tmp_path_factory.mktemp("scan"), one) for one in SCANS)
    return [RunInput(study_uid=one.study_uid, files=one.files, settings=SETTINGS) for one in written]


@pytest.fixture
def rows(monkeypatch):
    """With a bundle, surveillance is active. This collects the cases that it is given."""
    cases = []
    monkeypatch.setattr(run, "bundles_of", lambda name, bundles: bundles if name == "surveillance" else ())
    monkeypatch.setattr(run, "apply_bundles", lambda model, case, *_: cases.append(case))
    return cases


def deferring(inputs, **changes):
    return run_pipelines(inputs.model_copy(update={"defer_features": True, **changes}), NAMES)


def test_the_two_steps_give_the_result_of_one(studies):
    with mock.patch.object(radiomics, "extract_many", side_effect=AssertionError):
        first = deferring(studies[0])
    whole = run_pipelines(studies[0], NAMES)
    assert first.features_pending == tuple(NAMES) and all(part.features for part in whole.results)
    assert first.content_fingerprint() == whole.content_fingerprint()
    later = compute_features(studies[0], NAMES)
    assert not any(part.pictures for part in later)
    assert tuple(map(PipelineResult.completed_by, first.results, later)) == whole.results
    for reported, fresh in zip(first.results, later, strict=True):
        with pytest.raises(Unusable, match="did not repeat the measurements"):
            reported.completed_by(fresh.model_copy(update={"regions": (), "groups": ()}))


def test_a_prior_that_arrives_between_the_two_steps_changes_nothing_but_the_features(studies):
    first = deferring(studies[1])
    priors = (Prior(result=deferring(studies[0]), files=studies[0].files),)
    later = compute_features(studies[1].model_copy(update={"priors": priors}), NAMES)
    assert later[1].registrations and not first.of("surveillance").registrations
    for reported, fresh in zip(first.results, later, strict=True):
        change = {"features": fresh.features, "features_pending": False}
        assert reported.completed_by(fresh) == reported.model_copy(update=change)


@pytest.mark.parametrize("shadow", [False, True])
def test_the_report_says_why_an_active_model_lacks_features(studies, rows, shadow):
    bundles = (ActiveBundle(path=Path(), shadow=shadow),)
    with mock.patch.object(radiomics, "extract_many", side_effect=Unusable("The cause.")):
        result = deferring(studies[0], observations=(ENROLLED,), bundles=bundles)
    reasons = [one.reason for one in result.of("surveillance").not_assessed]
    assert reasons.count("The cause.") == (not shadow)
    assert [one["reason"] for one in study_json(result)["not_assessed"]].count("The cause.") == 1


def test_a_model_that_reads_no_features_does_not_hold_up_the_report(studies, rows, monkeypatch):
    monkeypatch.setattr(Progression, "extractors", ())
    result = deferring(studies[0], observations=(ENROLLED,), bundles=(ActiveBundle(path=Path()),))
    assert result.features_pending == tuple(NAMES)


def test_a_model_gets_its_features_and_its_priors_first_but_only_for_its_population(studies, rows):
    baseline, active = deferring(studies[0]), {"bundles": (ActiveBundle(path=Path()),)}
    assert deferring(studies[0], **active).features_pending == tuple(NAMES)
    for prior in (baseline, run_pipelines(studies[0], NAMES)):
        priors = (Prior(result=prior, files=studies[0].files),)
        result = deferring(studies[1], priors=priors, observations=(ENROLLED,), **active)
        assert result.features_pending == ("gland",)
    pending, complete = (Progression().inputs(case).values for case in rows[-2:])
    assert pending == complete and pending["number of scans"] == 2
