"""Expressions and queries. Two trees are equal when they differ only in layout, comments and keyword case."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from dataform_catalog.diagnostics import Span
from dataform_catalog.sql.types import Type


@dataclass(slots=True)
class Node:
    span: Span = field(kw_only=True, compare=False, repr=False)
    """Where it is written. Brackets around an expression or a query are not part of it."""


@dataclass(slots=True)
class Path(Node):
    parts: list[str]

    @property
    def table_name(self) -> str:
        """Without its project and dataset, which one quoted part can hold too."""
        return self.parts[-1].rpartition(".")[2]


@dataclass(slots=True)
class Constant(Node):
    text: str | None
    """None for NULL and DEFAULT."""
    kind: str
    """STRING, BYTES, NUMBER, BOOL, NULL, or the type that precedes a literal, such as DATE."""


@dataclass(slots=True)
class Parameter(Node):
    name: str
    """`@name`, `@@name`, or `?1` for the first question mark."""


@dataclass(slots=True)
class Operation(Node):
    """Operators that give a scalar, such as `NOT`, `IS NULL`, `NOT BETWEEN`, `IN UNNEST`, `INTERVAL DAY`.

    A chain of equal precedence is one node, so that a long sum is no deep tree: `a + b - c` has two
    operators and three operands, and applies them from the left.
    """

    operators: list[str]
    operands: list[Expression]


@dataclass(slots=True)
class Window(Node):
    base: str | None
    keys: list[Expression]
    """Those of PARTITION BY, then those of ORDER BY."""
    modifiers: tuple[str, ...] = ()
    """The direction of each ORDER BY key, then the words of the frame."""


@dataclass(slots=True)
class Call(Node):
    """A function. `a || b` is the function `||`, and `(a).F(b)` is `F(a, b)`."""

    name: str
    """In upper case, without `SAFE.`."""
    arguments: list[Expression]
    spelled: str = field(default="", compare=False)
    """The name in the author's case, which a stored function's name depends on."""
    argument_names: dict[int, str] | None = None
    """In lower case, by position."""
    order: tuple[Expression, ...] = ()
    keys: tuple[Expression, ...] = ()
    """Those of HAVING MIN, HAVING MAX and an aggregate's own GROUP BY."""
    filters: tuple[Expression, ...] = ()
    """An aggregate's own WHERE, HAVING and LIMIT."""
    window: Window | None = None
    modifiers: tuple[str, ...] = ()
    """Such as SAFE, DISTINCT, `*`, IGNORE NULLS, a sort direction, or a date part."""


@dataclass(slots=True)
class Lambda(Node):
    parameters: list[str]
    body: Expression


@dataclass(slots=True)
class Let(Node):
    """`WITH(name AS value, ..., body)`."""

    bindings: list[tuple[str, Expression]]
    body: Expression


@dataclass(slots=True)
class Field(Node):
    base: Expression
    name: str


@dataclass(slots=True)
class Subscript(Node):
    base: Expression
    index: Expression


@dataclass(slots=True)
class ArrayOf(Node):
    elements: list[Expression]


@dataclass(slots=True)
class StructOf(Node):
    fields: list[Item]


@dataclass(slots=True)
class Cast(Node):
    """CAST, SAFE_CAST, or the type of a constructor such as `STRUCT<a INT64>(1)`."""

    operand: Expression
    type: Type
    format: list[Expression]
    safe: bool = False


@dataclass(slots=True)
class Case(Node):
    conditions: list[Expression]
    """With `has_subject`, the first is what the others are compared with."""
    results: list[Expression]
    has_subject: bool = False


@dataclass(slots=True)
class Subquery(Node):
    query: Query
    kind: str
    """ARRAY, EXISTS, SCALAR, or IN for the right side of IN and of LIKE ANY."""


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
class Item(Node):
    expression: Expression
    name: str | None
    """Its alias, or else the last name of a path."""


def implicit_name(expression: Expression) -> str | None:
    if isinstance(expression, Path):
        return expression.parts[-1]
    return expression.name if isinstance(expression, Field) else None


@dataclass(slots=True)
class Star(Node):
    """Also the pipe operators SET, DROP and RENAME."""

    base: Expression | None
    dropped: list[str] = field(default_factory=list)
    replaced: list[Item] = field(default_factory=list)
    renamed: list[tuple[str, str]] = field(default_factory=list)


@dataclass(slots=True)
class Unnest(Node):
    array: Expression


@dataclass(slots=True)
class Argument(Node):
    """Of a table function. A connection has nothing but its name."""

    name: str | None
    value: Expression | None = None
    table: Path | Query | None = None
    """A subquery is here even where the function takes it as a scalar."""
    model: Path | None = None
    """A model, or the property graph of GRAPH_TABLE."""
    columns: list[str] | None = None
    """Those of DESCRIPTOR."""


@dataclass(slots=True)
class TableCall(Node):
    name: str
    arguments: list[Argument]


