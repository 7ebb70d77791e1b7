"""The runs in a journal: a folder for each, whose files are named by the time they were begun."""

import codecs
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, cast

from dataform_catalog.catalog.protocol import Change
from dataform_catalog.config import Config
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.publish.journal.lines import VERSION, Header, read_entry
from dataform_catalog.verdicts import Status, Verdict
from dataform_catalog.wording import counted

FILE_NAME = "%Y%m%dT%H%M%S.%fZ.jsonl"
INCOMPLETE = "incomplete"
"""An empty file, which even a full disk takes: the run went on after its journal had failed."""


class NoRunError(InputError):
    """The journal has no such run of this catalog."""


def journal_root(config: Config) -> Path:
    if isinstance(config.journal.path, Path):
        return config.journal.path
    from upath import UPath  # Only users of a bucket wait for fsspec to be imported.

    return cast(Path, UPath(config.journal.path))


def catalog_id(config: Config) -> str:
    """Catalogs can share a journal. The id survives a new address, or a move of the whole folder."""
    if config.blindata:
        return f"blindata:{config.blindata.tenant}"
    journal, file = config.journal.path, config.catalog.path
    if not isinstance(journal, Path):
        return f"embedded:{file.name}"
    return f"embedded:{Path(os.path.relpath(file.resolve(), journal.resolve())).as_posix()}"


@contextmanager
def explained(verb: str, config: Config) -> Iterator[None]:
    """A bucket's library can raise anything."""
    try:
        yield
    except SyncError:
        raise
    except Exception as error:
        cause = (error.strerror if isinstance(error, OSError) else None) or str(error) or type(error).__name__
        raise SyncError(f"Cannot {verb} the journal at {config.journal.path}: {cause.rstrip('.')}.") from None


@dataclass(frozen=True)
class Run:
    id: str
    began: datetime
    files: tuple[Path, ...]

    @property
    def is_incomplete(self) -> bool:
        return self.files[0].with_name(INCOMPLETE).exists()

    def header(self) -> Header | None:
        """None if no write got as far as a whole line."""
        return next((_header(path, *first) for path in self.files for first in _lines(path)), None)

    def changes(self) -> list[Change]:
        """In the order in which they were sent. After a kill, the last ones may not have been."""
        changes: dict[tuple[str, int], Change] = {}
        for path in self.files:
            writer = None
            for number, entry in _lines(path):
                if writer is None:
                    writer = _header(path, number, entry).writer
                    continue
                try:
                    read_entry(entry, writer, changes)
                except (ValueError, KeyError, TypeError):
                    raise _damaged(path, number) from None
        return list(changes.values())

    def is_of(self, config: Config) -> bool:
        header = self.header()
        return header is not None and header.catalog == catalog_id(config)


def all_runs(config: Config) -> list[Run]:
    """Newest first, of whichever catalog. Files of other names are not the journal's."""
    found: defaultdict[str, list[tuple[datetime, Path]]] = defaultdict(list)
    for path in journal_root(config).glob("*/*.jsonl"):
        with suppress(ValueError):
            began = datetime.strptime(path.name, FILE_NAME).replace(tzinfo=UTC)
            found[path.parent.name].append((began, path))
    runs = []
    for run_id, files in found.items():
        files.sort(key=lambda file: file[0])
        runs.append(Run(run_id, files[0][0], tuple(path for _, path in files)))
    return sorted(runs, key=lambda run: run.began, reverse=True)


def newest_run(config: Config) -> Run | None:
    """Of whichever catalog."""
    return next((run for run in all_runs(config) if run.header()), None)


def find_run(config: Config, run_id: str | None) -> Run:
    """The newest run, or the one whose id starts so: Dagster shows only the start of an id."""
    named = all_runs(config) if run_id is None else _named(all_runs(config), run_id)
    if found := next((run for run in named if run.is_of(config)), None):
        return found
    if run_id and named and (header := named[0].header()):
        raise NoRunError(
            f"The run {named[0].id} changed the catalog {header.catalog}, and not {config.catalog_place}. "
            "Name that catalog's configuration with --config."
        )
    which = "no run" if run_id is None else f"no run {run_id!r}"
    raise NoRunError(
        f"The journal at {config.journal.path} has {which} that changed {config.catalog_place}. "
        "`dataform-catalog revert --list` shows those that it has."
    )


def _named(runs: list[Run], run_id: str) -> list[Run]:
    """One at most. A whole id wins over the start of a longer one."""
    whole = [run for run in runs if run.id == run_id]
    named = whole or [run for run in runs if run_id and run.id.startswith(run_id)]
    if len(named) > 1:
        raise InputError(f"The ids of {len(named)} runs start with {run_id!r}. Give more of it.")
    return named


def check_journal(config: Config) -> Verdict:
    """`doctor`'s check, which writes nothing."""
    path, subject = config.journal.path, "Journal"
    try:
        with explained("read", config):
            runs = counted(len(all_runs(config)), "run")
    except SyncError as error:
        return Verdict(Status.FAIL, subject, f"{error} Mend journal.path.")
    if not isinstance(path, Path):
        return Verdict(Status.UNKNOWN, subject, f"{path} holds {runs}. No read can tell if it takes writes.")
    folder = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    if folder.is_dir() and os.access(folder, os.W_OK):
        return Verdict(Status.PASS, subject, f"{path} can be written, and holds {runs}.")
    return Verdict(
        Status.FAIL, subject, f"{folder} is read-only or not a folder. Set journal.path to another."
    )


def delete(files: tuple[Path, ...]) -> None:
    for path in reversed(files):
        path.unlink(missing_ok=True)
    with suppress(OSError):  # It holds other files, or a bucket has no folders.
        files[0].parent.rmdir()


def _lines(path: Path) -> Iterator[tuple[int, Any]]:
    """The JSON of each line, with its number. The file may have been mended in an editor."""
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            try:
                if text := line.removeprefix(codecs.BOM_UTF8).decode().strip():
                    yield number, json.loads(text)
            except (ValueError, RecursionError):
                if line.endswith(b"\n"):  # Otherwise a kill cut it, and nothing is sent before it is whole.
                    raise _damaged(path, number) from None


def _header(path: Path, number: int, header: Any) -> Header:
    try:
        if header["version"] > VERSION:
            raise InputError(f"{path} was written by a newer dataform-catalog. Upgrade this one.")
        return Header.model_validate(header)
    except (ValueError, KeyError, TypeError):
        raise _damaged(path, number) from None


def _damaged(path: Path, line: int) -> InputError:
    return InputError(f"Line {line} of {path} is damaged. Mend or delete that line, or delete the file.")
