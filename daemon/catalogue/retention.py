"""Remove old images. Results and reports stay."""

import datetime
import time
from collections.abc import Iterable, Sequence

from sqlalchemy import Connection, delete, select, true, update

from daemon.catalogue import Catalogue
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.patients import register_of_study
from daemon.catalogue.pending_features import any_queued
from daemon.catalogue.records import Study, load
from daemon.catalogue.schema import instances, objects, outbox, reports, studies
from daemon.catalogue.states import INPUT_ROLES, Delivery, State
from daemon.catalogue.studies import find_study
from daemon.catalogue.trash import discard, discard_instances

_TRANSACTION_SECONDS = 0.1


def remove_old_images(catalogue: Catalogue) -> int:
    """Discard the files of patients of whom nothing has arrived for the set time; returns how many studies.

    A patient's studies go together, because a later one that ran again without its priors' images would give
    a poorer report than it gave before.
    """
    days = catalogue.settings.retention.image_days
    if days is None:
        return 0
    cutoff, removed = time.time() - days * 86400, 0
    with catalogue.database.read() as db:
        old = select(studies.c.uid).where(studies.c.has_files == true(), studies.c.last_arrival_at < cutoff)
        candidates = db.scalars(old).all()
    for uid in candidates:
        with catalogue.database.write() as db:
            candidate = find_study(db, uid)
            if candidate is None:
                continue
            register = register_of_study(db, candidate, catalogue.settings.patients)
            his = [study.uid for study in register.studies_of(register.of_study(uid))]
            together = load(Study, db.execute(select(studies).where(studies.c.uid.in_(his))))
            if _are_done_with(db, together, cutoff):
                deadline = time.monotonic() + _TRANSACTION_SECONDS
                for study in latest_first(study for study in together if study.has_files):
                    _remove(db, study, catalogue)
                    removed += 1
                    # Receiving waits meanwhile. His other studies are candidates too, so the loop returns.
                    if time.monotonic() > deadline:
                        break
    return removed


def latest_first(rows: Iterable[Study]) -> list[Study]:
    """The order in which to remove studies' files, so that no study is left without its priors' images."""
    return sorted(rows, key=lambda study: study.date or datetime.date.min, reverse=True)


def _are_done_with(db: Connection, together: Sequence[Study], cutoff: float) -> bool:
    for study in together:
        finished = study.state in (State.REPORTED, State.STORED) and study.due_at is None
        if not finished or study.last_arrival_at >= cutoff:
            return False
    if any_queued(db, [study.id for study in together]):
        return False
    sendings = select(outbox.c.state).select_from(reports.join(objects).join(outbox))
    states = set(db.scalars(sendings.where(reports.c.study_id.in_([study.id for study in together]))))
    return states.isdisjoint((Delivery.PENDING, Delivery.FAILED))


def _remove(db: Connection, study: Study, catalogue: Catalogue) -> None:
    its = instances.c.study_id == study.id
    files = discard_instances(db, its)
    discard(db, [catalogue.storage.cache_name(study.patient.id, study.uid)])
    db.execute(delete(instances).where(its, instances.c.role.not_in(INPUT_ROLES)))
    db.execute(update(instances).where(its).values(path=None))
    db.execute(
        update(studies).where(studies.c.id == study.id).values(has_files=False, files_removed_at=time.time())
    )
    add_audit_entry(db, "erased", f"{files} instances were removed.", study_uid=study.uid, actor="retention")
