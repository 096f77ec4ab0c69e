"""What the hospital knows: its men, their studies and their clinical values."""

import datetime
import itertools
from dataclasses import dataclass, field
from pathlib import Path

from pydicom import dcmread

from pipelines.synthetic.mri import MriPhantom, PhantomLesion, write_mri_phantom
from pipelines.synthetic.pet import PetPhantom, write_pet_phantom


@dataclass(eq=False)
class Man:
    """`ids` are his patient IDs, of which all but the first are temporary. `merged` are those now retired."""

    number: int
    ids: list[str]
    name: str
    born: datetime.date
    merged: set[str] = field(default_factory=set)
    forgotten: bool = False

    def current_id(self, patient_id):
        return self.ids[0] if patient_id in self.merged else patient_id


@dataclass(eq=False)
class Study:
    """`files` are what the PACS holds now, and `unsent` those that it has not pushed yet.

    The files name `filed_under`, who is not its `man` if the wrong patient was picked at the scanner.
    `once_under` is that other man, also after the correction.
    """

    man: Man
    patient_id: str
    spec: MriPhantom | PetPhantom
    written: object
    files: list[Path]
    filed_under: Man
    once_under: Man | None = None
    unsent: list[Path] = field(default_factory=list)
    edits: int = 0

    @property
    def uid(self):
        return self.written.study_uid

    @property
    def sent(self):
        return [path for path in self.files if path not in self.unsent]


@dataclass(eq=False)
class Entry:
    """The clinical values of one day from one `source`: a table, the laboratory, or a report."""

    man: Man
    patient_id: str
    date: datetime.date
    source: str
    values: dict[str, object]
    study: Study | None = None
    version: int = 0


class Model:
    """No two men share a date or a PSA value, so each of these tells whose data a report holds.

    `owners` maps every such tell-tale, and every UID, to its man or study.
    """

    def __init__(self, folder, chance):
        self.folder, self._chance = folder, chance
        self.men, self.studies, self.entries, self.owners = [], [], [], {}
        self._numbers = itertools.count(1)

    def add_man(self, *, sharing_id_with=None):
        number = len(self.men) + 1
        patient_id = sharing_id_with.ids[0] if sharing_id_with else f"MAN-{number:04}-0"
        born = datetime.date(1945, 1, 1) + datetime.timedelta(days=401 * number % 7000)
        letters = "".join("bcdfghklmn"[int(digit)] + "ao" for digit in f"{number:03}")
        self.men.append(man := Man(number, [patient_id], f"Fam{letters}^Giv{letters}", born))
        return man

    def add_study(self, man, patient_id, *, pet=False):
        """Write a scan that is some months before or after his others."""
        chance, others = self._chance, [one.spec.date for one in self.studies if one.man is man]
        if not others:
            near = datetime.date(2008, 1, 1) + datetime.timedelta(days=chance.randrange(4500))
        else:
            gap = datetime.timedelta(days=chance.randrange(70, 330))
            near = max(others) + gap if chance.random() < 0.75 else min(others) - gap
        accession = f"ACC{next(self._numbers):05}"
        identity = {"patient_id": patient_id, "patient_name": man.name, "birth_date": man.born}
        common = identity | {"date": self.new_date(None, near), "accession": accession, "seed": man.number}
        if pet:
            spec = PetPhantom(size="small", with_ct=False, dose_mbq=chance.randrange(130, 190), **common)
            written = write_pet_phantom(self.folder / accession, spec)
        else:
            lesion = PhantomLesion(
                centre_mm=(7 * (-1) ** man.number, 4, 0),
                diameter_mm=chance.uniform(9, 13),
                adc=chance.uniform(700, 1000),
            )
            outlines = chance.choice(("all", "gland"))
            gland_ml = 20 + man.number % 8 + chance.uniform(0, 2)
            spec = MriPhantom(small=True, gland_ml=gland_ml, lesions=(lesion,), outlines=outlines, **common)
            written = write_mri_phantom(self.folder / accession, spec)
        # The outline goes first, so that a part of a study does not call for the gland network.
        *images, outline = written.files
        chance.shuffle(images)
        study = Study(man, patient_id, spec, written, [outline, *images], man, unsent=[outline, *images])
        self.studies.append(study)
        self.owners |= dict.fromkeys((study.uid, accession, str(spec.date)), study)
        self.owners |= {dcmread(path).SOPInstanceUID: study for path in study.files}
        return study

    def add_file(self, study, path):
        study.files.append(path)
        self.owners[dcmread(path).SOPInstanceUID] = study

    def file_under(self, study, man, patient_id):
        """Change the patient in the PACS's copy of a study."""
        study.filed_under, study.patient_id = man, patient_id
        set_attributes(study.files, **patient_attributes(man, patient_id))

    def new_date(self, man, near):
        """The first day from `near` on that nobody has."""
        day = next(
            day for n in itertools.count() if str(day := near + datetime.timedelta(n)) not in self.owners
        )
        self.owners[str(day)] = man
        return day

    def new_psa(self, man):
        values = (self._chance.randrange(301, 4000) / 100 for _ in itertools.count())
        psa = next(one for one in values if round(one, 1) != one and f"{one} ng/mL" not in self.owners)
        self.owners[f"{psa} ng/mL"] = man
        return psa

    def new_path(self, suffix):
        return self.folder / f"{next(self._numbers):05}{suffix}"

    @property
    def present_studies(self):
        return [one for one in self.studies if not one.man.forgotten]

    @property
    def present_entries(self):
        return [one for one in self.entries if not one.man.forgotten]


def patient_attributes(man, patient_id):
    return {"PatientID": patient_id, "PatientName": man.name, "PatientBirthDate": f"{man.born:%Y%m%d}"}


def set_attributes(paths, **attributes):
    for path in paths:
        dataset = dcmread(path)
        dataset.update(attributes)
        dataset.save_as(path)
