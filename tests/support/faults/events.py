"""The hospital's ordinary work. An event changes the model and tells the daemon, or returns False."""

import datetime
from dataclasses import replace

from pydicom import dcmread
from pydicom.uid import MRImageStorage
from scipy import ndimage

from pipelines.records.region import StoredRegion
from pipelines.synthetic.marks import write_marks
from pipelines.synthetic.mri import MriPhantom, mark_on
from pipelines.synthetic.study import write_outlines
from tests.support.faults import messages
from tests.support.faults.messages import LABORATORY, PATHOLOGY, RADIOLOGY, TABLE
from tests.support.faults.model import Entry, patient_attributes, set_attributes

_MOST_STUDIES_A_MAN = 3
# Events concern the latest few men, so that they meet one another.
_MEN_AT_ONCE = 4
WEIGHTS = {
    "new_man": 7,
    "namesake": 1.5,
    "further_mri": 7,
    "pet": 3,
    "rest_of_study": 10,
    "study_again": 3,
    "misfiled_study": 3,
    "temporary_id": 3,
    "mark": 6,
    "new_contour": 3,
    "contour_under_same_uid": 2,
    "psa_by_hl7": 8,
    "table": 8,
    "radiology_report": 5,
    "pathology_report": 5,
    "corrected_value": 8,
    "removed_value": 4,
    "corrected_patient": 6,
    "corrected_weight": 2,
    "merge": 5,
    "forget": 3,
    "backup": 3,
    "restore": 2,
    "tidy": 10,
}


