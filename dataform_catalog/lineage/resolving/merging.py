"""One value from several: CASE and COALESCE, set operations, and what a loop or recursion feeds back."""

from collections.abc import Sequence

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.resolving.values import (
    AMBIGUOUS,
    HIDDEN,
    IDENTITY,
    NULL,
    TRANSFORMATION,
    Array,
    Hole,
    Rest,
    Row,
    Value,
    element_type,
    struct_fields,
)
from dataform_catalog.names import fold
from dataform_catalog.sql.types import PLAIN, Type

_MAX_PARTS = 1000
"""Structs that hold each other twice grow exponentially. Past this many parts, the rest are taken whole."""
_MAX_NESTING = 30
"""BigQuery nests 15 structs, each of which may be in an array."""
_SHAPES = frozenset({Row, Array})


def mismatch() -> Hole:
    message = (
        "Two lists of columns that are matched by position differ in length. "
        "Check the SQL against the current schemas of its tables."
    )
    return Hole(Code.UNRESOLVED_COLUMN, message)


def either(options: Sequence[Value], keys: Sequence[Value] = (), kind: int = IDENTITY) -> Value:
    """A value that is one of the options, field by field. The keys decide which, so they feed every part."""
    return _Merger(keys, kind).values(options)


def by_position(rows: Sequence[Row]) -> Row:
    return _Merger((), IDENTITY).rows(rows)


class _Merger:
    __slots__ = ("depth", "keys", "kind", "merged")

    def __init__(self, keys: Sequence[Value], kind: int) -> None:
        self.keys, self.kind, self.depth = keys, kind, 0
        self.merged: dict[tuple[Value, ...], Value] = {}

    def values(self, options: Sequence[Value]) -> Value:
        live = [option for option in dict.fromkeys(options) if option is not NULL]
        if not self.keys and (not live or (len(live) == 1 and not self.kind)):
            return live[0] if live else NULL
        if _SHAPES.isdisjoint(map(type, live)) or len(self.merged) > _MAX_PARTS or self.depth > _MAX_NESTING:
            return Value([*live, *self.keys], self.kind, _common_type(live))
        if (key := tuple(live)) not in self.merged:
            self.depth += 1
            self.merged[key] = self._shaped(live)
            self.depth -= 1
        return self.merged[key]

    def _shaped(self, options: list[Value]) -> Value:
        inputs = [*options, *self.keys]
        if Row not in map(type, options):
            item = self.values([option.element() for option in options])
            return Array(item, inputs, max(self.kind, TRANSFORMATION))
        rows = [option.row() for option in options]
        others = [option for option, row in zip(options, rows, strict=True) if not row]
        return self.rows([row for row in rows if row], others).fed_by(inputs, self.kind)

    def rows(self, rows: Sequence[Row], others: Sequence[Value] = ()) -> Row:
        first = rows[0]
        columns = zip(first.values, *(aligned(first, row) for row in rows[1:]), strict=True)
        rests: dict[Value, Value] = {}
        values = []
        for column in columns:
            head = column[0]
            if type(head) is not Rest:
                values.append(self.values((*column, *others)))
                continue
            if head not in rests:
                wholes = list(dict.fromkeys(part.whole if type(part) is Rest else part for part in column))
                same = len(wholes) == 1 and not self.keys and not self.kind
                rests[head] = head if same else Rest(Blend(wholes, self.keys, self.kind), head.excluded)
            values.append(rests[head])
        return Row.of(first.names, values, rows)


def _common_type(options: Sequence[Value]) -> Type | None:
    types = {option.type for option in options}
    if len(types) == 1:
        return options[0].type
    if options and "STRUCT" in str(options[0].type):
        return options[0].type
    return None if any(type_ is None or "STRUCT" in str(type_) for type_ in types) else PLAIN


class Blend(Value):
    """Several structs with unknown fields, whose fields correspond by name."""

    __slots__ = ("keys", "options", "origin", "picked")

    def __init__(self, options: list[Value], keys: Sequence[Value] = (), kind: int = IDENTITY) -> None:
        super().__init__([*options, *keys], kind, None)
        self.options, self.keys = options, keys
        self.origin = _origin(options[0])
        """The struct that names its fields."""
        self.picked: dict[str, Value] = {}

    def field(self, name: str) -> Value:
        """Without recursion: a chain of CTEs makes a chain of blends, and a loop makes a cycle."""
        key, pending = fold(name), []

        def pick(value: Value) -> Value:
            if not isinstance(value, Blend):
                return value.field(name)
            if key not in value.picked:
                value.picked[key] = Value((), value.kind, None)
                pending.append(value)
            return value.picked[key]

        result = pick(self)
        for blend in pending:
            blend.picked[key].inputs = [*map(pick, blend.options), *blend.keys]
        return result

    def add(self, option: Value) -> None:
        self.options.append(option)
        self.inputs = [*self.inputs, option]
        for key, value in list(self.picked.items()):
            value.inputs = [*value.inputs, option.field(key)]


