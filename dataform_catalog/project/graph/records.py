"""What a graph is made of. Names are those that people type: `project.dataset.table`."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import Enum, IntEnum, auto
from typing import NamedTuple

from dataform_catalog.bigquery.metadata import PolicyTag
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.lineage.result import FieldPath, Indirect, Transformation
from dataform_catalog.names import fold
from dataform_catalog.project.nesting import is_within, overlap
from dataform_catalog.project.pipeline import PROCESS_TYPES, REPOSITORY_TYPE

ANY_COLUMN = "*"
"""In a read: a star over columns that are not known."""

SYSTEM, MODEL = "SYSTEM", "MODEL"
"""Types of tables that are no entity: a bare System in another job's flow, and a model or property graph."""


class Node(NamedTuple):
    """A table, one of its columns, or a field nested in one."""

    table: str
    column: str = ""
    path: tuple[str, ...] = ()

    @classmethod
    def of(cls, table: str, field: str) -> "Node":
        column, *path = field.split(".")
        return cls(table, column, tuple(path))

    @property
    def whole(self) -> "Node":
        return Node(self.table)

    @property
    def top(self) -> "Node":
        """The top-level column that it is or lies in."""
        return Node(self.table, self.column) if self.path else self

    @property
    def field(self) -> str:
        """Its dotted name within the table."""
        return ".".join((self.column, *self.path))

    def __str__(self) -> str:
        return f"{self.table}.{self.field}" if self.column else self.table


class Evidence(IntEnum):
    """Why a flow is believed. The greatest is the most precise, and is kept."""

    DEPENDENCY = 1
    RUNTIME = 2
    SQL = 3


class FlowFacts(NamedTuple):
    """All that a flow says beside its ends. Another job's flow says none of it."""

    evidence: Evidence | None = None
    environments: frozenset[str] = frozenset()
    conditional: bool = False
    transformation: Transformation | None = None
    indirect: Indirect | None = None
    """Of a column flow whose source only chooses, groups or orders."""
    paths: frozenset[FieldPath] = frozenset()
    """Of a column flow with a nested end. Without any, every leaf feeds every leaf."""
    used: frozenset[str] = frozenset()
    """Of a table flow: the source's columns that the action reads, or the dotted fields if not all of one."""
    filters: frozenset[tuple[str, Indirect]] = frozenset()
    """Those of them that decide which rows there are."""


class Flow(NamedTuple):
    action: str
    source: Node
    target: Node
    facts: FlowFacts
    lists_all_paths: bool = True
    """False if its paths may be missing: the first release stored none, and a catalog may refuse them."""


class LinkKind(Enum):
    FLOW = auto()
    """The source feeds the target."""
    READ = auto()
    """The action reads the source, and nothing shows where its value goes. The target is a whole table."""


class Link(NamedTuple):
    """An edge. A column flow gives one for each of its paths."""

    source: Node
    target: Node
    action: str = ""
    """Empty for another job's flow."""
    transformation: Transformation | None = None
    """None for a filter, and when it is not known."""
    kind: LinkKind = LinkKind.FLOW
    is_filter: bool = False
    """Whether the source is seen only to decide which rows there are."""
    indirect: Indirect | None = None
    copies: bool = False
    """Whether each leaf of the source feeds only its namesake in the target."""
    may_carry: bool = False
    """Of a read: it can be more than a filter, since not all of the action's output was traced."""
    hides_columns: bool = False
    """Between tables: it is not known which columns pass."""
    flow: FlowFacts = FlowFacts()
    """Those of the flow that it comes from: its evidence, its environments and so on."""

    def near(self, upstream: bool) -> Node:
        """The end that a walk in this direction comes from. `far` is the other."""
        return self.target if upstream else self.source

    def far(self, upstream: bool) -> Node:
        return self.source if upstream else self.target

    @property
    def how(self) -> str | None:
        """In one word, as `impact --json` prints it."""
        if self.is_filter:
            return "FILTER"
        return None if self.transformation is None else self.transformation.name

    @property
    def column_transformation(self) -> Transformation | None:
        """Between its top-level columns, where one is no copy of the other just because a field is."""
        copies_a_field = self.transformation is Transformation.IDENTITY and (
            self.source.path or self.target.path
        )
        if copies_a_field and self.flow.transformation is not Transformation.IDENTITY:
            return Transformation.TRANSFORMATION
        return self.transformation

    @property
    def leads_on(self) -> bool:
        """Whether what depends on its target thereby depends on its source."""
        return self.kind is LinkKind.FLOW and bool(self.source.column) == bool(self.target.column)


