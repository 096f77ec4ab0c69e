"""Back up a running daemon's state, and restore it.

A backup is laid out like a storage with an SQLite catalogue, whichever database it came from. So backing up
and restoring also moves a catalogue between SQLite and PostgreSQL.
"""

import datetime
import errno
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from pydantic import ValidationError
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from daemon.catalogue import Catalogue, connect
from daemon.catalogue.database import Database
from daemon.catalogue.files import file_batches, record_checksums
from daemon.catalogue.schema import (
    bundles,
    documents,
    instances,
    metadata,
    objects,
    observations,
    reports,
    studies,
)
from daemon.catalogue.storage import Storage
from daemon.settings import Settings
from models.durable import fsync_path, make_folder, sha256_if_readable, sha256_of, write_file
from models.errors import Unusable
from models.record import Record

_MANIFEST, _CATALOGUE, _STORAGE_ID = "backup.json", "catalogue.sqlite", "storage-id"


class Manifest(Record):
    """A backup's contents. It is written last, so it marks a complete backup.

    `missing` lists the files that were absent or damaged.
    """

    format: int = 1
    made_at: datetime.datetime
    studies: int
    sha256: dict[str, str]
    missing: tuple[str, ...] = ()


def back_up(catalogue: Catalogue, folder: Path) -> Manifest:
    """Copy the catalogue as of one moment, and every intact file that it then named, into a new folder."""
    root, folder = catalogue.storage.root, folder.absolute()
    if folder.resolve().is_relative_to(root.resolve()):
        raise Unusable(f"{folder} lies inside the storage. Choose a folder on another disk.")
    if folder.exists() and any(folder.iterdir()):
        raise Unusable(f"{folder} is not empty. Each backup takes a new folder.")
    make_folder(folder)
    folder.chmod(0o700)
    digests, missing = {}, []
    with catalogue.storage.lock("trash"), closing(Database.sqlite(folder / _CATALOGUE)) as copy:
        copy.migrate()
        made_at = datetime.datetime.now().astimezone()
        with catalogue.database.read() as source, copy.write() as target:
            _copy_tables(source, target)
        with copy.read() as db:
            count = db.scalar(select(func.count()).select_from(studies))
            for name in _files(db, root):
                if digest := _copy_if_readable(root / name, folder / name):
                    digests[name] = digest
                else:
                    missing.append(name)
        for batch in file_batches(copy):
            found = {file: _copy_if_readable(root / file.path, folder / file.path) for file in batch}
            # Only `verify` gives a file its first checksum, because it also checks that the file is complete.
            known = {file: digest for file, digest in found.items() if file.sha256 or not digest}
            for file in record_checksums(catalogue.database, known):
                (folder / file.path).unlink(missing_ok=True)
                found[file] = None
                # No resend repairs an object of an old report, so only one backup complains of it.
                if not (file.issued and file.known_damaged):
                    missing.append(file.path)
            digests |= {file.path: digest for file, digest in found.items() if digest}
        with copy.write() as db:
            for table in (instances, objects):
                lost = update(table).where(table.c.path == bindparam("lost")).values(damaged_at=time.time())
                db.execute(lost, [{"lost": name} for name in missing] or {"lost": ""})
    digests[_CATALOGUE] = sha256_of(folder / _CATALOGUE)
    manifest = Manifest(made_at=made_at, studies=count or 0, sha256=digests, missing=tuple(missing))
    _sync_folders(folder, manifest)
    write_file(folder / _MANIFEST, manifest.model_dump_json(indent=1).encode(), private=True)
    catalogue.audit.record("sent", f"A backup of {manifest.studies} studies was made in {folder}.")
    return manifest


