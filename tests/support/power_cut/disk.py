"""What POSIX promises of a disk, and no more."""


class Disk:
    """The files that exist, and the last change to each name and content that a power cut could undo.

    Content is safe after a sync of its file, and a name after a sync of its folder. A sync covers only what
    was done before it began. Paths are strings, which keeps a replay quick.
    """

    def __init__(self, existing):
        self.existing = set(existing)
        self.unsynced_names, self.unsynced_content = {}, {}

    def apply(self, event):
        path = event.path
        match event.kind:
            case "create" if path not in self.existing:
                self.existing.add(path)
                self.unsynced_names[path] = event
            case "write" if path in self.existing:
                self.unsynced_content[path] = event
            case "rename":
                self._delete(event.target, event)
                for old in self.within(path) or [path]:
                    new = event.target + old.removeprefix(path)
                    self.existing.add(new)
                    for changes in (self.unsynced_content, self.unsynced_names):
                        if old in changes and new not in changes:
                            changes[new] = changes[old]
                self._delete(path, event)
            case "delete":
                self._delete(path, event)
            case "sync":
                if path in self.unsynced_content and self.unsynced_content[path].at < event.began:
                    del self.unsynced_content[path]
                self.unsynced_names = {
                    name: change
                    for name, change in self.unsynced_names.items()
                    if folder_of(name) != path or change.at >= event.began
                }

    def within(self, path):
        """The path and all that lies in it."""
        return [name for name in self.existing if is_within(name, path)]

    def keeps(self, path):
        """Whether the file is there and whole after a power cut now."""
        return path not in self.unsynced_content and self.keeps_name(path)

    def keeps_name(self, path):
        return path in self.existing and not any(is_within(path, name) for name in self.unsynced_names)

    def keeps_deleted(self, path):
        """Whether the file stays away after a power cut now."""
        gone = (name for name in self.unsynced_names if name not in self.existing)
        return path not in self.existing and not any(is_within(path, name) for name in gone)

    def _delete(self, path, event):
        self.existing.difference_update(self.within(path))
        for changes in (self.unsynced_content, self.unsynced_names):
            for name in [name for name in changes if is_within(name, path)]:
                del changes[name]
        self.unsynced_names[path] = event


def is_within(path, folder):
    return path == folder or path.startswith(folder + "/")


def folder_of(path):
    return path.rpartition("/")[0]
