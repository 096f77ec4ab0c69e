"""A file system that can be made full."""

import shutil
import subprocess

_ROOMY = 2 << 30


class Disk:
    """A tmpfs on `folder`. For a user who may not mount, it is a plain folder and `can_fill` is false."""

    def __init__(self, folder):
        self.folder, self.can_fill = folder, False

    def __enter__(self):
        self.folder.mkdir(parents=True)
        self.can_fill = self._mount(f"size={_ROOMY}", "-t", "tmpfs", "tmpfs")
        return self

    def __exit__(self, *_):
        if self.can_fill:
            # What is on it is kept for whoever looks into a failed run.
            shutil.copytree(self.folder, self.folder.with_name("disk-at-the-end"))
            subprocess.run(["umount", "--lazy", self.folder], check=True)

    def fill(self, spare_bytes):
        """Shrink it to what it holds and a little more. This fails if it has grown meanwhile."""
        return self._mount(f"remount,size={shutil.disk_usage(self.folder).used + spare_bytes + 1}")

    def free(self):
        assert self._mount(f"remount,size={_ROOMY}")

    def _mount(self, options, *more):
        command = ["mount", "-o", options, *more, self.folder]
        return bool(shutil.which("mount")) and not subprocess.run(command, capture_output=True).returncode
