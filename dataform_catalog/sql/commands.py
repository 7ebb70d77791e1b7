"""Statements, reduced to what lineage depends on."""

from dataclasses import dataclass, field
from typing import TypeAlias

from dataform_catalog.sql.syntax import Expression, Item, Join, Path, Query
from dataform_catalog.sql.types import Column


@dataclass(slots=True)
class Create:
    table: Path
    temporary: bool
    if_missing: bool = False
    columns: list[Column] = field(default_factory=list)
    like: Path | None = None
    query: Query | None = None
    """CLONE and COPY are a query too."""


@dataclass(slots=True)
class Insert:
    columns: list[str] | None
    rows: Query | list[list[Expression]] | None
    """None for MERGE's INSERT ROW."""


@dataclass(slots=True)
class Clause:
    """What a DML statement, or one WHEN of a MERGE, does. With neither sets nor an insert, it deletes."""

    sees: str = "BOTH"
    """TARGET, SOURCE or BOTH."""
    condition: Expression | None = None
    sets: list[tuple[Expression, Expression]] = field(default_factory=list)
    insert: Insert | None = None


@dataclass(slots=True)
class Change:
    """INSERT, UPDATE, DELETE or MERGE."""

    table: Path
    alias: str | None
    source: list[Join]
    clauses: list[Clause]


@dataclass(slots=True)
class Alter:
    table: Path
    added: list[Column] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)
    new_name: str | None = None
    required: list[tuple[Path, str]] = field(default_factory=list)
    """The columns without which it fails, each with its table."""


@dataclass(slots=True)
class Empty:
    """TRUNCATE, or with `drop`, DROP TABLE."""

    table: Path
    drop: bool


@dataclass(slots=True)
class Declare:
    names: list[str]
    type: str | None
    value: Expression | None


@dataclass(slots=True)
class Assign:
    names: list[str]
    value: Expression


@dataclass(slots=True)
class Function:
    """A temporary function."""

    name: str
    parameters: list[Column]
    returns: str | None
    body: Expression | None
    aggregate: bool
    size: int = 0
    """Of its body, in tokens."""


@dataclass(slots=True)
class Execute:
    text: Expression
    into: list[str]
    using: list[Item]


@dataclass(slots=True)
class CallProcedure:
    name: str
    arguments: list[Expression]


@dataclass(slots=True)
class Export:
    query: Query


@dataclass(slots=True)
class Evaluate:
    """A statement that reads and writes nowhere: ASSERT, or the training of a model."""

    expression: Expression


Command: TypeAlias = (
    Query
    | Create
    | Change
    | Alter
    | Empty
    | Declare
    | Assign
    | Function
    | Execute
    | CallProcedure
    | Export
    | Evaluate
)
