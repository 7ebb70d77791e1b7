"""The two sides of a diff, each given as a folder, a compiled graph or a Git reference."""

import os
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dataform_catalog.dataform.compiler import SETTINGS_FILES
from dataform_catalog.errors import InputError
from dataform_catalog.insight.check.places import ProjectFiles
from dataform_catalog.insight.diff.git import Revision


class Side(NamedTuple):
    given: str
    path: Path
    """For a reference, a copy of what the commit holds."""
    files: ProjectFiles
    absence: str | None = None
    """Why a commit has no project, if it has none."""


def find_side(given: str, other: str, scratch: Path) -> Side:
    """A path that exists wins. A reference means the place of the other side, at that commit."""
    if _exists(given):
        return Side(given, Path(given), ProjectFiles.of(Path(given)))
    if not _exists(other):
        _, colon, folder = other.partition(":")
        return _committed(Revision(given, Path(), folder if colon else None), ".", scratch)
    if (place := Path(other)).is_dir():
        return _committed(Revision(given, place), ".", scratch)
    # The other side is a compiled graph. Unless the commit has that file, this folder is the project.
    with suppress(InputError):
        if (side := _committed(Revision(given, place.parent), place.name, scratch)).path.is_file():
            return side
    return _committed(Revision(given, Path()), ".", scratch)


def _committed(revision: Revision, name: str, scratch: Path) -> Side:
    path = revision.copy(name, scratch)
    files = ProjectFiles(ProjectFiles.of(path).folder, PurePosixPath(revision.folder))
    if path.is_file() or any((path / settings).exists() for settings in SETTINGS_FILES):
        return Side(revision.given, path, files)
    folder = "its top folder" if revision.folder == "." else revision.folder
    absence = (
        f"{revision.given} has no Dataform project in {folder}. If it lies elsewhere, write COMMIT:FOLDER."
    )
    return Side(revision.given, path, files, absence)


def _exists(given: str) -> bool:
    return os.path.exists(given)  # noqa: PTH110 (Path takes "" for this folder, and raises for a long name)