@dataclass(slots=True)
class Pivot(Node):
    aggregates: list[Item]
    key: Expression
    values: list[Item]


@dataclass(slots=True)
class Unpivot(Node):
    value_names: list[str]
    label_name: str
    groups: list[list[Expression]]
    labels: list[Expression | None]
    keeps_nulls: bool


@dataclass(slots=True)
class MatchRecognize(Node):
    partition: list[Item]
    measures: list[Item]
    symbols: list[str]
    conditions: list[Expression]
    """The keys of ORDER BY, then what DEFINE says of each symbol."""
    modifiers: tuple[str, ...]
    """The direction of each key, then the words of the pattern."""


Reshape: TypeAlias = Pivot | Unpivot | MatchRecognize


@dataclass(slots=True)
class Join(Node):
    """One item of a FROM clause, with the way it joins those before it."""

    source: Path | Unnest | TableCall | Query | list[Join]
    alias: str | None = None
    offset: str | None = None
    moment: Expression | None = None
    """After FOR SYSTEM_TIME AS OF."""
    sample: Expression | None = None
    """The size of a TABLESAMPLE."""
    reshapes: tuple[tuple[Reshape, str | None], ...] = ()
    lateral: bool = False
    side: str | None = None
    """LEFT, RIGHT or FULL."""
    using: list[str] | None = None
    conditions: tuple[Expression, ...] = ()


@dataclass(slots=True)
class Grouping(Node):
    items: list[Item]
    """As written: an ordinal is a Constant; ROLLUP, CUBE and GROUPING SETS are Calls."""
    keys: list[Item]
    """All that it groups by, those inside ROLLUP, CUBE and GROUPING SETS included."""
    all: bool = False


@dataclass(slots=True)
class Order(Node):
    keys: list[Expression]
    directions: tuple[str, ...]
    """Such as ASC or DESC NULLS FIRST."""


@dataclass(slots=True)
class Limit(Node):
    count: Expression | None
    offset: Expression | None


@dataclass(slots=True)
class Select(Node):
    items: list[Item | Star]
    distinct: bool = False
    packing: str | None = None
    """STRUCT or VALUE, after SELECT AS."""
    source: list[Join] | None = None
    where: Expression | None = None
    group: Grouping | None = None
    having: Expression | None = None
    qualify: Expression | None = None
    windows: dict[str, Window] | None = None
    """By name in lower case."""
    order: Order | None = None
    limit: Limit | None = None

    @property
    def later(self) -> list[Expression]:
        """GROUP BY, HAVING, QUALIFY and ORDER BY, which see the select list's aliases."""
        keys = [item.expression for item in self.group.keys] if self.group else []
        keys += [condition for condition in (self.having, self.qualify) if condition]
        return keys + self.order.keys if self.order else keys


@dataclass(slots=True)
class SetOperation(Node):
    """Its span is the operator's first mention."""

    operator: str
    distinct: bool
    by_name: str | None
    """STRICT, INNER, LEFT or FULL; None matches columns by position."""
    columns: list[str] | None
    queries: list[Query]


@dataclass(slots=True)
class With(Node):
    recursive: bool
    tables: list[tuple[str, Query]]


@dataclass(slots=True)
class Extend(Node):
    select: Select


@dataclass(slots=True)
class Aggregate(Node):
    select: Select
    """The row that it gives: the grouping keys, then the aggregates."""
    group: Grouping | None


@dataclass(slots=True)
class Filter(Node):
    """A pipe operator that only drops rows or checks them."""

    kind: str
    """WHERE, ASSERT, DISTINCT or TABLESAMPLE."""
    expressions: list[Expression]


@dataclass(slots=True)
class Alias(Node):
    name: str


QueryOperator: TypeAlias = (
    Select
    | Extend
    | Aggregate
    | Filter
    | Order
    | Limit
    | Alias
    | Star
    | Join
    | SetOperation
    | With
    | TableCall
    | Reshape
)


@dataclass(slots=True)
class Query(Node):
    ctes: With | None
    start: Select | Query | list[Join]
    operators: list[QueryOperator]
    """Set operations, pipe operators, and an ORDER BY or LIMIT that belongs to no single SELECT."""


def walk(tree: object) -> Iterator[Node]:
    """Every node of a tree or of a list of trees, each before its parts."""
    pending = _nodes([tree])[::-1]
    while pending:
        yield (node := pending.pop())
        pending += reversed(children(node))


def children(node: Node) -> list[Node]:
    names: tuple[str, ...] = node.__match_args__
    return _nodes([getattr(node, name) for name in names])


def _nodes(parts: Iterable[object]) -> list[Node]:
    nodes: list[Node] = []
    for part in parts:
        if isinstance(part, Node):
            nodes.append(part)
        elif type(part) is list or type(part) is tuple:
            nodes += _nodes(part)
        elif type(part) is dict:
            nodes += _nodes(part.values())
    return nodes
