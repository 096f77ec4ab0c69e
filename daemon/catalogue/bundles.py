"""Register trained bundles, and choose which ones runs use."""

import datetime
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, insert, select, update

from daemon.catalogue import trash
from daemon.catalogue.audit import add_audit_entry
from daemon.catalogue.database import Database
from daemon.catalogue.schema import bundles
from daemon.catalogue.states import AnyRow
from daemon.catalogue.storage import Storage
from models.durable import protect_and_fsync
from models.errors import Unusable
from models.record import Record
from pipelines.records.inputs import ActiveBundle

Mode = Literal["off", "shadow", "active"]
_KEPT = select(bundles).where(bundles.c.path.is_not(None)).order_by(bundles.c.id)


class RegisteredBundle(Record):
    """A bundle in the storage. Of those that share a `model`, one can be active and one in shadow."""

    name: str
    model: str
    path: Path
    mode: Mode
    registered_at: datetime.datetime
    activated_at: datetime.datetime | None


class Bundles:
    """Changes reach the next run with no restart and reopen no study. The caller vets the bundle."""

    def __init__(self, database: Database, storage: Storage) -> None:
        self._database, self._storage = database, storage

    def register(self, folder: Path, *, model: str, actor: str = "") -> RegisteredBundle:
        """Copy a bundle into the storage, switched off, under the model's name and the next number."""
        path = self._storage.new_name("bundles")
        shutil.copytree(folder, self._storage.root / path)
        protect_and_fsync(self._storage.root / path)
        with self._database.write() as db:
            name = (
                f"{model}-{len(db.execute(select(bundles.c.id).where(bundles.c.model == model)).all()) + 1}"
            )
            db.execute(
                insert(bundles).values(
                    name=name, model=model, path=path, mode="off", registered_at=time.time()
                )
            )
            add_audit_entry(db, "changed", f"Bundle {name} was registered.", actor=actor)
        return self.get(name)

    def all(self) -> tuple[RegisteredBundle, ...]:
        with self._database.read() as db:
            return tuple(map(self._record, db.execute(_KEPT)))

    def active_names(self) -> list[str]:
        return [bundle.name for bundle in self.all() if bundle.mode == "active"]

    def get(self, name: str) -> RegisteredBundle:
        with self._database.read() as db:
            return self._record(_named(db, name))

    def activate(self, name: str, *, shadow: bool = False, actor: str = "") -> RegisteredBundle:
        """Make a bundle its model's active or shadow bundle, and switch off the one that was."""
        with self._database.write() as db:
            _switch(db, _named(db, name), "shadow" if shadow else "active", actor)
        return self.get(name)

    def deactivate(self, name: str, *, actor: str = "") -> RegisteredBundle:
        with self._database.write() as db:
            _switch(db, _named(db, name), "off", actor)
        return self.get(name)

    def previous(self, model: str) -> str | None:
        """The name of the bundle that was active before a model's present one."""
        with self._database.read() as db:
            return next((row.name for row in _activated(db, model)[1:]), None)

    def roll_back(self, model: str, *, actor: str = "") -> RegisteredBundle | None:
        """Switch off a model's active bundle. Reactivate and return the previous one, if there is one."""
        with self._database.write() as db:
            used = _activated(db, model)
            if not used or used[0].mode != "active":
                raise Unusable(f'No bundle of "{model}" is active, so there is nothing to roll back.')
            _switch(db, used[0], "off", actor)
            if used[1:]:
                _switch(db, used[1], "active", actor)
        return self.get(used[1].name) if used[1:] else None

    def remove(self, name: str, *, actor: str = "") -> None:
        """Delete a bundle that is switched off. A study reported with it runs without it from then on."""
        with self._database.write() as db:
            bundle = _named(db, name)
            if bundle.mode != "off":
                raise Unusable(f"Bundle {name} is {bundle.mode}. Deactivate it first.")
            # The row stays, so that the name is never given to another.
            db.execute(update(bundles).where(bundles.c.id == bundle.id).values(path=None, activated_at=None))
            trash.discard(db, [bundle.path])
            add_audit_entry(db, "erased", f"Bundle {name} was removed.", actor=actor)
        trash.empty(self._database, self._storage, wait=True)

    def _record(self, row: AnyRow) -> RegisteredBundle:
        fields = {name: getattr(row, name) for name in RegisteredBundle.model_fields}
        return RegisteredBundle(**{**fields, "path": self._storage.root / row.path})


def enabled_bundles(db: Connection) -> tuple[ActiveBundle, ...]:
    """The active and shadow bundles, with paths relative to the storage."""
    rows = db.execute(select(bundles).where(bundles.c.mode != "off").order_by(bundles.c.id))
    return tuple(ActiveBundle(path=row.path, shadow=row.mode == "shadow") for row in rows)


def existing_bundles(db: Connection, relative: tuple[ActiveBundle, ...]) -> tuple[ActiveBundle, ...]:
    kept = {Path(row.path) for row in db.execute(_KEPT)}
    return tuple(bundle for bundle in relative if bundle.path in kept)


def resolve_paths(relative: tuple[ActiveBundle, ...], storage: Storage) -> tuple[ActiveBundle, ...]:
    return tuple(bundle.model_copy(update={"path": storage.root / bundle.path}) for bundle in relative)


def _activated(db: Connection, model: str) -> Sequence[AnyRow]:
    """A model's active bundle and those that it displaced, latest first."""
    query = select(bundles).where(bundles.c.model == model, bundles.c.activated_at.is_not(None))
    return db.execute(query.order_by(bundles.c.activated_at.desc())).all()


def _named(db: Connection, name: str) -> AnyRow:
    if row := db.execute(_KEPT.where(bundles.c.name == name)).first():
        return row
    known = ", ".join(row.name for row in db.execute(_KEPT)) or "none"
    raise Unusable(f'There is no bundle "{name}". Registered: {known}.')


def _switch(db: Connection, bundle: AnyRow, mode: Mode, actor: str) -> None:
    """Set a bundle's mode. The bundle that it displaces keeps its `activated_at`, for a roll-back."""
    db.execute(
        update(bundles).where(bundles.c.model == bundle.model, bundles.c.mode == mode).values(mode="off")
    )
    activated_at = time.time() if mode == "active" else None
    db.execute(update(bundles).where(bundles.c.id == bundle.id).values(mode=mode, activated_at=activated_at))
    add_audit_entry(db, "changed", f"Bundle {bundle.name} is now {mode}.", actor=actor)
