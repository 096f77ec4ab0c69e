"""Load a study's inputs, and hash them to detect changes."""

import hashlib
import json
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from daemon.catalogue.observations import stored_values
from daemon.catalogue.patients import register_of_study
from daemon.catalogue.records import Instance, ResultInfo, Search, Study, load
from daemon.catalogue.results import stored_result
from daemon.catalogue.schema import instances, results, searches, studies
from daemon.catalogue.states import Origin, Role, State
from pipelines.clinical.relevance import in_time_window, is_mri, readings_of_later_mris
from pipelines.records.observation import Observation
from pipelines.records.patient import Patient
from pipelines.records.register import Register
from pipelines.runner.selection import File, select_inputs
from pipelines.settings.clinical import ClinicalSettings
from pipelines.settings.patients import PatientSettings

_UNFINISHED_PRIOR = "An earlier study of this patient has not been analysed, and was left out."
_RESULT = select(*(column for column in results.c if column.name != "body"))


@dataclass(frozen=True)
class InputFiles:
    """A study's images and outlines, then the outlines from the patient's other studies that may fit it."""

    rows: tuple[Instance, ...]

    @property
    def paths(self) -> tuple[str, ...]:
        return tuple(row.path for row in self.rows if row.path)

    @property
    def has_images(self) -> bool:
        return any(row.role == Role.IMAGE for row in self.rows)

    @property
    def key(self) -> str:
        return _digest([row.id for row in self.rows])

    def gone(self, used: Collection[str]) -> bool:
        """Whether retention has removed outlines or these series, and no resend has brought them back."""
        missing = any(
            not row.path and (row.role == Role.OUTLINE or row.series_uid in used) for row in self.rows
        )
        return missing or not any(row.path and row.role == Role.IMAGE for row in self.rows)


@dataclass(frozen=True)
class StudyInputs:
    """Everything that a run of one study depends on. `key` changes exactly when it should run again.

    The key leaves out what must reopen nothing: settings, bundles, historical clinical values, backfilled
    priors and the removal of files. `awaited` are earlier studies whose results are still to come.
    `his` are the row numbers of the studies that may still stand as his priors.
    `has_any_image` also counts the images that `files` leaves out because they name another patient.
    """

    study: Study
    patient: Patient
    register: Register
    result: ResultInfo | None
    search: Search | None
    files: InputFiles
    has_any_image: bool
    relatives: tuple[Study, ...]
    his: frozenset[int]
    observations: tuple[Observation, ...]
    values_changed_at: tuple[float, ...]
    priors: tuple[Study, ...]
    awaited: tuple[Study, ...]
    caveats: tuple[str, ...]
    own_images_gone: bool
    prior_images_gone: bool
    key: str
    current: bool


