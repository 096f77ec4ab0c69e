"""Tune memory management in a process that analyses one study after another."""

import ctypes
import gc

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
# The gland network's tensors are 64 MB each. A whole-body volume is larger, and goes back to the system.
_LARGEST_REUSED_BYTES = 96 << 20
_KEPT_FREE_BYTES = 512 << 20


def tune_memory() -> None:
    """Call this once the libraries are imported, and before any study is read."""
    # A full collection would otherwise walk the libraries' objects in the middle of a study, for 0.3 s.
    gc.freeze()
    # Fresh pages for each large array cost a fifth of a study's time, so freed ones are kept for reuse.
    # An older glibc may refuse so high a threshold, and then keeps its own policy.
    mallopt = ctypes.CDLL(None).mallopt
    if mallopt(_M_MMAP_THRESHOLD, _LARGEST_REUSED_BYTES):
        mallopt(_M_TRIM_THRESHOLD, _KEPT_FREE_BYTES)
