import errno
import os

import pytest

from models.durable import fsync_path, move, remove_all, write_direct, write_file


def fail_with(number):
    def fsync(_):
        raise OSError(number, os.strerror(number))

    return fsync


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    write_file(tmp_path / "key", b"old", private=True)
    monkeypatch.setattr(os, "fsync", fail_with(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        write_file(tmp_path / "key", b"new")
    (file,) = tmp_path.iterdir()
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"old", 0o600)


def test_only_a_folder_may_be_beyond_the_file_systems_power_to_sync(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setattr(os, "fsync", fail_with(errno.EINVAL))
    fsync_path(tmp_path)
    with pytest.raises(OSError, match="Invalid argument"):
        fsync_path(tmp_path / "file")


def test_a_folder_is_synced_whole_before_it_is_moved_and_both_parents_after(tmp_path, monkeypatch):
    (draft := tmp_path / "scratch" / "draft").mkdir(parents=True)
    (draft / "model").touch()
    synced = []
    monkeypatch.setattr("models.durable.fsync_path", synced.append)
    move(draft, tmp_path / "bundle")
    assert synced == [draft / "model", draft, tmp_path, draft.parent]
    assert (tmp_path / "bundle" / "model").exists()


def test_a_broken_link_is_moved(tmp_path):
    (tmp_path / "table.csv").symlink_to("nowhere")
    move(tmp_path / "table.csv", tmp_path / "rejected.csv")
    assert [path.name for path in tmp_path.iterdir()] == ["rejected.csv"]


def test_what_is_gone_with_its_folder_can_be_removed_again(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder" / "file").touch()
    remove_all([tmp_path / "folder", tmp_path / "folder" / "file"])
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("size", [0, 1, 4095, 4096, 4097, 300_001])
@pytest.mark.parametrize("refused_by", [None, "open", "write"])
def test_a_direct_write_gives_the_exact_bytes_even_where_direct_io_is_refused(
    tmp_path, monkeypatch, size, refused_by
):
    def refuse_once(*_):
        monkeypatch.undo()
        raise OSError(errno.EINVAL, "Invalid argument")

    if refused_by:
        monkeypatch.setattr(os, refused_by, refuse_once)
    write_direct(path := tmp_path / "file", content := os.urandom(size))
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (content, 0o600)
    with pytest.raises(FileExistsError):
        write_direct(path, b"other")
