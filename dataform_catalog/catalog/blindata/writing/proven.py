"""Which writes are still to be read back."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from dataform_catalog.catalog.merge import WRITABLE
from dataform_catalog.catalog.objects import Flow
from dataform_catalog.catalog.protocol import Change


class _Use(NamedTuple):
    """One way in which an attribute is written."""

    kind: type
    is_column_flow: bool
    operation: str
    attribute: str


@dataclass
class Proven:
    """What read-backs have shown of the tenant. The clients of one run share it."""

    flows_in_lines: bool = False
    """Its flows hold no properties."""
    _uses: set[_Use] = field(default_factory=set)
    _excused: set[type] = field(default_factory=set)

    def excuses(self, kind: type) -> bool:
        """Whether an object that cannot be read back is the first such of its kind."""
        is_first = kind not in self._excused
        self._excused.add(kind)
        return is_first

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
    is_column_flow = isinstance(after, Flow) and after.target.field is not None
    return frozenset(
        _Use(type(after), is_column_flow, change.operation, name)
        for name in WRITABLE[type(after)]
        if (getattr(after, name) != getattr(before, name) if before else getattr(after, name))
    )
