"""The progress bars of a sync: one over the repositories, one over the current layer's writes."""

from collections.abc import Iterator
from contextlib import contextmanager

import rich.progress
from rich.console import Console

from dataform_catalog.catalog.protocol import Change
from dataform_catalog.names import RepositoryName
from dataform_catalog.publish.outcome import Layer
from dataform_catalog.publish.sweep import Progress
from dataform_catalog.wording import printable


class ProgressBar(Progress):
    def __init__(self, console: Console) -> None:
        self._bars = rich.progress.Progress(
            rich.progress.SpinnerColumn(),
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(),
            rich.progress.MofNCompleteColumn(),
            rich.progress.TimeElapsedColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        self._repositories = self._bars.add_task("Listing repositories", total=None)
        self._writes = self._bars.add_task("", visible=False)

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._bars:
            yield

    def began(self, verb: str, repository: RepositoryName, index: int, total: int) -> None:
        self._bars.update(
            self._repositories, description=printable(f"{verb} {repository.id}"), completed=index, total=total
        )
        self._bars.update(self._writes, visible=False)

    def planned(self, layer: Layer, changes: int) -> None:
        self._bars.reset(self._writes, description=f"  {layer}", total=changes, visible=changes > 0)

    def applied(self, change: Change) -> None:
        self._bars.advance(self._writes)
