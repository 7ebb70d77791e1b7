"""What syncing a repository did."""

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from enum import StrEnum, auto

from dataform_catalog.catalog.protocol import Change
from dataform_catalog.diagnostics import Code, Diagnostic


class Layer(StrEnum):
    """In the order in which they run."""

    PROJECT_SYSTEMS = auto()
    DATAFORM_SYSTEM = auto()
    ENTITIES = auto()
    FIELDS = auto()
    ROUTINES = auto()
    FLOWS = auto()
    QUALITY_CHECKS = auto()
    CLEANUP = auto()


@dataclass
class Counts:
    created: int = 0
    updated: int = 0
    unchanged: int = 0
    removed: int = 0
    skipped: int = 0
    """Tables that this repository builds and another wins, and their fields."""

    def count(self, change: Change) -> None:
        if change.before is None:
            self.created += 1
        elif change.after is None:
            self.removed += 1
        else:
            self.updated += 1


@dataclass(frozen=True, order=True)
class Collision:
    table: str
    repositories: tuple[str, ...]
    winner: str


@dataclass
class LayerOutcome:
    counts: Counts = field(default_factory=Counts)
    warnings: list[Diagnostic] = field(default_factory=list)
    collisions: list[Collision] = field(default_factory=list)


class Observer:
    """Hears of a sync as it goes. This one ignores everything."""

    def planned(self, layer: Layer, changes: int) -> None: ...

    def applied(self, change: Change) -> None: ...

    def unconfirmed(self, change: Change) -> None:
        """It was sent and no answer came."""


def failure_for(warnings: Iterable[Diagnostic], fail_on: Collection[Code]) -> str | None:
    """The error of a repository whose warnings the user chose to treat as failures."""
    counts = Counter(warning.code for warning in warnings if warning.code in fail_on)
    if not counts:
        return None
    listed = ", ".join(f"{code} ({count})" for code, count in sorted(counts.items()))
    return f"It has warnings that sync.failOn or --fail-on makes failures: {listed}. Mend their causes."
