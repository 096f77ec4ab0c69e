"""A short fault run, and proof that its oracle sees each kind of violation."""

import datetime
import gzip
import random
import shutil
from copy import deepcopy

import pytest
from pydicom import dcmread

from tests.support.daemon import write_settings
from tests.support.faults import oracle
from tests.support.faults.model import Entry, Model, patient_attributes, set_attributes
from tests.support.faults.run import run_faults
from tests.support.faults.site import ANALYSIS

KINDS = (
    "daemon killed while receiving",
    "PACS drops the connection in mid-object",
    "disk full",
    "SQLite locked",
    "instance damaged",
    "queued object damaged",
    "clock ahead, then right",
)
SCRIPT = (
    *("new_man", "psa_by_hl7", "backup", "new_man", "misfiled_study", "table", "temporary_id", "restore"),
    *("corrected_patient", "merge", "mark", "pathology_report", "corrected_value", "namesake", "forget"),
)


def test_under_faults_nothing_is_lost_and_the_reports_are_those_of_process(tmp_path):
    outcome = run_faults(tmp_path, seed=0, kinds=KINDS, script=SCRIPT)
    assert outcome.violations == []
    # A user who may not mount a file system cannot fill one.
    assert set(KINDS) - outcome.faults.keys() <= {"disk full"}
    assert set(SCRIPT) <= outcome.events.keys()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A model of two men with a study and a PSA each, and their reports."""
    folder = tmp_path_factory.mktemp("oracle")
    model = Model(folder, random.Random(1))
    for _ in range(2):
        man = model.add_man()
        study = model.add_study(man, man.ids[0], pet=True)
        study.unsent = []
        values = {"psa": model.new_psa(man), "gleason_primary": 3, "gleason_secondary": 4}
        date = model.new_date(man, study.spec.date - datetime.timedelta(days=20))
        model.entries.append(Entry(man, man.ids[0], date, "table", values))
    config = write_settings(folder / "config.toml", **ANALYSIS)
    expected = oracle.process_final_inputs(model, folder / "process", config)
    objects = [dcmread(path) for path in (folder / "process/out").rglob("*.dcm")]
    return model, objects, expected


def report_of(study, objects):
    return next(one for one in objects if (one.Modality, one.StudyInstanceUID) == ("SR", study.uid))


def reword(report, old, new):
    texts = [one for one in report.iterall() if one.keyword == "TextValue" and old in one.value]
    assert texts
    for text in texts:
        text.value = text.value.replace(old, new)


def test_the_oracle_sees_a_wrong_missing_doubled_overtaken_or_incomplete_report(sound):
    model, objects, expected = sound

    def verdict(*held):
        return " ".join(oracle.wrong_reports(model, held, expected))

    report = report_of(model.studies[0], objects)
    others = [one for one in objects if one is not report]
    assert verdict(*objects) == ""
    assert "has no report" in verdict(*others)
    assert "the PACS lacks" in verdict(*(one for one in objects if one.Modality != "SEG"))
    second = deepcopy(report)
    second.SOPInstanceUID = "1.2.3"
    assert "two reports of one version" in verdict(*objects, second)
    second.SeriesNumber += 10
    assert verdict(*objects, second) == ""
    assert "older version after a newer" in verdict(second, *objects)
    next(one for one in second.iterall() if one.keyword == "NumericValue").value = "7"
    assert "differs from that of process" in verdict(*objects, second)


def test_the_oracle_lets_the_note_on_a_namesake_differ_only_for_a_man_who_has_one(sound, monkeypatch):
    model, objects, expected = sound
    noted = deepcopy(report_of(model.studies[0], objects))
    items = next(one.ContentSequence for one in noted.ContentSequence if "C0034375" in str(one))
    items.append(note := deepcopy(items[-1]))
    note.TextValue = oracle.NAMESAKE_NOTE
    assert list(oracle.wrong_reports(model, [*objects, noted], expected))
    monkeypatch.setattr(model.men[1], "ids", model.men[0].ids)
    assert not list(oracle.wrong_reports(model, [*objects, noted], expected))


def test_the_oracle_sees_missing_features(sound):
    processed = sound[2]
    first, second = processed.studies
    assert not list(oracle.wrong_features([first, second], processed))
    bare = tuple(part.model_copy(update={"features": ()}) for part in first.results)
    assert (
        len(list(oracle.wrong_features([first.model_copy(update={"results": bare}), second], processed))) == 1
    )


def test_the_oracle_sees_a_damaged_object_in_the_pacs(sound, tmp_path):
    original = next(one for one in sound[1] if one.Modality == "SEG")
    original.save_as(path := tmp_path / "received.dcm")
    assert not list(oracle.damaged_deliveries([path], [original]))
    path.write_bytes(path.read_bytes()[:-1] + b"\x55")
    assert list(oracle.damaged_deliveries([path], [original]))


def test_the_oracle_sees_another_man_s_value_date_or_study_even_in_a_deleted_report(sound):
    model, objects, _ = sound
    assert not list(oracle.foreign_data(model, objects, objects))
    (his, other), (study, others_study) = model.entries, model.studies
    for old, new in (
        (f"{his.values['psa']} ng/mL", f"{other.values['psa']} ng/mL"),
        (str(his.date), str(other.date)),
        (str(his.date), str(others_study.spec.date)),
    ):
        reword(wrong := deepcopy(report_of(study, objects)), old, new)
        (violation,) = oracle.foreign_data(model, [wrong, *objects], objects)
        assert f"holds {new} of man 2" in violation


def test_the_oracle_sees_a_report_on_a_misfiled_study_that_stays_in_the_pacs(sound, monkeypatch):
    model, objects, _ = sound
    study, other = model.studies[0], model.men[1]
    monkeypatch.setattr(study, "once_under", other)
    wrong = deepcopy(
        next(one for one in objects if (one.Modality, one.StudyInstanceUID) == ("SEG", study.uid))
    )
    wrong.update(patient_attributes(other, other.ids[0]))
    assert not list(oracle.foreign_data(model, [wrong], []))
    assert list(oracle.foreign_data(model, [wrong], [wrong]))


def test_the_oracle_sees_a_lost_changed_or_stray_instance(sound, tmp_path):
    model = sound[0]
    (day := tmp_path / "instances/day").mkdir(parents=True)
    sent = [path for study in model.studies for path in study.files]
    lost, changed, stray, *_ = (shutil.copyfile(path, day / f"{n}.dcm") for n, path in enumerate(sent))
    assert not list(oracle.lost_instances(model, tmp_path))
    lost.unlink()
    set_attributes([changed], PatientWeight=1)
    set_attributes([shutil.copy(stray, day / "stray.dcm")], SOPInstanceUID="1.2.3")
    verdict = " ".join(oracle.lost_instances(model, tmp_path))
    assert all(text in verdict for text in ("has 0 copies", "1 copies, of which 0", "nobody's"))


def test_the_oracle_sees_a_lost_or_outdated_value(sound):
    model = sound[0]
    shown = "\n".join(f"{one.date}  {k} {v}" for one in model.entries for k, v in one.values.items())
    assert not list(oracle.lost_values(model, lambda _: shown))
    outdated = shown.replace(f"psa {model.entries[0].values['psa']}", "psa 1")
    lost, stale = oracle.lost_values(model, lambda _: outdated)
    assert ("is lost" in lost, "should be gone" in stale) == (True, True)


def test_the_oracle_sees_what_is_left_of_a_forgotten_man(sound, tmp_path, monkeypatch):
    model = sound[0]
    shutil.copy(model.studies[1].files[1], tmp_path / "kept")
    monkeypatch.setattr(model.men[0], "forgotten", True)
    assert not list(oracle.traces_of_forgotten(model, [tmp_path]))
    (tmp_path / "cached.gz").write_bytes(gzip.compress(model.studies[0].files[1].read_bytes()))
    assert len(list(oracle.traces_of_forgotten(model, [tmp_path]))) == 3
