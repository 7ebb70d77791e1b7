"""Applies changes: the first of each kind alone, to be read back, then the rest side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from dataform_catalog.catalog.blindata.calling.client import Client, RefusedError
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.finder import Finder
from dataform_catalog.catalog.blindata.writing.proven import Proven
from dataform_catalog.catalog.blindata.writing.read_back import read_back
from dataform_catalog.catalog.blindata.writing.results import ROWS_PER_UPLOAD, upload
from dataform_catalog.catalog.blindata.writing.write import Write, WriteState, new_parents
from dataform_catalog.catalog.objects import Check, Result
from dataform_catalog.catalog.protocol import UNCONFIRMED, Change, OnApplied, OnReplacing
from dataform_catalog.catalog.rules import identity
from dataform_catalog.errors import SyncError

Settled = tuple[Change, str | None]
"""What `OnApplied` is told."""


@dataclass
class Writer:
    """Even a single write goes to a worker, where no signal can cut it in two."""

    client: Client
    workers: Workers
    directory: Directory
    finder: Finder
    proven: Proven

    def apply(self, changes: Sequence[Change], on_applied: OnApplied, on_replacing: OnReplacing) -> None:
        def tell(_: object, outcomes: list[Settled]) -> None:
            for change, refusal in outcomes:
                on_applied(change, refusal)

        singles = {id(change): change for change in changes if not isinstance(change.after, Result)}
        self._identify(list(singles.values()))
        settle = partial(self._settle, on_replacing=on_replacing)
        for trial in self.proven.trials(singles.values()):
            self.workers.run(partial(settle, is_trial=True), [singles.pop(id(trial))], tell)
        self.workers.run(settle, singles.values(), tell)
        results = [change for change in changes if isinstance(change.after, Result)]
        for start in range(0, len(results), ROWS_PER_UPLOAD):
            self.workers.run(self._upload, [results[start : start + ROWS_PER_UPLOAD]], tell)

    def _identify(self, changes: Sequence[Change]) -> None:
        """Looks up together the uuids that these changes need and no earlier call has shown."""
        stored = [change.before for change in changes if change.before]
        self.finder.identify(
            [*(parent for change in changes for parent in new_parents(change)), *map(identity, stored)]
        )
        unknown = (obj for obj in stored if not self.directory.uuid(identity(obj)))
        for suite in {obj.suite for obj in unknown if isinstance(obj, Check)}:
            self.finder.checks(suite, whole=False)

    def _settle(self, change: Change, on_replacing: OnReplacing, is_trial: bool = False) -> list[Settled]:
        write = Write(change, self.client, self.directory, self.finder, self.proven, on_replacing)
        try:
            write.make()
            if is_trial and write.sent and write.state is WriteState.STORED:
                read_back(write)
                self.proven.add(change)
        except RefusedError as refused:
            if write.state is WriteState.NOTHING_STORED:
                return [(change, str(refused))]
        except SyncError as error:
            if write.state is WriteState.NOTHING_STORED:
                raise
            self.client.transport.stop(error)  # The write is told first, and the workers then raise this.
        else:
            return [(write.change, None)]
        return [(write.change, UNCONFIRMED if write.state is WriteState.UNCONFIRMED else None)]

    def _upload(self, changes: list[Change]) -> list[Settled]:
        results = [change.after for change in changes if isinstance(change.after, Result)]
        return list(zip(changes, upload(self.client, results), strict=True))
