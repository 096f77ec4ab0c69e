"""A run that defers its features says what a whole run says."""

import datetime
from pathlib import Path
from unittest import mock

import pytest

from pipelines.features import radiomics
from pipelines.records.inputs import ActiveBundle, Prior, RunInput
from pipelines.records.observation import Observation
from pipelines.records.patient import Patient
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
    assert tuple(map(type(later[0]).with_features_of, first.results, later)) == whole.results


def test_a_model_gets_its_features_and_its_priors_first_but_only_for_its_population(studies, rows):
    baseline, active = deferring(studies[0]), {"bundles": (ActiveBundle(path=Path()),)}
    assert deferring(studies[0], **active).features_pending == tuple(NAMES)
    for prior in (baseline, run_pipelines(studies[0], NAMES)):
        priors = (Prior(result=prior, files=studies[0].files),)
        result = deferring(studies[1], priors=priors, observations=(ENROLLED,), **active)
        assert result.features_pending == ("gland",)
    pending, complete = (Progression().inputs(case).values for case in rows[-2:])
    assert pending == complete and pending["number of scans"] == 2
