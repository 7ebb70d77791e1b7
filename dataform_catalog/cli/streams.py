"""Standard output that is full, or whose encoding lacks a character, is no reason for a traceback."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from dataform_catalog.errors import SyncError
from dataform_catalog.files import NO_ROOM

_DRAWING = str.maketrans("└├│─→←…", "`+|-><.")


def _in_ascii(error: UnicodeError) -> tuple[str, int]:
    """Lines are drawn in ASCII. Any other character becomes an escape, so nothing is lost."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return lacking.translate(_DRAWING).encode("ascii", "backslashreplace").decode(), error.end


@contextmanager
def safe_streams() -> Iterator[None]:
    codecs.register_error(__name__, _in_ascii)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=__name__)
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        # Python would try to flush what is left at exit, and complain again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        place = error.filename or "the output"
        raise SyncError(f"Cannot write {place}: {error.strerror}. Free some space.") from None
