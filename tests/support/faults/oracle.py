"""What must hold once the faults are over. Each check yields a sentence for each violation."""

import difflib
import gzip
import re
import shutil
from collections import defaultdict
from contextlib import suppress
from copy import deepcopy

from pydicom import dcmread
from pydicom.errors import InvalidDicomError

import prostated
from pipelines.reporting.files import feature_rows
from pipelines.reporting.text import render
from tests.support.faults import messages
from tests.support.faults.model import Study, set_attributes

_TELL_TALE = re.compile(
    r"\d{4}-\d\d-\d\d|(?<![\d.])\d+\.\d\d ng/mL(?![/²\w]| a | per )|ACC\d{5}|^[\d.]{20,}$"
)
NAMESAKE_NOTE = (
    "Other records under this patient ID differ by birth date. "
    "They were taken for another man's, and were left out."
)


def process_final_inputs(model, folder, config):
    """Run `prostated process` on what the model holds."""
    inputs = folder / "inputs"
    inputs.mkdir(parents=True)
    for study in model.present_studies:
        copies = [shutil.copy(path, inputs / f"{study.uid}-{n}.dcm") for n, path in enumerate(study.files)]
        # `process` knows no merges, so it gets a merged study under the surviving ID.
        if study.patient_id in study.man.merged:
            set_attributes(copies, PatientID=study.man.ids[0])
    # `process` takes no HL7, so it gets results in its table, and reports as DICOM.
    typed = [one for one in model.present_entries if one.source in (messages.TABLE, messages.LABORATORY)]
    for entry in (one for one in model.present_entries if one not in typed):
        messages.write_dicom_report(inputs, entry)
    table = messages.write_table(folder / "clinical.csv", typed) if typed else None
    return prostated.process(inputs, out=folder / "out", clinical=table, config=config, log=lambda _: None)


def wrong_reports(model, held, processed):
    """Each study's last SR in the PACS says what `process` says, and the PACS has what it refers to."""
    uids, versions = {one.SOPInstanceUID for one in held}, defaultdict(list)
    for report in (one for one in held if one.Modality == "SR"):
        versions[report.StudyInstanceUID].append(report)
    for study in model.present_studies:
        name, reports = study.spec.accession, versions[study.uid]
        if not reports:
            yield f"{name} has no report."
            continue
        numbers = {one.SOPInstanceUID: int(one.SeriesNumber) for one in reports}
        if len(set(numbers.values())) < len(numbers):
            yield f"{name} has two reports of one version."
        if reports[-1].SeriesNumber < max(numbers.values()):
            yield f"{name} got an older version after a newer one."
        shares_id = sum(man.ids[0] == study.man.ids[0] for man in model.men) > 1
        ours = _statements(reports[-1], shares_id)
        theirs = _statements(dcmread(processed.reports[study.uid]), shares_id)
        if changes := [line for line in difflib.ndiff(theirs, ours) if line[0] in "+-"]:
            yield "\n    ".join([f"{name}'s last report (+) differs from that of process (-):", *changes])
        if _evidence(reports[-1]) - uids - model.owners.keys():
            yield f"{name}'s last report refers to an object that the PACS lacks."


def wrong_features(results, processed):
    """The features that the daemon keeps for training are those of `process`."""
    kept = {one.study.uid: repr(list(feature_rows([one]))) for one in results}
    for expected in processed.studies:
        if kept.get(expected.study.uid) != repr(list(feature_rows([expected]))):
            yield f"{expected.study.accession}'s stored features differ from those of process."


def _statements(report, shares_id):
    """The patient and the text of an SR, less what the design lets differ from a first and only run."""
    report = deepcopy(report)
    # The heading names the version, and the revision says how it differs from the last.
    report.SeriesDescription = "Report"
    for container in report.ContentSequence:
        if "ContentSequence" in container:
            container.ContentSequence = [
                item
                for item in container.ContentSequence
                if item.ConceptNameCodeSequence[0].get("CodeValue") != "REVISION"
                # A namesake's arrival or erasure reopens no report, so the note on him may be out of date.
                and not (shares_id and item.get("TextValue") == NAMESAKE_NOTE)
            ]
    patient = f"{report.PatientID} {report.PatientName} {report.PatientBirthDate} {report.AccessionNumber}"
    return [patient, *render(report).splitlines()]


