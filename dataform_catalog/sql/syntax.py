"""Expressions and queries, reduced to what lineage depends on. `at` is a token's index, for messages."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TypeAlias


@dataclass(slots=True)
class Path:
    parts: list[str]
    at: int


@dataclass(slots=True)
class Constant:
    text: str | None = None
    """None for NULL, and for a value that the SQL does not spell out."""
    kind: str = "OTHER"
    """STRING, NUMBER, NULL, OTHER, or the type that precedes a literal."""


@dataclass(slots=True)
class Parameter:
    name: str
    """`@name`, `@@name`, or a question mark's position from 0."""


@dataclass(slots=True)
class Operation:
    """Any mix of operators that gives a scalar."""

    operands: list[Expression]


@dataclass(slots=True)
class Window:
    base: str | None
    keys: list[Expression]


@dataclass(slots=True)
class Call:
    name: str
    """In upper case, without `SAFE.`."""
    arguments: list[Expression]
    order: tuple[Expression, ...] = ()
    keys: tuple[Expression, ...] = ()
    """Those of HAVING MIN, HAVING MAX and an aggregate's own GROUP BY."""
    filters: tuple[Expression, ...] = ()
    window: Window | None = None


@dataclass(slots=True)
class Lambda:
    parameters: list[str]
    body: Expression


@dataclass(slots=True)
class Let:
    """`WITH(name AS value, ..., body)`."""

    bindings: list[tuple[str, Expression]]
    body: Expression


@dataclass(slots=True)
class Field:
    base: Expression
    name: str
    at: int


@dataclass(slots=True)
class Subscript:
    base: Expression
    index: Expression


@dataclass(slots=True)
class ArrayOf:
    elements: list[Expression]


@dataclass(slots=True)
class StructOf:
    fields: list[Item]


@dataclass(slots=True)
class Cast:
    operand: Expression
    type: str
    format: list[Expression]


@dataclass(slots=True)
class Case:
    conditions: list[Expression]
    results: list[Expression]


@dataclass(slots=True)
class Subquery:
    query: Query
    kind: str
    """ARRAY, EXISTS or SCALAR; the right side of IN counts as SCALAR."""


Expression: TypeAlias = (
    Path
    | Constant
    | Parameter
    | Operation
    | Call
    | Lambda
    | Let
    | Field
    | Subscript
    | ArrayOf
    | StructOf
    | Cast
    | Case
    | Subquery
)


@dataclass(slots=True)
class Item:
    expression: Expression
    name: str | None


def implicit_name(expression: Expression) -> str | None:
    if isinstance(expression, Path):
        return expression.parts[-1]
    return expression.name if isinstance(expression, Field) else None


@dataclass(slots=True)
class Star:
    base: Expression | None
    at: int
    dropped: list[str] = field(default_factory=list)
    replaced: list[Item] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)


@dataclass(slots=True)
class Unnest:
    array: Expression


@dataclass(slots=True)
class Argument:
    name: str | None
    value: Expression | None = None
    table: Path | Query | None = None


@dataclass(slots=True)
class TableCall:
    name: str
    arguments: list[Argument]
    at: int


@dataclass(slots=True)
class Pivot:
    aggregates: list[Item]
    key: Expression
    values: list[Item]


@dataclass(slots=True)
class Unpivot:
    value_names: list[str]
    label_name: str
    groups: list[list[Expression]]


@dataclass(slots=True)
class MatchRecognize:
    partition: list[Item]
    measures: list[Item]
    symbols: list[str]
    conditions: list[Expression]


Reshape: TypeAlias = Pivot | Unpivot | MatchRecognize


@dataclass(slots=True)
class Join:
    """One item of a FROM clause, with the way it joins those before it."""

    source: Path | Unnest | TableCall | Query | list[Join]
    at: int
    alias: str | None = None
    offset: str | None = None
    moment: Expression | None = None
    """After FOR SYSTEM_TIME AS OF."""
    reshapes: tuple[tuple[Reshape, str | None], ...] = ()
    lateral: bool = False
    side: str | None = None
    using: list[str] | None = None
    conditions: tuple[Expression, ...] = ()


@dataclass(slots=True)
class Select:
    items: list[Item | Star]
    distinct: bool = False
    packing: str | None = None
    """STRUCT or VALUE, after SELECT AS."""
    source: list[Join] | None = None
    where: Expression | None = None
    later: list[Expression] = field(default_factory=list)
    """GROUP BY, HAVING, QUALIFY and ORDER BY, which see the select list's aliases."""
    windows: dict[str, Window] | None = None


@dataclass(slots=True)
class SetStep:
    operator: str
    distinct: bool
    by_name: str | None
    """STRICT, INNER, LEFT or FULL; None matches columns by position."""
    columns: list[str] | None
    queries: list[Query]


@dataclass(slots=True)
class With:
    recursive: bool
    tables: list[tuple[str, Query]]


@dataclass(slots=True)
class Extend:
    select: Select


@dataclass(slots=True)
class Filter:
    """Any step that only drops or orders rows."""

    expressions: list[Expression]
    distinct: bool = False


@dataclass(slots=True)
class Alias:
    name: str


Step: TypeAlias = Select | Extend | Filter | Alias | Star | Join | SetStep | With | TableCall | Reshape


@dataclass(slots=True)
class Query:
    """A start and its steps. Set operations and pipe operators are both steps."""

    ctes: With | None
    start: Select | Query | list[Join]
    steps: list[Step]