class Events:
    """The seed alone decides the events and their order."""

    def __init__(self, hospital, model, chance):
        self._hospital, self._model, self._chance = hospital, model, chance
        self._cancelled = []

    def happen(self, names):
        """Carry out one of these events that is possible now, and return its name. None may be."""
        names = list(names)
        while names:
            (name,) = self._chance.choices(names, [WEIGHTS[name] for name in names])
            if getattr(self, name)() is not False:
                return name
            names.remove(name)
        return None

    def finish(self):
        """Send what is unsent, and correct what is misfiled."""
        while self.rest_of_study() is not False or self.corrected_patient() is not False:
            pass

    def new_man(self):
        man = self._model.add_man()
        return self._scan(man, man.ids[0])

    def namesake(self):
        other = self._pick(man for man in self._men if not self._namesakes(man))
        return bool(other) and self._scan(self._model.add_man(sharing_id_with=other), other.ids[0])

    def further_mri(self):
        man = self._man_to_scan()
        return bool(man) and self._scan(man, man.ids[0])

    def pet(self):
        man = self._man_to_scan()
        return bool(man) and self._scan(man, man.ids[0], pet=True)

    def temporary_id(self):
        if not (man := self._man_to_scan()):
            return False
        man.ids.append(f"MAN-{man.number:04}-{len(man.ids)}")
        return self._scan(man, man.ids[-1])

    def misfiled_study(self):
        man = self._man_to_scan()
        if not (man and (other := self._pick(one for one in self._men if one is not man))):
            return False
        study = self._model.add_study(man, man.ids[0])
        study.once_under = other
        self._model.file_under(study, other, other.ids[0])
        return self._push(study, len(study.files))

    def rest_of_study(self):
        study = self._pick(one for one in self._model.present_studies if one.unsent)
        return bool(study) and self._push(study, self._piece(study))

    def study_again(self):
        study = self._study()
        return bool(study) and self._hospital.push(study.sent)

    def mark(self):
        if not (study := self._study(mri=True)):
            return False
        study.edits += 1
        mark = mark_on(study.written.lesions[0], label="Lesion 1")
        path = write_marks(
            self._model.new_path(".dcm"),
            study.written.t2_files,
            [mark.model_copy(update={"long_mm": mark.long_mm + self._chance.uniform(0, 3)})],
            form=self._chance.choice(("presentation state", "report")),
            saved=datetime.datetime.combine(study.spec.date, datetime.time(12))
            + datetime.timedelta(minutes=study.edits),
        )
        self._model.add_file(study, path)
        return self._hospital.push([path])

    def new_contour(self):
        if not (study := self._study(mri=True)):
            return False
        path = self._redraw(study, self._model.new_path(".dcm"), 21 + study.edits)
        self._model.add_file(study, path)
        return self._hospital.push([path])

    def contour_under_same_uid(self):
        if not (study := self._study(mri=True)):
            return False
        self._hospital.push([self._redraw(study, study.written.outline_file, 20)])
        return self._hospital.order("conflicts", "--take", study.uid)

    def psa_by_hl7(self):
        study = self._study()
        return bool(study) and self._tell(self._entry(study, LABORATORY, -self._chance.randrange(5, 150)))

    def table(self):
        """One table with a row for each of up to three studies."""
        studies = dict.fromkeys(filter(None, (self._study() for _ in range(3))))
        entries = [self._entry(study, TABLE, -self._chance.randrange(5, 150)) for study in studies]
        return bool(entries) and self._tell(*entries)

    def radiology_report(self):
        study = self._study(mri=True)
        if not study or any(one.study is study for one in self._model.entries + self._cancelled):
            return False
        entry = Entry(study.man, self._id_of(study), study.spec.date, RADIOLOGY, {}, study)
        entry.values = self._values(entry)
        self._model.entries.append(entry)
        return self._tell(entry)

    def pathology_report(self):
        study = self._study()
        if not study or any((one.man, one.source) == (study.man, PATHOLOGY) for one in self._model.entries):
            return False
        return self._tell(self._entry(study, PATHOLOGY, self._chance.randrange(10, 50)))

    def corrected_value(self):
        if not (entry := self._pick(one for one in self._model.entries if one.man in self._men)):
            return False
        entry.values, entry.version = self._values(entry), entry.version + 1
        return self._tell(entry)

    def removed_value(self):
        if not (entry := self._pick(one for one in self._model.entries if one.man in self._men)):
            return False
        self._model.entries.remove(entry)
        if entry.source != TABLE:
            entry.version += 1
            self._cancelled.append(entry)
            return self._hospital.send_hl7(messages.hl7_message(entry, cancel=True))
        whose = entry.man.current_id(entry.patient_id), "--birth-date", entry.man.born
        for column in entry.values:
            self._hospital.order("clinical", "remove", *whose, entry.date, column, or_says=["No such value"])
        return True

    def corrected_patient(self):
        if not (study := self._pick(one for one in self._model.studies if one.filed_under is not one.man)):
            return False
        self._model.file_under(study, study.man, study.man.ids[0])
        return self._hospital.push(study.sent)

    def corrected_weight(self):
        if not (study := self._study(mri=False)):
            return False
        set_attributes(study.written.pet_files, PatientWeight=self._chance.randrange(60, 110))
        return self._hospital.push(study.sent)

    def merge(self):
        pair = self._pick((man, one) for man in self._men for one in man.ids[1:] if one not in man.merged)
        if not pair:
            return False
        man, retired = pair
        man.merged.add(retired)
        return self._hospital.send_hl7(messages.merge_message(man, retired))

    def forget(self):
        misfiled = [one for one in self._model.studies if one.filed_under is not one.man]
        involved = {man for one in misfiled for man in (one.man, one.filed_under)}
        man = self._pick(one for one in self._men if one not in involved)
        if not man or len(self._men) < 3:
            return False
        man.forgotten = True
        for patient_id in (one for one in man.ids if one not in man.merged):
            words = "forget", patient_id, "--birth-date", man.born, "--yes"
            self._hospital.order(*words, or_says=["Nothing is stored", "the erasure is not finished"])
        return True

    def backup(self):
        return self._hospital.back_up()

    def restore(self):
        return bool(self._hospital.backup) and self._hospital.restore()

    def tidy(self):
        return self._hospital.tidy()

    @property
    def _men(self):
        return [man for man in self._model.men if not man.forgotten][-_MEN_AT_ONCE:]

    def _namesakes(self, man):
        return [other for other in self._model.men if other is not man and other.ids[0] == man.ids[0]]

    def _pick(self, candidates):
        candidates = list(candidates)
        return self._chance.choice(candidates) if candidates else None

    def _man_to_scan(self):
        scanned = [study.man for study in self._model.studies]
        return self._pick(man for man in self._men if scanned.count(man) < _MOST_STUDIES_A_MAN)

    def _study(self, *, mri=None):
        """A study that is filed under its own man."""
        return self._pick(
            one
            for one in self._model.studies
            if one.man in self._men and one.filed_under is one.man
            if mri in (None, isinstance(one.spec, MriPhantom))
        )

    def _id_of(self, study):
        return study.man.current_id(study.patient_id)

    def _scan(self, man, patient_id, *, pet=False):
        study = self._model.add_study(man, patient_id, pet=pet)
        return self._push(study, self._piece(study))

    def _piece(self, study):
        return self._chance.choice([len(study.unsent)] * 2 + [self._chance.randint(2, len(study.files))])

    def _push(self, study, count):
        piece, study.unsent = study.unsent[:count], study.unsent[count:]
        return self._hospital.push(piece)

    def _redraw(self, study, path, series_number):
        """Write the study's outlines again, later and with another gland."""
        study.edits += 1
        written, spec = study.written, study.spec
        # Each edit grows the gland towards other neighbours of a pixel.
        bits = [int(bit) for bit in f"{study.edits:08b}"]
        margin = [[bits[:3], [bits[3], 1, bits[4]], bits[5:]]]
        gland = replace(written.gland, mask=ndimage.binary_dilation(written.gland.mask, margin))
        regions = [gland, *(written.lesions if spec.outlines == "all" else ())]
        first = dcmread(written.outline_file)
        header = spec.series_header(
            "RTSTRUCT", series_number, first.SeriesDescription, study=first.StudyDescription
        )
        header.update(patient_attributes(study.man, study.patient_id))
        header.SeriesTime = f"{12 + study.edits // 60}{study.edits % 60:02}00"
        stored = [StoredRegion.of(region, written.t2) for region in regions]
        return write_outlines(path, header, stored, MRImageStorage)

    def _entry(self, study, source, days_after):
        date = self._model.new_date(study.man, study.spec.date + datetime.timedelta(days_after))
        entry = Entry(study.man, self._id_of(study), date, source, {})
        entry.values = self._values(entry)
        self._model.entries.append(entry)
        return entry

    def _values(self, entry):
        choose = self._chance.choice
        if entry.source == RADIOLOGY:
            return {"pirads": choose((2, 3, 4, 5))}
        if entry.source == PATHOLOGY:
            return {"gleason_primary": choose((3, 4)), "gleason_secondary": choose((3, 4, 5))}
        stage = {"clinical_stage": choose(("cT1c", "cT2a", "cT2c"))} if entry.source == TABLE else {}
        return {"psa": self._model.new_psa(entry.man), **stage}

    def _tell(self, *entries):
        if entries[0].source != TABLE:
            return self._hospital.send_hl7(messages.hl7_message(*entries))
        table = messages.write_table(self._model.new_path(".csv"), entries)
        if self._chance.random() < 0.25:
            return self._hospital.drop(table)
        return self._hospital.order("clinical", "import", table)
