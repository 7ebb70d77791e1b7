"""The one place where a plan reaches the catalog."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

from dataform_catalog.catalog.objects import CatalogObject, Check, Field, System
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.publish.outcome import Counts, Layer, LayerOutcome, Observer
from dataform_catalog.publish.plan import Plan, table_of
from dataform_catalog.publish.stored import Stored

# Suites, results and the marks that the fields layer clears are means, and would blur the counts.
_COUNTED = {Layer.FIELDS: Field, Layer.QUALITY_CHECKS: Check}


@dataclass(frozen=True)
class Publisher:
    stored: Stored
    observer: Observer = field(default_factory=Observer)

    def apply(
        self, layer: Layer, plan: Plan, outcome: LayerOutcome, required: Collection[type[CatalogObject]] = ()
    ) -> None:
        """`outcome` stays true if it is interrupted.

        `required` are the kinds that this and later layers may write, so a missing route stops the first.
        """
        outcome.counts = Counts(unchanged=plan.unchanged, skipped=plan.skipped)
        outcome.warnings += dict.fromkeys(plan.warnings)
        self.observer.planned(layer, plan.size)
        if plan.size:
            self.stored.catalog.require(required)
        refused: list[tuple[Change, Diagnostic]] = []

        def on_applied(change: Change, refusal: str | None) -> None:
            if refusal is None:
                self.stored.remember(change)
                self.observer.applied(change)
                if isinstance(change.subject, _COUNTED.get(layer, object)):
                    outcome.counts.count(change)
            else:
                outcome.warnings.append(_write_refused(change, refusal))
                refused.append((change, outcome.warnings[-1]))

        for _, changes in sorted(plan.stages.items()):
            if blocked := {_chain(change) for change, _ in refused if change.operation != "update"}:
                changes = [change for change in changes if _chain(change) not in blocked]
            self.stored.catalog.apply(changes, on_applied)
        # A refusal costs one object, unless all else needs it or the user may write nothing at all.
        may_write_nothing = layer is Layer.ENTITIES and len(refused) == plan.size > 1 and not plan.unchanged
        for change, warning in refused:
            if may_write_nothing or (isinstance(change.subject, System) and change.before is None):
                raise SyncError(f"{warning.subject}: {warning.text}")


def _chain(change: Change) -> Hashable:
    """A refused creation holds back later writes to its table, and a refused removal later removals."""
    return change.after is None, table_of(change.subject)


def _write_refused(change: Change, reason: str) -> Diagnostic:
    return Diagnostic(
        Code.WRITE_REFUSED,
        f"The catalog refused to {change.operation} this {change.subject.kind}: {reason.rstrip('.')}.",
        "Check the user's permissions and team rules; the next sync tries again.",
        subject=str(change.subject.key),
    )