class OwnLink(NamedTuple):
    """From one dotted field of a table to another. No flow joins a table to itself."""

    table: str
    source: str
    target: str
    transformation: str
    """Its name, as it is stored."""
    indirect: Indirect | None


@dataclass(frozen=True, slots=True)
class Action:
    """An action's gaps and reads. It has several records if they differ between environments."""

    id: str
    kind: Kind
    entity: str
    """Its table or its process entity. A `Graph` puts the System's name before the latter."""
    is_process: bool = False
    file: str | None = None
    environments: tuple[str, ...] = ()
    gaps: tuple[Diagnostic, ...] = ()
    inputs: tuple[str, ...] = ()
    """The tables that it reads or depends on. Kept only if it has gaps, to place them."""
    reads: tuple[Node, ...] = ()
    """What it reads that no flow tells of."""
    creates: tuple[str, ...] = ()
    """The models and property graphs that it creates. They pass table lineage on."""
    uses: tuple[str, ...] = ()
    """The models and property graphs that it reads."""
    writes: tuple[str, ...] = ()
    """The tables that it writes. Kept only if it has gaps or uses a model."""
    routine_inputs: tuple[str, ...] = ()
    """The tables read by the project's routines that it calls, when `routineLineage` is off."""
    own_links: tuple[OwnLink, ...] = ()

    @property
    def has_more_than_flows(self) -> bool:
        return any((self.gaps, self.reads, self.creates, self.uses, self.routine_inputs, self.own_links))


@dataclass(frozen=True, slots=True)
class Field:
    name: str
    type: str | None = None
    description: str | None = None
    is_inferred: bool = False
    """Whether only SQL shows it and its type. A `?` then stands for a part of the type that is not known."""
    formula: str | None = None
    policy_tags: tuple[PolicyTag, ...] = ()
    properties: Mapping[str, str] = field(default_factory=dict)
    """As a catalog holds them, to be shown. No question rests on them."""


@dataclass(frozen=True, slots=True)
class Check:
    code: str
    name: str
    action: str = ""
    file: str | None = None
    description: str | None = None
    environment: str | None = None
    enabled: bool = True
    is_live: bool = True
    """False once its assertion is disabled or deleted, and so reads nothing."""
    last_run: datetime | None = None
    tested: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """Its tables, each with the folded columns that it names."""
    fields: frozenset[str] = frozenset()
    """What it names that `tested` does not tell: nested fields, and columns that it has no link to."""

    def tests(self, node: Node) -> bool:
        """A check that names none of its table's columns may rest on any."""
        columns = self.tested[node.table]
        if not (node.column and columns):
            return True
        named = [name for name in self.fields if is_within(name, node.column)]
        if not named:
            return fold(node.column) in columns
        return any(overlap(name, node.field) for name in named)


@dataclass(slots=True)
class Table:
    """Also a process entity, a repository, a model or a bare System: `holds_data` tells."""

    name: str
    label: str
    """The last part of its name, which may hold dots."""
    type: str | None = None
    description: str | None = None
    action: str = ""
    """The id of the action that builds or declares it."""
    repository: str | None = None
    """The resource name of the repository that builds it."""
    unique_key: tuple[str, ...] = ()
    partition_by: str | None = None
    cluster_by: tuple[str, ...] = ()
    is_inferred: bool = False
    properties: Mapping[str, str] = field(default_factory=dict)
    """As a catalog holds them, to be shown. No question rests on them."""
    fields: dict[str, Field] = field(default_factory=dict)
    """By folded name, in the table's order."""
    checks: list[Check] = field(default_factory=list)

    @property
    def holds_data(self) -> bool:
        return self.type not in (*PROCESS_TYPES.values(), REPOSITORY_TYPE, SYSTEM, MODEL)

    @property
    def columns(self) -> list[Node]:
        return [Node(self.name, column.name) for column in self.fields.values()]
