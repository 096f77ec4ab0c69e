"""Transactions and migrations, on SQLite or PostgreSQL."""

import fcntl
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeVar

from sqlalchemy import (
    URL,
    Connection,
    Insert,
    Table,
    create_engine,
    event,
    insert,
    inspect,
    make_url,
    text,
    update,
)
from sqlalchemy.exc import ArgumentError, DatabaseError, InterfaceError, OperationalError

from daemon.catalogue.schema import REVISION
from models.durable import fsync_path
from models.errors import TryLater, Unusable, missing_extra

# Code outside the catalogue may hold a transaction, but only to pass it to the catalogue's functions.
Transaction = Connection

T = TypeVar("T")

_WRITERS_LOCK = 0x70726F73
# A server that is set not to wait for its disk would lose acknowledged commits in a power cut.
_BEGIN_POSTGRESQL_WRITE = (
    f"SELECT pg_advisory_xact_lock({_WRITERS_LOCK}), "
    "set_config('synchronous_commit', replace(current_setting('synchronous_commit'), 'off', 'on'), true)"
)
_BUSY_SECONDS = 60
_OLDEST_SQLITE = (3, 34)


class Database:
    """Readers see one snapshot and never wait. Writers take turns, so each sees all that came before it."""

    def __init__(self, url: URL, *, turnstile: Path | None = None) -> None:
        self._turnstile = turnstile
        options = {} if turnstile else {"pool_pre_ping": True}
        self.engine = create_engine(
            url,
            hide_parameters=True,
            max_overflow=-1,
            # SQLite drops a connection's cached pages whenever another one has written.
            pool_use_lifo=True,
            connect_args={"timeout": _BUSY_SECONDS} if turnstile else {"connect_timeout": 10},
            **options,
        )
        if turnstile:
            event.listen(self.engine, "connect", _prepare_sqlite)

    @classmethod
    def sqlite(cls, file: Path) -> Self:
        require_sqlite()
        # Opening and closing a file that SQLite has open in this process would drop SQLite's locks on it.
        if not file.exists():
            file.touch(mode=0o600)
        # A killed process may have written a commit and not synced it. SQLite takes no lock on its log.
        with suppress(FileNotFoundError):
            fsync_path(file.with_name(f"{file.name}-wal"))
        return cls(URL.create("sqlite", database=str(file)), turnstile=file.with_suffix(".lock"))

    @classmethod
    def postgresql(cls, url: str) -> Self:
        try:
            return cls(make_url(url).set(drivername="postgresql+psycopg"))
        except (ArgumentError, ValueError):
            raise Unusable("storage.database_url is not a PostgreSQL URL.") from None
        except ImportError as error:
            raise missing_extra("storage.database_url", "postgres") from error

    @property
    def is_sqlite(self) -> bool:
        return self._turnstile is not None

    @contextmanager
    def read(self) -> Iterator[Connection]:
        begin = "BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY"
        with self._connect() as db:
            db.exec_driver_sql(begin)
            yield db

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends. Blocks of this kind must not be nested."""
        begin = "BEGIN IMMEDIATE" if self.is_sqlite else _BEGIN_POSTGRESQL_WRITE
        with _turn(self._turnstile) if self._turnstile else nullcontext(), self._connect() as db:
            db.exec_driver_sql(begin)
            yield db
            db.commit()

    def migrate(self, storage: Path | None = None) -> None:
        """Create or update the tables, all or nothing. A migration may read the files in `storage`."""
        with self.read() as db:
            known = inspect(db).has_table("alembic_version")
            revision = db.scalar(text("SELECT version_num FROM alembic_version")) if known else None
        if revision == REVISION:
            return
        if revision and revision > REVISION:
            raise Unusable(
                f"The catalogue has format {revision}, and this release knows formats up to {REVISION}. "
                "Install the newer release again, or restore a backup."
            )
        from alembic import command
        from alembic.config import Config

        with self.write() as db:
            config = Config(attributes={"connection": db, "storage": storage})
            config.set_main_option("script_location", "daemon.catalogue:migrations")
            command.upgrade(config, "head")

    def truncate_log(self) -> bool:
        """Write SQLite's log into the database and empty it. Returns False if a reader prevents that."""
        if not self._turnstile:
            return True
        with self._connect() as db:
            # A passive checkpoint does most of the work and blocks no writer.
            db.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)").all()
            db.exec_driver_sql("PRAGMA busy_timeout = 100").all()
            try:
                with _turn(self._turnstile):
                    return not db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy
            finally:
                db.exec_driver_sql(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}").all()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as db:
                yield db
        except (OperationalError, InterfaceError) as error:
            raise TryLater(f"The catalogue cannot be used: {str(error.orig).splitlines()[0]}") from None
        except DatabaseError as error:
            if type(error) is DatabaseError and self.is_sqlite:
                raise Unusable(f"The catalogue is damaged ({error.orig}). Restore a backup.") from None
            raise


def require_sqlite() -> None:
    """Refuse a SQLite that is older than the oldest one tested."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise Unusable(
            f"This Python uses SQLite {sqlite3.sqlite_version}; expected 3.34 or later. Install "
            "prostated on a Python with a newer SQLite, such as RHEL 9's, Debian 12's or conda-forge's."
        )


def insert_row(db: Connection, statement: Insert) -> int:
    """Insert one row and return its number. RETURNING is not used, because SQLite 3.34 lacks it."""
    key: Any = db.execute(statement).inserted_primary_key
    return int(key[0])


def upsert(db: Connection, table: Table, key: Mapping[str, object], **values: object) -> None:
    """Update the row with this key, or insert it."""
    if not db.execute(update(table).filter_by(**key).values(**values)).rowcount:
        db.execute(insert(table).values(**key, **values))


@contextmanager
def _turn(turnstile: Path) -> Iterator[None]:
    """Hold the writers' lock. SQLite's own writers poll with growing sleeps; flock wakes the next at once.

    A writer waits holding a second lock. Without it, a command that writes in a loop would take the first
    lock again before the waiting listener had woken up.
    """
    with ExitStack() as held:
        with _flock(turnstile.with_suffix(".queue")):
            held.enter_context(_flock(turnstile))
        yield


@contextmanager
def _flock(file: Path) -> Iterator[None]:
    descriptor = os.open(file, os.O_CREAT | os.O_RDWR, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _prepare_sqlite(connection: Any, _record: object) -> None:
    connection.isolation_level = None
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Split items into lists of this size, as itertools.batched does from Python 3.12."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
