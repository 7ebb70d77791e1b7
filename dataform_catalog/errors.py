"""Failures that are shown as a message, never as a traceback. Each names its cause and its remedy."""


class SyncError(Exception):
    """Trying again without changing something gives the same failure."""


class InputError(SyncError):
    """Wrong usage, configuration or input file."""


class OutageError(SyncError):
    """A service still failed after its retries. A later run may pass."""