def load_inputs(
    db: Connection, study: Study, clinical: ClinicalSettings, patients: PatientSettings
) -> StudyInputs:
    """Load a study's inputs. `clinical` is from its setup; `patients` is always the current settings."""
    register = register_of_study(db, study, patients)
    man = register.of_study(study.uid)
    ids = sorted(one for one in register.ids if not patients.is_placeholder(one))
    values = [held for one in ids for held in stored_values(db, one)]
    cancelled = [held for one in ids for held in stored_values(db, one, cancelled=True)]
    others = [other.uid for other in register.studies_of(man) if other.uid != study.uid]
    rows = {row.uid: row for row in load(Study, db.execute(select(studies).where(studies.c.uid.in_(others))))}
    relatives = tuple(rows[uid] for uid in others)
    stored = _stored_files(db, study, relatives)
    chosen = select_inputs(study.uid, register, stored, (held.observation for held in values))
    files = InputFiles(chosen.files)
    his_values = [held for held in values if register.same(register.of(held.observation.patient), man)]
    his_values += [held for held in cancelled if register.of(held.observation.patient).matches(man)]
    live = [
        held
        for held in his_values
        if held.stamp and (not study.date or in_time_window(held.observation, study.date, clinical))
    ]

    theirs = _RESULT.where(results.c.study_id.in_([row.id for row in (study, *relatives)]))
    found = {row.study_id: row for row in load(ResultInfo, db.execute(theirs))}
    later: list[Study] = []

    def may_be_mri(uid: str) -> bool:
        later.append(rows[uid])
        result = stored_result(db, rows[uid].id)
        return is_mri(result) if result else bool(rows[uid].last_image_at)

    not_its = readings_of_later_mris(
        chosen.observations,
        register.studies[study.uid],
        study.accession,
        chosen.relatives,
        may_be_mri=may_be_mri,
        settings=clinical,
    )
    earlier = [rows[other.uid] for other in chosen.earlier]
    priors = tuple(row for row in earlier if row.id in found and found[row.id].applies)
    awaited = tuple(row for row in earlier if _is_busy(row))

    def counts(prior: Study) -> bool:
        return prior.origin != Origin.BACKFILL or not study.reportable

    search = next(iter(load(Search, db.execute(select(searches).filter_by(study_id=study.id)))), None)
    caveats = [*(search.caveats if search else ()), *chosen.caveats]
    result = found.get(study.id)
    # A report that compared with a prior's images would be the worse for losing them.
    lost_prior = any(
        files_of(db, row, (study, *relatives), register).gone(found[row.id].series_used)
        for row in priors
        if result and study.setup and row.files_removed_at and row.files_removed_at > result.made_at
    )
    unanalysed = [
        row for row in earlier if row.id not in found and row.last_image_at and row.state != State.STORED
    ]
    known_inputs = (
        [
            files.key,
            chosen.patient.heading,
            study.reportable,
            study.reprocessed,
            sorted(str(held.stamp) for held in live),
            caveats,
        ],
        [found[row.id].files_key for row in priors if counts(row)],
    )
    left_out = [str(min(value.date for value in not_its))] if not_its else []
    key = _digest(*known_inputs, any(map(counts, unanalysed)), *left_out)
    # An earlier study that is yet to be analysed is no reason to run again; its result may be.
    current_keys = {key, _digest(*known_inputs, False, *left_out)}
    # Nor is a backfilled later MRI, or one that the first release knew of and did not heed.
    if result and all(
        not counts(row) or (row.id in found and found[row.id].made_at < result.made_at) for row in later
    ):
        current_keys |= {
            _digest(*known_inputs, unfinished) for unfinished in (False, any(map(counts, unanalysed)))
        }
    return StudyInputs(
        study=study,
        patient=chosen.patient,
        register=register,
        result=result,
        search=search,
        files=files,
        has_any_image=any(file.is_image for file in stored),
        relatives=relatives,
        his=frozenset(row.id for row in relatives if row.id in found or row.state != State.STORED),
        observations=tuple(value for value in chosen.observations if value not in not_its),
        values_changed_at=tuple(held.changed_at for held in live),
        priors=priors,
        awaited=awaited,
        caveats=(*caveats, *chosen.notes, *([_UNFINISHED_PRIOR] if unanalysed else ())),
        own_images_gone=files.gone(result.series_used if result else ()),
        prior_images_gone=lost_prior,
        key=key,
        current=result is not None and result.key in current_keys,
    )


def files_of(db: Connection, study: Study, relatives: Sequence[Study], register: Register) -> InputFiles:
    return InputFiles(select_inputs(study.uid, register, _stored_files(db, study, relatives)).files)


def _stored_files(db: Connection, study: Study, relatives: Sequence[Study]) -> list[File[Instance]]:
    """The study's images and outlines, and the outlines in the other studies."""
    uids = {row.id: row.uid for row in (study, *relatives)}
    images = (instances.c.study_id == study.id) & (instances.c.role == Role.IMAGE)
    query = select(instances).where(
        instances.c.study_id.in_(uids), images | (instances.c.role == Role.OUTLINE)
    )
    return [
        File(
            row,
            uids[row.study_id],
            row.patient,
            row.role == Role.IMAGE,
            row.frame_uid,
            row.uid,
            row.series_uid,
            None if row.refers_to is None else frozenset(row.refers_to),
        )
        for row in load(Instance, db.execute(query.order_by(instances.c.id)))
    ]


def _is_busy(study: Study) -> bool:
    due = study.due_at is not None and study.due_at <= time.time()
    return due or study.state in (State.WAITING, State.RUNNING)


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
