"""The model's entries as tables, HL7 messages and DICOM reports."""

import datetime

from pydicom import uid

from pipelines.tables import write_csv
from tests.support import source_reports
from tests.support.faults.model import patient_attributes

TABLE, LABORATORY, RADIOLOGY, PATHOLOGY = "table", "laboratory", "radiology", "pathology"


def write_table(path, entries):
    write_csv(
        path,
        [
            {"patient_id": one.man.current_id(one.patient_id), "birth_date": one.man.born, "date": one.date}
            | one.values
            for one in entries
        ],
    )
    return path


def hl7_message(entry, *, cancel=False):
    """The entry's present version. Each version is issued an hour after the last."""
    issued = datetime.datetime.combine(entry.date, datetime.time(9)) + datetime.timedelta(hours=entry.version)
    sent, day = f"{issued:%Y%m%d%H%M}", f"{entry.date:%Y%m%d}"
    status = "D" if cancel else "C" if entry.version else "F"
    pid = _pid(entry.man, entry.man.current_id(entry.patient_id))
    if entry.source == LABORATORY:
        return "\r".join(
            (
                f"MSH|^~\\&|LAB|HOSP|PROSTATED|HOSP|{sent}||ORU^R01|M1|P|2.5",
                f"PID|1||{pid}",
                f"OBR|1||L{day}|^PSA|||{day}" + "|" * 15 + f"{sent}|||F",
                f"OBX|1|NM|2857-1^PSA^LN||{entry.values['psa']}|ng/mL|||||{status}",
            )
        )
    title, order, text = _report(entry)
    options = {"day": day, "status": status, "issued": sent, "sent": sent, "pid": pid}
    return source_reports.oru(text, title=title, order=order, **options)


def merge_message(man, retired):
    header = "MSH|^~\\&|HIS|HOSP|PROSTATED|HOSP|202505211200||ADT^A40|M2|P|2.5"
    return "\r".join([header, "EVN|A40", f"PID|1||{_pid(man, man.ids[0])}", f"MRG|{retired}"])


def write_dicom_report(folder, entry):
    """A radiology or pathology report as a verified SR."""
    title, order, text = _report(entry)
    return source_reports.write_report(
        folder,
        text,
        StudyInstanceUID=entry.study.uid if entry.study else uid.generate_uid(),
        AccessionNumber=order,
        StudyDate=f"{entry.date:%Y%m%d}",
        StudyDescription=title,
        **patient_attributes(entry.man, entry.man.current_id(entry.patient_id)),
    )


def _report(entry):
    """The title, order number and text."""
    if entry.source == RADIOLOGY:
        return "MRI prostate", entry.study.spec.accession, source_reports.mri(entry.values["pirads"])
    patterns = entry.values["gleason_primary"], entry.values["gleason_secondary"]
    return "Prostate biopsy", f"S{entry.date:%Y%m%d}", source_reports.biopsy(*patterns)


def _pid(man, patient_id):
    return f"{patient_id}||{man.name}||{man.born:%Y%m%d}|M"
