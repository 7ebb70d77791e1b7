"""Which writes are read back, and what the tenant did not keep of one.

Part of the API is guessed, and a server that ignores unknown keys answers 201 to a wrong guess.
"""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.decode import to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.merge import WRITABLE
from dataform_catalog.catalog.objects import Flow
from dataform_catalog.catalog.protocol import Change

_Use = tuple[type, bool, str, str]
"""An object's kind, whether it is a column flow, the operation, and an attribute that it writes."""


@dataclass
class Proven:
    """What read-backs have shown of the tenant. The clients of one run share it."""

    flows_in_lines: bool = False
    """Its flows hold no properties."""
    _uses: set[_Use] = field(default_factory=set)

    def add(self, change: Change) -> None:
        self._uses.update(_uses(change))

    def trials(self, changes: Iterable[Change]) -> Iterator[Change]:
        """The changes to make alone and read back, until all that the others write is proven."""
        alike: dict[frozenset[_Use], deque[Change]] = defaultdict(deque)
        for change in changes:
            if unproven := _uses(change) - self._uses:
                alike[unproven].append(change)
        while waiting := [uses for uses in alike if alike[uses] and not uses <= self._uses]:
            yield alike[max(waiting, key=lambda uses: len(uses - self._uses))].popleft()


def _uses(change: Change) -> frozenset[_Use]:
    before, after = change.before, change.after
    if after is None:
        return frozenset()
    kind = type(after), isinstance(after, Flow) and after.target.field is not None, change.operation
    if before is None:
        return frozenset((*kind, name) for name in WRITABLE[type(after)] if getattr(after, name))
    return frozenset(
        (*kind, name) for name in WRITABLE[type(after)] if getattr(after, name) != getattr(before, name)
    )


def not_kept(kind: type, old: Json, sent: Json, stored: Json) -> list[str]:
    """The attributes of `sent` that `stored` lacks. `old` is what an update started from."""
    resource, directory = RESOURCES[kind], Directory()
    ours, theirs = (to_row(kind, {**body, "uuid": ""}, directory) for body in (sent, stored))
    lost = [name for name, a, b in zip(resource.key, ours.key, theirs.key, strict=True) if a != b]
    # A server may tidy a value, and a steward may have been quick.
    lost += [
        name
        for name in resource.attributes.values()
        if _is_set(sent.get(name))
        and (not _is_set(stored.get(name)) or stored[name] == old.get(name) != sent[name])
    ]
    lost += [
        name
        for name, a, b in zip(resource.links, ours.links, theirs.links, strict=True)
        if a and name not in _implied_links(sent) and not _uuids(a) <= _uuids(b)
    ]
    kept = theirs.properties or {}
    if resource.has_properties and any(
        kept.get(name, "").strip() != value.strip() for name, value in (ours.properties or {}).items()
    ):
        lost.append(wire.PROPERTIES if sent.get(wire.PROPERTIES) else wire.DESCRIPTION)
    lost += [name for name in wire.stewards_work(old) if name not in resource.names and not stored.get(name)]
    return list(dict.fromkeys(lost))


def _implied_links(body: Json) -> list[str]:
    """The parents of a flow's ends, which a server need not repeat."""
    return [parent for end in (wire.SOURCE, wire.TARGET) for parent in [n for n in end if body.get(n)][:-1]]


def _uuids(link: Any) -> set[str]:
    return {link} if isinstance(link, str) else set(link or ())


def _is_set(value: object) -> bool:
    return value not in (None, "")
