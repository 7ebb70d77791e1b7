"""What is known of a Python value without running the code, and the variables that hold such values."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import TypeAlias

from dataform_catalog.names import TableName

Constant: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Imported:
    """A dotted name that the notebook does not define: a module, something in one, or a built-in."""

    path: str


@dataclass(frozen=True, eq=False)
class Thing:
    """Any other value. It is compared by identity, so two names for one object see the same changes."""

    sources: frozenset[TableName] = frozenset()
    """The tables whose rows it derives from."""
    kind: str = ""
    """What it is known to be, such as LIST. Only then are its `parts` known."""
    parts: "Mapping[Constant, Value]" = field(default_factory=dict)
    """Items by index or key, or settings by name."""
    serial: int = field(default_factory=count().__next__)
    """A later object has a greater one."""


Value: TypeAlias = Constant | Imported | Thing

LIST = "list"
DICT = "dict"
CLIENT = "client"
JOB_CONFIG = "job config"
DATASET = "dataset"

_Changes: TypeAlias = dict[Hashable, list[Value]]


class State:
    """Variables, and the latest version of each object that was changed in place."""

    def __init__(self) -> None:
        self.values: dict[Hashable, Value] = {}
        self._trials: list[tuple[dict[Hashable, Value], _Changes]] = []

    def set(self, key: Hashable, value: Value) -> None:
        if self._trials:
            before, changes = self._trials[-1]
            if key not in changes and key in self.values:
                before[key] = self.values[key]
            changes.setdefault(key, []).append(value)
        self.values[key] = value

    def latest(self, value: Value) -> Value:
        return self.values.get(value, value) if isinstance(value, Thing) else value

    def parts(self, value: Value, *kinds: str) -> Mapping[Constant, Value] | None:
        latest = self.latest(value)
        return latest.parts if isinstance(latest, Thing) and latest.kind in kinds else None

    def sources(self, *values: Value) -> frozenset[TableName]:
        things = (thing for thing in map(self.latest, values) if isinstance(thing, Thing))
        return frozenset().union(*(thing.sources for thing in things))

    def derived(self, *values: Value) -> Thing:
        return Thing(self.sources(*values))

    def collection(self, kind: str, parts: Mapping[Constant, Value]) -> Thing:
        return Thing(self.sources(*parts.values()), kind, parts)

    def sequence(self, items: Iterable[Value]) -> Thing:
        return self.collection(LIST, dict(enumerate(items)))

    def items(self, value: Value) -> list[Value] | None:
        """What iterating over a value gives, if that is known."""
        if (parts := self.parts(value, LIST)) is not None:
            return list(parts.values())
        return None if (parts := self.parts(value, DICT)) is None else list(parts)

    def put(self, owner: Value, key: Value, value: Value) -> None:
        """Sets an item or attribute."""
        latest = self.latest(owner)
        if isinstance(latest, Thing) and latest.kind not in ("", LIST) and isinstance(key, Constant):
            self.set(owner, self.collection(latest.kind, {**latest.parts, key: value}))
        else:
            self.stir(owner, key, value)

    def stir(self, owner: Value, *added: Value) -> None:
        """Changes an object in some unknown way."""
        if isinstance(owner, Thing):
            self.set(owner, self.derived(owner, *added))

    def one_of(self, *branches: Callable[[], object]) -> None:
        """Exactly one of the branches runs."""
        trials = [self.trial(branch) for branch in branches]
        # Objects first, since a variable's sources depend on their latest versions.
        keys = dict.fromkeys(key for changes in trials for key in changes)
        for key in sorted(keys, key=lambda key: not isinstance(key, Thing)):
            outcomes = [changes[key][-1] for changes in trials if key in changes]
            self.set(key, self.join(outcomes if len(outcomes) == len(trials) else self._held(key) + outcomes))

    def maybe(self, block: Callable[[], object]) -> bool:
        """The block may not run, or stop at any point. Tells whether that left something less certain."""
        widened, now = False, Thing().serial
        for key, assigned in self.trial(block).items():
            held = self._held(key)
            joined = self.join(held + assigned)
            # An object that the block made is a new one each time, so its changes never settle.
            is_new = isinstance(key, Thing) and key.serial > now
            widened |= bool(held) and joined is not held[0] and not is_new
            self.set(key, joined)
        return widened

    def join(self, values: list[Value]) -> Value:
        """What is known of a value that could be any of these. It is the first if that covers them all."""
        first = values[0]
        if all(type(value) is type(first) and value == first for value in values):
            return first
        things = [thing for thing in map(self.latest, values) if isinstance(thing, Thing)]
        if isinstance(first, Thing) and not things[0].kind and self.sources(*values) == things[0].sources:
            return first
        kinds = {thing.kind for thing in things}
        # A client or its settings stay what they are, even where they may also be None.
        if len(kinds) == 1 and kinds < {CLIENT, JOB_CONFIG}:
            names = dict.fromkeys(name for thing in things for name in thing.parts)
            parts = {name: self.join([thing.parts.get(name) for thing in things]) for name in names}
            same = isinstance(first, Thing) and parts == things[0].parts
            return first if same else Thing(kind=things[0].kind, parts=parts)
        return self.derived(*values)

    def _held(self, key: Hashable) -> list[Value]:
        if key in self.values:
            return [self.values[key]]
        return [key] if isinstance(key, Thing) else []

    def trial(self, block: Callable[[], object]) -> _Changes:
        """Runs a block and undoes it. Returns every value that it gave to each key."""
        self._trials.append(({}, {}))
        try:
            block()
        finally:
            before, changes = self._trials.pop()
            for key in changes:
                del self.values[key]
            self.values.update(before)
        return changes
