"""The database of studies, results and deliveries. With the stored files, it is all of the daemon's state."""

import uuid
from typing import Self

from sqlalchemy import insert, select

from daemon.catalogue.audit import Audit
from daemon.catalogue.bundles import Bundles
from daemon.catalogue.database import Database
from daemon.catalogue.documents import Documents
from daemon.catalogue.learning import Learning
from daemon.catalogue.links import Patients
from daemon.catalogue.observations import Observations
from daemon.catalogue.requests import Requests
from daemon.catalogue.results import Results
from daemon.catalogue.review import Review
from daemon.catalogue.schema import marks
from daemon.catalogue.states import State
from daemon.catalogue.status import Status
from daemon.catalogue.storage import Storage
from daemon.settings import Settings
from models.durable import write_file
from models.errors import Unusable

__all__ = ["Catalogue", "State"]


class Catalogue:
    """One storage's catalogue. Threads may share it; each process opens its own."""

    def __init__(self, settings: Settings, storage: Storage, database: Database) -> None:
        self.settings, self.storage, self.database = settings, storage, database
        self.audit = Audit(database)
        self.bundles = Bundles(database, storage)
        self.observations = Observations(database, storage, settings.patients)
        self.documents = Documents(database, self.observations, settings.patients)
        self.review = Review(database, self.documents, settings.patients)
        self.patients = Patients(database, storage, settings.patients)
        self.learning = Learning(database, settings)
        self.requests = Requests(database)
        self.results = Results(database)
        self.status = Status(database, storage, settings.patients)

    @classmethod
    def open(cls, settings: Settings) -> Self:
        """Open the catalogue, creating or migrating it where that is needed."""
        storage = Storage(settings.storage.path)
        storage.prepare()
        database = connect(settings)
        try:
            database.migrate(storage.root)
            _pair(database, storage)
        except BaseException:
            database.close()
            raise
        return cls(settings, storage, database)

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(settings: Settings) -> Database:
    if url := settings.storage.database_url:
        return Database.postgresql(url)
    return Database.sqlite(settings.storage.path / "catalogue.sqlite")


def _pair(database: Database, storage: Storage) -> None:
    """Refuse another storage's catalogue, because the sweep would delete every file as an orphan."""
    file = storage.root / "storage-id"
    query = select(marks.c.value).where(marks.c.name == "storage")
    with database.read() as db:
        if file.exists() and db.scalar(query) == file.read_text():
            return
    with database.write() as db:
        ours, theirs = file.read_text() if file.exists() else None, db.scalar(query)
        if theirs is None and not any((storage.root / kind).exists() for kind in ("instances", "bundles")):
            ours = ours or uuid.uuid4().hex
            write_file(file, ours.encode(), private=True)
            db.execute(insert(marks), [{"name": "storage", "value": ours}, {"name": "swept", "value": ""}])
        elif theirs is None or theirs != ours:
            raise Unusable(
                f"The catalogue is not that of the files in {storage.root}. Check storage.path and "
                "storage.database_url; to move a catalogue, use `prostated backup` and `prostated restore`."
            )
