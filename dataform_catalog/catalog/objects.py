"""Catalog objects, named by natural keys. An empty text is None, never ""."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar, NamedTuple

Properties = Mapping[str, str]

UNREADABLE = "dataformUnreadable"
"""The only property of an object that a catalog lists, and whose own it will not show. It is never stored."""


class EntityKey(NamedTuple):
    system: str
    schema: str
    name: str

    def __str__(self) -> str:
        return ".".join(self)


class FieldKey(NamedTuple):
    entity: EntityKey
    name: str

    def __str__(self) -> str:
        return f"{self.entity}.{self.name}"


class End(NamedTuple):
    """One end of a flow. Other jobs also join bare Systems."""

    system: str
    schema: str | None = None
    name: str | None = None
    field: str | None = None

    @property
    def entity(self) -> EntityKey:
        return EntityKey(self.system, self.schema or "", self.name or "")

    def __str__(self) -> str:
        return ".".join(part for part in self if part)


@dataclass(frozen=True, slots=True)
class System:
    kind: ClassVar[str] = "system"
    name: str
    subtype: str | None = None
    technology: str | None = None
    description: str | None = None
    properties: Properties = field(default_factory=dict)

    @property
    def key(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Entity:
    kind: ClassVar[str] = "entity"
    key: EntityKey
    type: str | None = None
    description: str | None = None
    properties: Properties = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Field:
    kind: ClassVar[str] = "field"
    key: FieldKey
    type: str | None = None
    position: int | None = None
    description: str | None = None
    properties: Properties = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Routine:
    kind: ClassVar[str] = "routine"
    key: EntityKey
    type: str | None = None
    definition: str | None = None
    description: str | None = None


@dataclass(frozen=True, slots=True)
class Flow:
    kind: ClassVar[str] = "flow"
    name: str
    scope: str | None
    source: End
    target: End
    description: str | None = None
    properties: Properties = field(default_factory=dict)
    twin: int = 0
    """Numbers the flows that nothing else tells apart, as a tenant without keys can hold. Reads set it."""

    @property
    def key(self) -> str:
        return self.name


@dataclass(frozen=True, slots=True)
class Suite:
    kind: ClassVar[str] = "qualitySuite"
    code: str
    name: str
    description: str | None = None

    @property
    def key(self) -> str:
        return self.code


@dataclass(frozen=True, slots=True)
class Check:
    kind: ClassVar[str] = "qualityCheck"
    code: str
    suite: str
    """The suite's code."""
    name: str
    description: str | None = None
    enabled: bool = True
    entities: frozenset[EntityKey] = frozenset()
    fields: frozenset[FieldKey] = frozenset()
    properties: Properties = field(default_factory=dict)
    last_run: datetime | None = None
    """The start of its newest result, to the millisecond. The catalog sets it."""

    @property
    def key(self) -> str:
        return self.code


@dataclass(frozen=True, slots=True)
class Result:
    """One run of an assertion. Creating it again changes nothing."""

    kind: ClassVar[str] = "qualityResult"
    check: str
    started_at: datetime
    passed: bool
    finished_at: datetime | None = None

    @property
    def key(self) -> str:
        return f"{self.check}@{self.started_at.isoformat()}"


CatalogObject = System | Entity | Field | Routine | Flow | Suite | Check | Result
