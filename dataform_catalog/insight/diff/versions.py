"""Finds the two versions that `diff` is given: each is a folder, a compiled graph or a Git reference."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.insight.check.places import ProjectFiles
from dataform_catalog.insight.diff.git import Revision


class Version(NamedTuple):
    given: str
    path: Path
    revision: Revision | None = None

    @classmethod
    def find(cls, given: str, other: str, scratch: Path) -> "Version":
        """A path that exists wins. A reference means the other's path, else this folder, at that commit."""
        if _exists(given):
            return cls(given, Path(given))
        beside = Path(other) if _exists(other) else Path()
        if not beside.is_dir():
            with suppress(InputError):
                revision = Revision(given, beside.parent)
                if (graph := revision.copy(beside.name, scratch)).is_file():
                    return cls(given, graph, revision)
            beside = Path()
        revision = Revision(given, beside)
        return cls(given, revision.copy(".", scratch), revision)

    @property
    def files(self) -> ProjectFiles:
        files = ProjectFiles.of(self.path)
        return replace(files, from_top=PurePosixPath(self.revision.folder)) if self.revision else files

    @property
    def absence(self) -> str | None:
        """Why a commit has no project, if it has none."""
        settings = (self.path / "workflow_settings.yaml", self.path / "dataform.json")
        if not self.revision or self.path.is_file() or any(map(Path.exists, settings)):
            return None
        folder = "its top folder" if self.revision.folder == "." else self.revision.folder
        return f"{self.given} has no Dataform project in {folder}. If it lies elsewhere, write COMMIT:FOLDER."

    def read(self, read_path: Callable[[Path], Snapshot]) -> Snapshot:
        if self.absence:
            raise InputError(self.absence)
        try:
            return read_path(self.path)
        except SyncError as error:
            # The copy is gone by the time that the user reads this.
            raise type(error)(str(error).replace(str(self.path), self.given)) from None


def _exists(given: str) -> bool:
    return os.path.exists(given)  # noqa: PTH110 (Path takes "" for this folder, and raises for a long name)
