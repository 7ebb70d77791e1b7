"""The one place where a plan reaches the catalog."""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass

from dataform_catalog.catalog import oversize
from dataform_catalog.catalog.objects import CatalogObject, Entity, System
from dataform_catalog.catalog.protocol import UNCONFIRMED, Change, OnApplied
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.publish.journal.writer import Journal
from dataform_catalog.publish.outcome import Counts, LayerOutcome, Observer
from dataform_catalog.publish.plan import Plan, table_of
from dataform_catalog.publish.stored import Stored


@dataclass
class Publisher:
    stored: Stored
    observer: Observer
    journal: Journal | None
    """None in a dry run."""
    has_written: bool = False

    def apply(
        self, plan: Plan, outcome: LayerOutcome, required: Collection[type[CatalogObject]] = ()
    ) -> None:
        """`outcome` stays true if it is interrupted.

        `required` are the kinds that this and later layers may write, so a missing route stops the first.
        """
        outcome.counts = Counts(unchanged=plan.unchanged, skipped=plan.skipped)
        outcome.warnings += dict.fromkeys(plan.warnings)
        if not plan.size:
            return
        self.stored.catalog.require(required)
        failed: list[tuple[Change, Diagnostic]] = []

        def on_applied(change: Change, refusal: str | None) -> None:
            if refusal is None:
                self.has_written = True
                self.stored.remember(change)
                self.observer.applied(change)
                if isinstance(change.subject, plan.counted):
                    outcome.counts.count(change)
                if names := oversize.left_out(change):
                    outcome.warnings.append(_too_long(change, names))
                return
            if refusal == UNCONFIRMED:
                self.observer.unconfirmed(change)
            outcome.warnings.append(_warning(change, refusal))
            failed.append((change, outcome.warnings[-1]))

        try:
            for _, changes in sorted(plan.stages.items()):
                if blocked := {_chain(change) for change, _ in failed if change.operation != "update"}:
                    changes = [change for change in changes if _chain(change) not in blocked]
                self._send(changes, on_applied)
        finally:
            if self.journal and self.journal.unavailable:
                outcome.warnings.append(self.journal.unavailable)
        # A refusal costs one object, unless all else needs it or the user may write nothing at all.
        may_write_nothing = plan.counted is Entity and len(failed) == plan.size > 1 and not plan.unchanged
        for change, warning in failed:
            if may_write_nothing or (isinstance(change.subject, System) and change.before is None):
                raise SyncError(f"{warning.subject}: {warning.text}")

    def _send(self, changes: Sequence[Change], on_applied: OnApplied) -> None:
        if self.journal is None:
            self.stored.catalog.apply(changes, on_applied)
            return
        with self.journal.saving(changes) as batch:

            def on_settled(change: Change, refusal: str | None) -> None:
                batch.settled(change, refusal)
                on_applied(change, refusal)

            self.stored.catalog.apply(changes, on_settled, batch.replacing)


def _chain(change: Change) -> Hashable:
    """A refused creation holds back later writes to its table, and a refused removal later removals."""
    return change.after is None, table_of(change.subject)


def _warning(change: Change, refusal: str) -> Diagnostic:
    asked, key = f"{change.operation} this {change.subject.kind}", str(change.subject.key)
    if refusal == UNCONFIRMED:
        message = f"The catalog was asked to {asked} and did not answer, so it may have."
        return Diagnostic(Code.WRITE_UNCONFIRMED, message, "Running again finishes it.", subject=key)
    message = f"The catalog refused to {asked}: {refusal.rstrip('.')}."
    remedy = "Check the user's permissions and team rules; running again retries it."
    return Diagnostic(Code.WRITE_REFUSED, message, remedy, subject=key)


def _too_long(change: Change, names: list[str]) -> Diagnostic:
    message = f"The catalog took this {change.subject.kind} only without {', '.join(names)}."
    remedy = "Answers about it are less precise. `impact --project` needs no catalog."
    return Diagnostic(Code.VALUE_TOO_LONG, message, remedy, subject=str(change.subject.key))
