"""Delete discarded files, and orphans that the catalogue never recorded."""

import datetime
from collections.abc import Iterable
from pathlib import Path

from filelock import Timeout
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from daemon.catalogue.database import Database
from daemon.catalogue.schema import instances, marks, reports, trash
from daemon.catalogue.storage import Storage
from models.durable import remove_all


def discard(db: Connection, paths: Iterable[str | None]) -> None:
    """Have files or folders deleted once this transaction has committed."""
    if rows := [{"path": path} for path in paths if path]:
        db.execute(insert(trash), rows)


def discard_instances(db: Connection, *which: ColumnElement[bool]) -> int:
    """Discard the files of the instances that meet these conditions, and return how many."""
    paths = select(instances.c.path).where(*which, instances.c.path.is_not(None))
    statement = insert(trash).from_select(["path"], paths).execution_options(preserve_rowcount=True)
    return db.execute(statement).rowcount


def empty(database: Database, storage: Storage, *, wait: bool = False) -> None:
    """Delete what was discarded. A backup in progress holds this off, as it may still need the files."""
    with database.read() as db:
        if not db.execute(select(trash).limit(1)).first():
            return
    try:
        with storage.lock("trash").acquire(timeout=-1 if wait else 0):
            while _empty_some(database, storage):
                pass
    except Timeout:
        return


def sweep(database: Database, storage: Storage, *, older_than_seconds: float) -> None:
    """Delete instances and reports that a crash left between their writing and their commit."""
    # Files are dated by their file system, whose clock may be another machine's.
    storage.incoming.touch()
    cutoff = storage.incoming.stat().st_ctime - older_than_seconds
    with database.read() as db:
        since = db.scalar(select(marks.c.value).where(marks.c.name == "swept")) or ""
    for table in (instances, reports):
        for day in sorted((storage.root / table.name).glob("*")):
            if day.name >= since:
                old = [path for path in day.iterdir() if _changed_before(path, cutoff)]
                name = storage.relative(day)
                with database.read() as db:
                    within = table.c.path.between(f"{name}/0", f"{name}/g")
                    known = set(db.scalars(select(table.c.path).where(within)))
                orphans = [path for path in map(storage.relative, old) if path not in known]
                with database.write() as db:
                    discard(db, orphans)
    # A day's folder can still be written to early on the next day.
    done = datetime.datetime.fromtimestamp(cutoff, datetime.UTC).date() - datetime.timedelta(days=1)
    with database.write() as db:
        db.execute(update(marks).where(marks.c.name == "swept").values(value=max(since, done.isoformat())))


def _empty_some(database: Database, storage: Storage) -> bool:
    with database.read() as db:
        rows = db.execute(select(trash).order_by(trash.c.id).limit(1000)).all()
    remove_all(storage.root / row.path for row in rows)
    if rows:
        with database.write() as db:
            db.execute(delete(trash).where(trash.c.id <= rows[-1].id))
    return bool(rows)


def _changed_before(path: Path, cutoff: float) -> bool:
    try:
        return path.stat().st_ctime < cutoff
    except FileNotFoundError:
        return False
