"""Reading and replacing the user's files."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from dataform_catalog.errors import InputError, SyncError

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))


def read_bytes(path: Path, max_bytes: int | None = None) -> bytes:
    """The file's bytes. Decoding is left to the JSON or YAML parser, which knows byte order marks."""
    try:
        if max_bytes is not None and (size := path.stat().st_size) > max_bytes:
            raise InputError(
                f"{path} has {size:,} bytes, more than limits.maxFileBytes ({max_bytes:,}). "
                "Raise the limit if this is the right file."
            )
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


@contextmanager
def replacing(path: Path, remedy: str = "Name another file.") -> Iterator[TextIO]:
    """A UTF-8 file that takes the place of `path` only once it is whole and on disk."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with _draft_of(path.resolve()) if _is_replaceable(path) else path.open("w", encoding="utf-8") as file:
            yield file
    except OSError as error:
        if error.errno in NO_ROOM:
            raise SyncError(f"Cannot write {path}: {error.strerror}. Free some space.") from None
        raise InputError(f"Cannot write {path}: {error.strerror}. {remedy}") from None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder, which goes with all that it holds."""
    remedy = "Free some space, or set TMPDIR to another folder."
    try:
        folder = tempfile.TemporaryDirectory(prefix="dataform-catalog-", ignore_cleanup_errors=True)
    except OSError as error:
        raise SyncError(f"Cannot make a temporary folder: {error.strerror}. {remedy}") from None
    try:
        with folder as name:
            yield Path(name)
    except OSError as error:
        if error.errno not in NO_ROOM:
            raise
        raise SyncError(f"Cannot write a temporary file: {error.strerror}. {remedy}") from None


def _is_replaceable(path: Path) -> bool:
    """A pipe, a device such as /dev/stdout, or a file in a read-only folder is written where it is."""
    if path.parent in _STREAM_FOLDERS:
        return False
    return not path.exists() or (path.is_file() and os.access(path.resolve().parent, os.W_OK))


@contextmanager
def _draft_of(path: Path) -> Iterator[TextIO]:
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8") as file:
            if path.exists():
                shutil.copymode(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
