"""Statements, and the blocks that hold them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from dataform_catalog.names import fold
from dataform_catalog.sql.syntax import Constant, Expression, Item, Join, Node, Operation, Path, Query
from dataform_catalog.sql.tokens import SqlError
from dataform_catalog.sql.types import Column, Type

Options: TypeAlias = dict[str, Expression]
"""By name in lower case."""


@dataclass(slots=True)
class Key(Node):
    """A primary key, or a foreign key with what it references."""

    columns: list[str]
    references: Path | None = None
    referenced_columns: list[str] = field(default_factory=list)


@dataclass(slots=True)
class Create(Node):
    """A table or view of any kind, or the table that LOAD DATA fills."""

    table: Path
    temporary: bool
    if_missing: bool = False
    columns: list[Column] = field(default_factory=list)
    defaults: list[Item] = field(default_factory=list)
    """What DEFAULT or GENERATED gives a column."""
    path_columns: list[Column] | None = None
    """WITH PARTITION COLUMNS, which follow the others. Empty when the files' paths decide them."""
    keys: list[Key] = field(default_factory=list)
    partition: list[Expression] = field(default_factory=list)
    cluster: list[Expression] = field(default_factory=list)
    options: Options = field(default_factory=dict)
    like: Path | None = None
    query: Query | None = None
    """CLONE, COPY and REPLICA OF are a query too."""


@dataclass(slots=True)
class Insert(Node):
    columns: list[str] | None
    rows: Query | list[list[Expression]] | None
    """None for MERGE's INSERT ROW."""


@dataclass(slots=True)
class Clause(Node):
    """What a DML statement, or one WHEN of a MERGE, does. With neither sets nor an insert, it deletes."""

    sees: str = "BOTH"
    """TARGET, SOURCE or BOTH."""
    condition: Expression | None = None
    sets: list[tuple[Expression, Expression]] = field(default_factory=list)
    insert: Insert | None = None


@dataclass(slots=True)
class Change(Node):
    """INSERT, UPDATE, DELETE or MERGE. The first clause of a MERGE holds only its ON."""

    table: Path
    alias: str | None
    source: list[Join]
    clauses: list[Clause]

    @property
    def meets_every_row(self) -> bool:
        """BigQuery demands a WHERE of UPDATE and DELETE, so people write `WHERE TRUE` or `WHERE 1 = 1`."""
        match self.source, self.clauses:
            case [], [Clause(condition=Constant("true", "BOOL"))]:
                return True
            case [], [Clause(condition=Operation(["="], [Constant(kind="NUMBER") as one, other]))]:
                return one == other
        return False

    @property
    def deletes_all(self) -> bool:
        return self.meets_every_row and not self.clauses[0].sets


@dataclass(slots=True)
class Alter(Node):
    table: Path
    added: list[Column] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)
    retyped: list[Column] = field(default_factory=list)
    new_name: str | None = None
    required: list[tuple[Path, str]] = field(default_factory=list)
    """The columns without which it fails, each with its table."""

    @property
    def changes_columns(self) -> bool:
        return bool(self.added or self.dropped or self.renamed or self.retyped)

    def folded(self) -> tuple[frozenset[str], dict[str, str]]:
        """The columns that it drops, and the new name of each that it renames. Old names are folded."""
        return frozenset(map(fold, self.dropped)), {fold(old): new for old, new in self.renamed}


@dataclass(slots=True)
class Empty(Node):
    """TRUNCATE, or with `drop`, DROP TABLE."""

    table: Path
    drop: bool


@dataclass(slots=True)
class Declare(Node):
    names: list[str]
    type: Type | None
    value: Expression | None


@dataclass(slots=True)
class Assign(Node):
    names: list[str]
    value: Expression


@dataclass(slots=True)
class RoutineParameter(Node):
    name: str
    type: Type | None
    """None for ANY TYPE and ANY TABLE. A table's columns are the fields of a struct."""
    mode: str = "IN"
    """IN, OUT, INOUT or TABLE."""
    default: Expression | None = None


@dataclass(slots=True)
class CreateRoutine(Node):
    kind: str
    """PROCEDURE, FUNCTION, AGGREGATE FUNCTION or TABLE FUNCTION."""
    name: Path
    temporary: bool
    parameters: list[RoutineParameter] = field(default_factory=list)
    returns: Type | None = None
    options: Options = field(default_factory=dict)
    body: Expression | Query | Block | None = None
    """None when it is not SQL."""


@dataclass(slots=True)
class CreateModel(Node):
    name: Path
    options: Options = field(default_factory=dict)
    queries: list[Query] = field(default_factory=list)
    """What trains it."""


@dataclass(slots=True)
class CreateGraph(Node):
    name: Path
    queries: list[Query] = field(default_factory=list)
    """For each node table and edge table, a query of the keys and properties that the graph takes."""


@dataclass(slots=True)
class Execute(Node):
    text: Expression
    into: list[str]
    using: list[Item]


@dataclass(slots=True)
class CallProcedure(Node):
    name: Path
    arguments: list[Expression]
    argument_names: dict[int, str] | None = None


@dataclass(slots=True)
class Export(Node):
    query: Query


@dataclass(slots=True)
class Evaluate(Node):
    """What reads and writes nowhere: ASSERT, RAISE, a block's condition, an index or a row access policy."""

    expression: Expression


@dataclass(slots=True)
class ForEach(Node):
    """The head of a FOR loop."""

    name: str
    query: Query


@dataclass(slots=True)
class Return(Node):
    """Ends the script, or the procedure that it is in."""


@dataclass(slots=True)
class Leave(Node):
    """BREAK, LEAVE, CONTINUE or ITERATE."""

    label: str | None


@dataclass(slots=True)
class Block(Node):
    kind: str
    """BEGIN, IF, CASE, LOOP, WHILE, REPEAT or FOR."""
    heads: list[Statement] = field(default_factory=list)
    """Its conditions, or what FOR runs through."""
    bodies: list[list[Statement]] = field(default_factory=list)
    """One for each branch. A second body of BEGIN is its exception handler."""
    has_else: bool = False
    label: str | None = None
    """In upper case."""


@dataclass(slots=True)
class Other(Node):
    """A statement that has no bearing on lineage, such as GRANT or COMMIT."""


Filled: TypeAlias = Create | CreateRoutine | CreateModel | CreateGraph | Path | list[str] | None
"""What a statement creates, or the table or the variables that it changes."""


@dataclass(slots=True)
class Unreadable(Node):
    error: SqlError
    fills: Filled = None
    """If it was read that far."""
    is_query: bool = False


Statement: TypeAlias = (
    Query
    | Create
    | Change
    | Alter
    | Empty
    | Declare
    | Assign
    | CreateRoutine
    | CreateModel
    | CreateGraph
    | Execute
    | CallProcedure
    | Export
    | Evaluate
    | ForEach
    | Return
    | Leave
    | Block
    | Other
    | Unreadable
)


def filled_by(statement: Statement) -> Filled:
    match statement:
        case Create() | CreateRoutine() | CreateModel() | CreateGraph():
            return statement
        case Change(table=table):
            return table
        case Declare(names=names) | Assign(names=names) | Execute(into=names):
            return names
        case ForEach(name=name):
            return [name]
        case Unreadable(fills=fills):
            return fills
    return None


def simple_statements(statements: Iterable[Statement]) -> Iterator[Statement]:
    """In order, with each block replaced by what it holds. A routine's body is not entered."""
    for statement in statements:
        if isinstance(statement, Block):
            for body in statement.bodies:
                yield from simple_statements(body)
        else:
            yield statement
