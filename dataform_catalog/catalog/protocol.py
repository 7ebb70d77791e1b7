"""What every catalog can do."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.rules import Reference

Whole = Mapping[str, Any]
"""An object as its back end held it, as JSON: with teams, glossary links and unknown keys."""


@dataclass(frozen=True, slots=True)
class Change:
    before: CatalogObject | None
    after: CatalogObject | None
    whole: Whole | None = field(default=None, compare=False)
    """`OnReplacing` is given it, and a create that is given it back restores it."""

    @property
    def operation(self) -> Literal["create", "update", "remove"]:
        return "create" if self.before is None else "remove" if self.after is None else "update"

    @property
    def subject(self) -> CatalogObject:
        subject = self.after or self.before
        assert subject is not None
        return subject


OnApplied = Callable[[Change, str | None], None]
"""Told of each change once it is settled: None if it was made, `UNCONFIRMED`, or why it was refused.

A change that had to be shortened (see `oversize.py`) is told as it was made.
"""
UNCONFIRMED = "it was sent, and no answer came"
"""The change may have been made."""

OnReplacing = Callable[[Sequence[Change]], None]
"""Told, before they are written, what updates and removals will really do to the objects as they are now.

That includes a create that came second, and what a removed entity takes along. It runs in any thread,
and again for a write that is tried again. If it raises, nothing is written.
"""


def unrecorded(changes: Sequence[Change]) -> None:
    """The `OnReplacing` of a caller that keeps no journal."""


class Catalog(Protocol):
    """Reads are fresh, exact whatever a server's filters do, and empty for parents that do not exist."""

    def require(self, kinds: Collection[type[CatalogObject]]) -> None:
        """Raises `SyncError` unless objects of these kinds can be stored. It writes nothing."""

    def systems(self) -> list[System]: ...

    def entities(self, keys: Collection[EntityKey]) -> list[Entity]:
        """Those of `keys` that exist."""

    def entities_of(self, system: str, schema: str | None = None) -> list[Entity]: ...

    def fields(self, entities: Collection[EntityKey]) -> list[Field]: ...

    def routines(self, keys: Collection[EntityKey]) -> list[Routine]:
        """Those of `keys` that exist."""

    def routines_of(self, system: str) -> list[Routine]: ...

    def flows(self, scope: str | None = None) -> list[Flow]:
        """The flows of exactly that scope, or all."""

    def suites(self, prefix: str = "") -> list[Suite]:
        """Suites whose code starts with `prefix`."""

    def checks(self, suite: str) -> list[Check]: ...

    def changed_links(self, former: Mapping[Reference, Whole]) -> dict[Reference, list[str]]:
        """For objects that were just read, the keys whose team or glossary links are not as in `former`."""

    def apply(
        self, changes: Sequence[Change], on_applied: OnApplied, on_replacing: OnReplacing = unrecorded
    ) -> None:
        """Makes changes that do not depend on each other, in any order.

        An update writes only the attributes, properties and links that differ between `before` and
        `after`, so whatever else is stored by then survives. Only flows and entities are removed.
        `on_applied` runs in the caller's thread, also for the changes made before a `SyncError`.
        Ctrl-C and SIGTERM end it within seconds, and take effect once `on_applied` knows what was sent.
        """

    def fresh(self) -> "Catalog":
        """Another client, which has seen no object and no failure, but knows how the server behaves."""

    def close(self) -> None: ...
