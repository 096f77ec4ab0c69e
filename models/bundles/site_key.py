"""The secret that keys a site's patient hashes. It lies outside every bundle, so no copy takes it along."""

import hmac
import secrets
from collections.abc import Iterator
from pathlib import Path

from models.durable import write_file

KEY_FILE = "site.key"
#: A storage's own secret, which backups keep. Its bundles lie up to three folders below it.
_STORAGE_ID = "storage-id"


def keys_near(bundle: Path) -> Iterator[str]:
    """The key of the storage that holds the bundle's folder, and the key beside that folder."""
    parents = bundle.resolve().parents
    for path in (*(parent / _STORAGE_ID for parent in parents[:3]), bundle.resolve().with_name(KEY_FILE)):
        try:
            yield path.read_text()
        except (FileNotFoundError, PermissionError):
            continue


def key_for_new_bundle(bundle: Path) -> str:
    """The site's key. Outside a storage, the first bundle in a folder gets a new key beside it."""
    if key := next(keys_near(bundle), None):
        return key
    path, key = bundle.resolve().with_name(KEY_FILE), secrets.token_hex(16)
    write_file(path, key.encode(), private=True)
    return key


def keyed_hash(key: str, text: str) -> str:
    return hmac.new(key.encode(), text.encode(), "sha256").hexdigest()
