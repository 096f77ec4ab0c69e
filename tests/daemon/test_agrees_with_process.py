"""The daemon and `process` find the same in one folder, through the real pipelines."""

import datetime
import json

from pydicom import dcmread

from daemon.scheduler.loop import Scheduler
from daemon.workers.job import Analysis
from pipelines.reporting.files import study_json, write_features_csv
from pipelines.synthetic.mri import write_mri_phantom
from pipelines.synthetic.serial import serial_patient
from pipelines.tables import write_csv

FEATURES = {"resnet": False, "presets": ["surveillance"], "robustness": False}


def test_pushing_a_folder_and_processing_it_give_the_same_findings(site):
    """The baseline has no Study Date, and a namesake has a scan in between and a PSA of his own."""
    first, second = serial_patient(1, progresses=True, scans=2).scans
    stated = {
        "patient_id": first.patient_id,
        "patient_name": "Other^Man",
        "birth_date": datetime.date(1949, 5, 6),
    }
    namesake = serial_patient(2, progresses=False, scans=1).scans[0].model_copy(update=stated)
    folder = site.folder / "folder"
    baseline, other, latest = (
        write_mri_phantom(folder / one.accession, one) for one in (first, namesake, second)
    )
    for path in baseline.files:
        dataset = dcmread(path)
        dataset.SeriesDate, dataset.StudyDate = dataset.StudyDate, ""
        dataset.save_as(path)
    rows = [
        {
            "patient_id": first.patient_id,
            "birth_date": born,
            "date": second.date - datetime.timedelta(days),
            "psa": psa,
        }
        for born, days, psa in ((first.birth_date, 20, 6.5), (namesake.birth_date, 10, 48.5), (None, 5, 30))
    ]
    write_csv(table := site.folder / "clinical.csv", rows)

    site.start(features=FEATURES)
    site.scheduler = Scheduler(site.catalogue, site.workers, Analysis(), threads=site.workers)
    site.command("clinical", "import", table)
    site.push(sorted(folder.rglob("*.dcm"), reverse=True))
    site.settle()
    site.command("process", folder, "--out", site.folder / "out", "--clinical", table)

    processed = {
        one["study_uid"]: one for one in json.loads((site.folder / "out/result.json").read_text())["studies"]
    }
    pushed = {one.study.uid: one for one in site.catalogue.results.all()}
    assert processed.keys() == {baseline.study_uid, other.study_uid, latest.study_uid}
    assert processed == {
        uid: json.loads(json.dumps(study_json(one), default=str)) for uid, one in pushed.items()
    }
    write_features_csv(stored := site.folder / "stored.csv", list(pushed.values()))
    rows = sorted(stored.read_text().splitlines())
    assert len(rows) > 6 and rows == sorted((site.folder / "out/features.csv").read_text().splitlines())
    used = [value.text for part in pushed[latest.study_uid].reported for value in part.values_used]
    assert any("6.5" in value for value in used)
    assert not any("48.5" in value or "30" in value for value in used)
    compared = [bool(pushed[one.study_uid].of("surveillance").findings) for one in (other, latest)]
    assert compared == [False, True]
    assert "differ by birth date" in site.command("inspect", folder)
