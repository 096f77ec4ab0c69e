"""Write a bundle's folder whole or not at all."""

import hashlib
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from models.bundles.bundle import load_bundle
from models.bundles.manifest import FORMAT, MANIFEST, Manifest, StoredFile
from models.durable import make_folder, move, write_file
from models.errors import Unusable


def new_id(pipeline: str) -> str:
    return f"{pipeline}-{datetime.now(UTC):%Y%m%d}-{secrets.token_hex(3)}"


def require_empty(folder: Path) -> None:
    if folder.exists() and any(folder.iterdir()):
        raise Unusable(f"{folder} is not empty, and a bundle is never overwritten; choose another folder.")


@contextmanager
def new_bundle(folder: Path) -> Iterator[Path]:
    """An empty draft, which becomes `folder` once its models load and give their probe predictions."""
    require_empty(folder)
    folder = folder.resolve()
    make_folder(folder.parent)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=folder.parent) as scratch:
        draft = Path(scratch) / "bundle"
        draft.mkdir()
        yield draft
        load_bundle(draft).verify()
        move(draft, folder)


def write_manifest(folder: Path, manifest: Manifest) -> None:
    current = manifest.model_copy(update={"format": FORMAT})
    write_file(folder / MANIFEST, current.model_dump_json(indent=1).encode())


def store_file(path: Path, content: bytes) -> StoredFile:
    write_file(path, content)
    return StoredFile(name=path.name, sha256=hashlib.sha256(content).hexdigest())
