"""Check from a trace of system calls what a power cut at any moment could leave on the disk."""
