"""Takes back what a run changed. A revert is a run too, with a journal of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

from dataform_catalog.catalog.objects import CatalogObject, Check, Entity, Field, Flow, Routine, Suite, System
from dataform_catalog.catalog.protocol import Catalog, Change
from dataform_catalog.catalog.rules import identity
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.publish.connections import Connections
from dataform_catalog.publish.journal.renames import with_present_names
from dataform_catalog.publish.journal.runs import explained, find_run
from dataform_catalog.publish.journal.writer import Journal, new_run_id
from dataform_catalog.publish.outcome import LayerOutcome, Observer
from dataform_catalog.publish.undo import Undoing, plan_undo


class Revert(Observer):
    """Its attributes stay true if it fails or is stopped."""

    def __init__(
        self, config: Config, run_id: str | None, *, dry_run: bool = False, patience: Patience = PATIENCE
    ) -> None:
        with explained("read", config):
            self.reverted = find_run(config, run_id)
            self._saved = self.reverted.changes()
            self.is_incomplete = self.reverted.is_incomplete
        self.journal = None if dry_run else Journal(config, new_run_id(), reverts=self.reverted.id)
        self.undoing = Undoing()
        self.outcome = LayerOutcome()
        self.changes: list[Change] = []
        self._connections = Connections(config, patience, self, self.journal)

    def run(self) -> None:
        with closing(self._connections), self._connections.open() as publisher:
            saved, catalog = self._saved, publisher.stored.catalog
            if renamed := publisher.stored.systems().renamed():
                saved = [with_present_names(change, renamed) for change in saved]
            self.undoing = plan_undo(saved, _read_subjects(catalog, saved), catalog.changed_links)
            publisher.apply(self.undoing.plan, self.outcome)
            self._verify_links(catalog)

    def applied(self, change: Change) -> None:
        self.changes.append(change)

    def _verify_links(self, catalog: Catalog) -> None:
        """A tenant may ignore the team and links of an object that is created."""
        restored = {identity(change.subject): change for change in self.changes if change.whole}
        changed = catalog.changed_links({key: change.whole or {} for key, change in restored.items()})
        for key, change in restored.items():
            if names := changed.get(key):
                message = f"This {change.subject.kind} is back, but not with its former {', '.join(names)}."
                remedy = "Enter that by hand: the journal has it."
                self.outcome.warnings.append(
                    Diagnostic(Code.WRITE_REFUSED, message, remedy, subject=str(change.subject.key))
                )


def _read_subjects(catalog: Catalog, changes: Sequence[Change]) -> Iterator[CatalogObject]:
    of: defaultdict[type, list[Any]] = defaultdict(list)
    for change in changes:
        of[type(change.subject)].append(change.subject)
    yield from catalog.systems() if of[System] else ()
    yield from catalog.entities({entity.key for entity in of[Entity]})
    yield from catalog.fields({field.key.entity for field in of[Field]})
    yield from catalog.routines({routine.key for routine in of[Routine]})
    for scope in {flow.scope for flow in of[Flow]}:
        yield from catalog.flows(scope)
    yield from catalog.suites() if of[Suite] else ()
    for suite in {check.suite for check in of[Check]}:
        yield from catalog.checks(suite)
