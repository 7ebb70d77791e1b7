"""Reading the user's files."""

from pathlib import Path

from dataform_catalog.errors import InputError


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