def restore(settings: Settings, folder: Path) -> Manifest:
    """Fill an empty storage and catalogue from a backup, checking every file. If cut short, repeat it."""
    manifest, storage = _read_manifest(folder), Storage(settings.storage.path)
    storage.prepare()
    with storage.as_only_daemon(), closing(connect(settings)) as database:
        database.migrate(storage.root)
        with database.read() as db:
            in_use = any(
                db.execute(select(table.c.id).limit(1)).first()
                for table in (studies, observations, documents, bundles)
            )
        _refuse_other_files(storage, manifest, in_use=in_use)
        # The catalogue is migrated in a copy, so that the backup stays as it is.
        with tempfile.TemporaryDirectory(dir=storage.incoming) as scratch:
            for name, digest in manifest.sha256.items():
                destination = (Path(scratch) if name == _CATALOGUE else storage.root) / name
                if not (folder / name).is_file() or _copy_file(folder / name, destination) != digest:
                    raise Unusable(f"The backup's {name} is missing or damaged. Use another backup.")
            _sync_folders(storage.root, manifest)
            with closing(Database.sqlite(Path(scratch) / _CATALOGUE)) as saved:
                saved.migrate(storage.root)
                with saved.read() as source, database.write() as target:
                    _copy_tables(source, target)
    with Catalogue.open(settings) as catalogue:
        catalogue.audit.record("received", f"The backup of {manifest.made_at:%Y-%m-%d %H:%M} was restored.")
    return manifest


def _read_manifest(folder: Path) -> Manifest:
    try:
        manifest = Manifest.model_validate_json((folder / _MANIFEST).read_bytes())
    except (OSError, ValidationError):
        raise Unusable(
            f"{folder} has no readable {_MANIFEST}: it is no backup, or was never finished."
        ) from None
    if manifest.format != 1:
        raise Unusable(f"The backup has format {manifest.format}, a newer release's. Upgrade prostated.")
    if any(Path(name).is_absolute() or ".." in Path(name).parts for name in manifest.sha256):
        raise Unusable(f"{_MANIFEST} names a file outside the backup.")
    return manifest


def _refuse_other_files(storage: Storage, manifest: Manifest, *, in_use: bool) -> None:
    held = (
        path for table in (instances, reports, bundles) for path in (storage.root / table.name).rglob("*")
    )
    if in_use or any(path.is_file() and storage.relative(path) not in manifest.sha256 for path in held):
        raise Unusable(
            f"{storage.root} or its catalogue is in use. Restore into an empty folder and database."
        )


def _copy_tables(source: Connection, target: Connection) -> None:
    for table in reversed(metadata.sorted_tables):
        target.execute(delete(table))
    for table in metadata.sorted_tables:
        batch = 20 if "body" in table.c and table is not observations else 2000
        for rows in source.execute(select(table).execution_options(yield_per=batch)).mappings().partitions():
            target.execute(insert(table), [dict(row) for row in rows])
        if target.dialect.name == "postgresql" and "id" in table.c:
            highest = select(func.max(table.c.id)).scalar_subquery()
            target.execute(select(func.setval(func.pg_get_serial_sequence(table.name, "id"), highest)))


def _files(db: Connection, root: Path) -> Iterator[str]:
    """The files that have no checksum in the catalogue. A bundle's manifest holds its own."""
    yield _STORAGE_ID
    for name in db.scalars(select(bundles.c.path).where(bundles.c.path.is_not(None))).all():
        inside = [path.relative_to(root).as_posix() for path in (root / name).rglob("*") if path.is_file()]
        yield from inside or [name]


def _copy_if_readable(source: Path, target: Path) -> str | None:
    """The copy's checksum, or None if the source cannot be read. A failure to write raises OSError."""
    digest = sha256_if_readable(source)
    if digest and _copy_file(source, target) != digest:
        raise OSError(errno.EIO, "a copy differs from its source")
    return digest


def _copy_file(source: Path, target: Path) -> str:
    if not target.parent.is_dir():
        make_folder(target.parent)
    shutil.copyfile(source, target)
    target.chmod(0o600)
    fsync_path(target)
    return sha256_of(target)


def _sync_folders(root: Path, manifest: Manifest) -> None:
    for folder in {parent for name in manifest.sha256 for parent in Path(name).parents}:
        fsync_path(root / folder)
