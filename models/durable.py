"""Private files and folders that survive a power cut, and their checksums.

A file's content is on the disk once the file is synced. A new, changed or deleted name is on the disk once
its folder is synced.
"""

import ctypes
import errno
import hashlib
import os
import secrets
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

_BLOCK = 4096


def make_folder(path: Path) -> None:
    """Create a private folder and its parents.

    An existing folder's name is synced too, because whoever made it may not have synced it yet.
    """
    if not path.parent.is_dir():
        make_folder(path.parent)
    path.mkdir(mode=0o700, exist_ok=True)
    if os.access(path.parent, os.R_OK | os.W_OK):
        fsync_path(path.parent)


def fsync_path(path: Path) -> None:
    """Flush a file, or a folder's entries, to the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        # Some network file systems cannot sync a folder.
        if not (error.errno == errno.EINVAL and path.is_dir()):
            raise
    finally:
        os.close(descriptor)


def protect_and_fsync(folder: Path) -> None:
    """Make a finished folder and its contents private, and flush them to the disk."""
    for path in (*folder.rglob("*"), folder):
        path.chmod(0o700 if path.is_dir() else 0o600)
        fsync_path(path)
    fsync_path(folder.parent)


def write_file(path: Path, content: bytes, *, private: bool = False) -> None:
    """Write or replace a file in one step, so that neither a reader nor a power cut finds a part of it."""
    partial = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        partial.touch(mode=0o600 if private else 0o666)
        partial.write_bytes(content)
        move(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def write_direct(path: Path, content: bytes) -> None:
    """Create a private file and sync it, but not its folder. The write bypasses the page cache if it can.

    A cached write is finished by a kernel thread, which waits for milliseconds when every core is busy.
    """
    # Direct I/O takes whole blocks, from memory that is aligned to a block.
    size = len(content) + -len(content) % _BLOCK
    memory = bytearray(size + _BLOCK)
    start = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % _BLOCK
    blocks = memoryview(memory)[start : start + size]
    blocks[: len(content)] = content
    try:
        _write_blocks(path, blocks, len(content), os.O_EXCL | os.O_DIRECT)
    except OSError as error:
        if error.errno != errno.EINVAL:
            raise
        _write_blocks(path, blocks, len(content), 0)


def _write_blocks(path: Path, blocks: memoryview, length: int, flags: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | flags, 0o600)
    try:
        while blocks:
            blocks = blocks[os.write(descriptor, blocks) :]
        os.ftruncate(descriptor, length)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def move(source: Path, target: Path) -> None:
    """Rename a file or a folder. Its content reaches the disk before its new name does."""
    for path in (*source.rglob("*"), source):
        # A broken link, or a file that this user may not read, can still be moved out of the way.
        with suppress(FileNotFoundError, PermissionError):
            fsync_path(path)
    source.replace(target)
    _fsync_parents([target, source])


def remove_all(paths: Iterable[Path]) -> None:
    """Delete files and folders, so that no power cut brings them back. They may be gone already."""
    paths = list(paths)
    for path in paths:
        remove(path)
    _fsync_parents(paths)


def remove(path: Path) -> None:
    """Delete a file or a folder that may come back after a power cut without harm."""
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _fsync_parents(paths: Iterable[Path]) -> None:
    for folder in dict.fromkeys(path.parent for path in paths):
        with suppress(FileNotFoundError, PermissionError):
            fsync_path(folder)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def sha256_if_readable(path: Path) -> str | None:
    """The file's checksum, or None if it is missing or unreadable. A lack of resources raises OSError."""
    try:
        return sha256_of(path)
    except OSError as error:
        if error.errno in (errno.EMFILE, errno.ENFILE, errno.ENOMEM):
            raise
        return None