def aligned(template: Row, row: Row) -> Sequence[Value]:
    """For each column of the template, the row's column in the same position."""
    size = len(template.values)
    if not template.rests and not row.rests:
        return row.values if len(row.values) == size else [mismatch()] * size
    if _layout(template) == _layout(row):
        return row.values
    head, tail = map(min, template.ends(), row.ends())
    tail = min(tail, size - head)
    unknown = Value([*template.rests, *row.rests], HIDDEN, None)
    return [*row.values[:head], *[unknown] * (size - head - tail), *row.values[len(row.values) - tail :]]


def _layout(row: Row) -> tuple[object, ...]:
    head, tail = row.ends()
    middle = slice(head, len(row.values) - tail)
    parts = [
        (_origin(value.whole), value.excluded) if type(value) is Rest else fold(name or "")
        for name, value in zip(row.names[middle], row.values[middle], strict=True)
    ]
    return head, tail, parts


def _origin(whole: Value) -> Value:
    return whole.origin if isinstance(whole, Blend) else whole


def by_name(rows: Sequence[Row], mode: str, columns: list[str] | None = None) -> Row:
    """`mode` is STRICT, INNER, LEFT or FULL, as in a set operation BY NAME."""
    names: dict[str, str] = {}
    for name in columns or (name for row in rows for name in row.names if name):
        names.setdefault(fold(name), name)
    suppliers: dict[str, list[Row]] = {key: [] for key in names}
    for row in rows:
        for key in names if row.rests else row.index.keys() & names.keys():
            suppliers[key].append(row)
    deciding = {"INNER": rows, "LEFT": rows[:1]}.get(mode, ())
    kept = [
        name
        for key, name in names.items()
        if all(key in row.index or row.candidates(key) for row in deciding)
    ]
    values = [either([_named(row, name, mode == "STRICT") for row in suppliers[fold(name)]]) for name in kept]
    rests = [rest for row in rows for rest in row.rests]
    if columns or not rests:
        return Row.of(list(kept), values, rows)
    certain = mode == "STRICT" and all(len(row.rests) == 1 for row in rows)
    rest = Rest(Blend([rest.whole for rest in rests]) if certain else Value(rests, HIDDEN, None))
    return Row.of([None, *kept, None], [rest, *values, rest], rows)


def _named(row: Row, name: str, certain: bool) -> Value:
    if found := row.index.get(fold(name)):
        return mismatch() if found is AMBIGUOUS else found
    candidates = row.candidates(fold(name))
    if certain and len(candidates) == 1:
        return candidates[0].field(name)
    return Value(candidates, HIDDEN, None) if candidates else NULL


def retyped(value: Value, type_: Type | None, kind: int = IDENTITY) -> Value:
    """A value cast or coerced to a type, which names its fields by position."""
    if type_ is None:
        return value
    fields = struct_fields(type_)
    if isinstance(value, Row) and fields and not value.rests and len(fields) == len(value.values):
        values = [retyped(part, t, kind) for part, (_, t) in zip(value.values, fields, strict=True)]
        value = Row([name for name, _ in fields], values).fed_by((value,), kind)
    elif isinstance(value, Array):
        value = Array(retyped(value.item, element_type(type_), kind), (value,))
    else:
        return Value((value,), kind, type_)
    value.type = type_
    return value


def has_parts(value: Value) -> bool:
    return isinstance(value, Row | Array) or "STRUCT<" in str(value.type)


def cell(value: Value, made: list[Value] | None = None) -> Value:
    """A stand-in of the same shape. Whatever `feed` adds to it later also reaches those who read it now."""
    made = [] if made is None else made
    if type(value) is Rest:
        return Rest(Blend([value.whole]), value.excluded)
    if not has_parts(value) or len(made) > _MAX_PARTS:
        return Value((value,), IDENTITY, None if value is NULL else value.type)
    made.append(value)
    if row := value.row():
        rests: dict[Value, Value] = {rest: cell(rest) for rest in row.rests}
        parts = [rests.get(part) or cell(part, made) for part in row.values]
        shaped: Value = Row.of(row.names, parts, (row,)).fed_by((value,), IDENTITY)
    else:
        shaped = Array(cell(value.element(), made), (value,))
    shaped.type = value.type
    return shaped


def feed(target: Value, value: Value) -> None:
    if target is value:
        return
    if isinstance(target, Rest) and isinstance(target.whole, Blend):
        whole = value.whole if type(value) is Rest else value
        if whole is not target.whole:
            target.whole.add(whole)
        return
    target.inputs = [*target.inputs, value]
    if isinstance(target, Array):
        feed(target.item, value.element())
    elif isinstance(target, Row) and (row := value.row()):
        for part, source in zip(target.values, aligned(target, row), strict=True):
            feed(part, source)
