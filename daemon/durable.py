"""The workers' names for `models.durable`."""

from models.durable import make_folder, protect_and_fsync

__all__ = ["make_folder", "protect_and_fsync"]