def _evidence(report):
    sequences = ("CurrentRequestedProcedureEvidenceSequence", "PertinentOtherEvidenceSequence")
    return {
        instance.ReferencedSOPInstanceUID
        for keyword in sequences
        for study in report.get(keyword, ())
        for series in study.ReferencedSeriesSequence
        for instance in series.ReferencedSOPSequence
    }


def damaged_deliveries(received, originals):
    """An object whose stored file was damaged reached the PACS as it was before that, or not at all."""
    by_uid = {one.SOPInstanceUID: one for one in originals}
    for sent in map(dcmread, received):
        if sent != by_uid.get(sent.SOPInstanceUID, sent):
            yield f"A damaged {sent.Modality} of {sent.AccessionNumber} was delivered."


def foreign_data(model, ever_received, held):
    """No object holds another man's tell-tale.

    The exception is a study that the hospital itself filed under the wrong man. What was sent about that
    must have been listed by `removals`, and so deleted from the PACS.
    """
    men, kept = {(man.name, f"{man.born:%Y%m%d}"): man for man in model.men}, set(map(id, held))
    for sent in ever_received:
        subject = f"{sent.Modality} series {sent.SeriesNumber} of {sent.AccessionNumber}"
        man = men.get((str(sent.PatientName), sent.PatientBirthDate))
        if not man or sent.PatientID not in man.ids:
            yield f"{subject} names nobody."
            continue
        texts = (element.value for element in sent.iterall() if isinstance(element.value, str))
        for tale in dict.fromkeys(found for text in texts for found in _TELL_TALE.findall(text)):
            owner = model.owners.get(tale, man)
            if isinstance(owner, Study):
                was_misfiled = owner.once_under is man and id(sent) not in kept
                owner = man if was_misfiled else owner.man
            if owner is not man:
                yield f"{subject}, of man {man.number}, holds {tale} of man {owner.number}."


def lost_instances(model, storage):
    """The storage holds each instance as it was last acknowledged, and no other."""
    stored = defaultdict(list)
    for path in storage.glob("instances/*/*"):
        try:
            dataset = dcmread(path)
            stored[dataset.SOPInstanceUID].append(dataset)
        except (InvalidDicomError, AttributeError, OSError):
            yield f"The stored file {path.name} is damaged."
    for study in model.present_studies:
        for sent in map(dcmread, study.sent):
            if (copies := stored.pop(sent.SOPInstanceUID, [])) != [sent]:
                found = f"{len(copies)} copies, of which {copies.count(sent)} are right"
                yield f"An instance of {study.spec.accession}, series {sent.SeriesNumber}, has {found}."
    if stored:
        yield f"The storage holds {len(stored)} instances that are nobody's."


def lost_values(model, shown):
    """The model's values, and no others, are in `shown`, the output of `clinical show` for a patient ID."""
    stored = {
        line
        for patient_id in {one for man in model.men for one in man.ids}
        for line in re.findall(r"^(\d{4}-\d\d-\d\d)  (\w+) +(\S+)", shown(patient_id), re.MULTILINE)
    }
    # A report also gives values that follow from these.
    columns = {"psa", "clinical_stage", "pirads", "gleason_primary", "gleason_secondary"}
    stored = {line for line in stored if line[1] in columns}
    known = {
        (str(entry.date), column, str(value).removeprefix("c"))
        for entry in model.present_entries
        for column, value in entry.values.items()
    }
    yield from (f"The value {' '.join(line)} is lost." for line in sorted(known - stored))
    yield from (f"The value {' '.join(line)} should be gone." for line in sorted(stored - known))


def traces_of_forgotten(model, folders):
    """No file in these folders holds a forgotten man's name, his own ID, or a frame of reference of his.

    The last is in his images, outlines, results and caches. The audit trail keeps his other UIDs by design.
    """
    in_use = {one for man in model.men if not man.forgotten for one in man.ids}
    traces = {
        trace.encode(): man
        for man in model.men
        if man.forgotten
        for trace in (
            man.name.partition("^")[0],
            *(one for one in man.ids if one not in in_use),
            *(dcmread(one.files[1]).FrameOfReferenceUID for one in model.studies if one.man is man),
        )
    }
    for path in (path for folder in folders for path in folder.rglob("*") if traces and path.is_file()):
        content = path.read_bytes()
        with suppress(OSError, EOFError, gzip.zlib.error):
            content = gzip.decompress(content)
        for trace, man in traces.items():
            if trace in content:
                yield f"{path.parent.name}/{path.name} holds {trace.decode()} of forgotten man {man.number}."
