"""One value from several: CASE and COALESCE, set operations, and what a loop or recursion feeds back."""

from collections.abc import Sequence
from functools import reduce

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.resolving.labels import Labelled
from dataform_catalog.lineage.resolving.values import (
    AMBIGUOUS,
    HIDDEN,
    IDENTITY,
    NULL,
    Array,
    Choice,
    Hole,
    Namesakes,
    Rest,
    Row,
    Value,
)
from dataform_catalog.lineage.shapes import common, is_flat, is_void
from dataform_catalog.names import fold
from dataform_catalog.sql.types import NULL_TYPE, Type

_MISMATCH = Hole(
    Diagnostic(
        Code.UNRESOLVED_COLUMN,
        "Two lists of columns that are matched by position differ in length.",
        "Check the SQL against the current schemas of its tables.",
    )
)


def either(options: Sequence[Value], keys: Sequence[Value] = (), kind: int = IDENTITY) -> Value:
    """A value that is one of the options, field by field. The keys decide which, so they feed every part."""
    live = [option for option in dict.fromkeys(options) if option is not NULL]
    if not keys and (not live or (len(live) == 1 and not kind)):
        return live[0] if live else NULL
    type_ = reduce(common, [option.type for option in live]) if live else NULL_TYPE
    if is_flat(type_):
        return Value([*live, *keys], kind, type_)
    return Choice(live, keys, kind, type_, next(option for option in live if not is_void(option.type)))


def by_position(rows: Sequence[Row]) -> Row:
    first = rows[0]
    rests: dict[Value, Value] = {}
    values = []
    for column in zip(first.values, *(aligned(first, row) for row in rows[1:]), strict=True):
        head = column[0]
        if type(head) is not Rest:
            values.append(either(column))
            continue
        if head not in rests:
            wholes = list(dict.fromkeys(part.whole if type(part) is Rest else part for part in column))
            rests[head] = head if len(wholes) == 1 else Rest(Namesakes(wholes), head.excluded)
        values.append(rests[head])
    return Row.of(first.names, values, rows)


def aligned(template: Row, row: Row) -> Sequence[Value]:
    """For each column of the template, the row's column in the same position."""
    size = len(template.values)
    if not template.rests and not row.rests:
        return row.values if len(row.values) == size else [_MISMATCH] * size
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
        (value.whole.origin, value.excluded) if type(value) is Rest else fold(name or "")
        for name, value in zip(row.names[middle], row.values[middle], strict=True)
    ]
    return head, tail, parts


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
    rest = Rest(Namesakes([rest.whole for rest in rests]) if certain else Value(rests, HIDDEN, None))
    return Row.of([None, *kept, None], [rest, *values, rest], rows)


def _named(row: Row, name: str, certain: bool) -> Value:
    if found := row.index.get(fold(name)):
        return _MISMATCH if found is AMBIGUOUS else found
    candidates = row.candidates(fold(name))
    if certain and len(candidates) == 1:
        return candidates[0].field(name)
    return Value(candidates, HIDDEN, None) if candidates else NULL


def retyped(value: Value, type_: Type | None, kind: int = IDENTITY) -> Value:
    """A value cast or coerced to a type, which names its fields by position."""
    if type_ is None:
        return value
    if type_.is_flat:
        return Value((value,), kind, type_)
    if isinstance(value, Labelled):
        return Labelled(retyped(value.bare, type_, kind), value.label)
    fields = type_.fields
    if isinstance(value, Row) and fields and not value.rests and len(fields) == len(value.values):
        parts = [retyped(part, field.type, kind) for part, field in zip(value.values, fields, strict=True)]
        return Row([field.name for field in fields], parts)
    if isinstance(value, Array) and type_.element:
        return Array(retyped(value.element(), type_.element, kind), type_)
    return Choice([value], (), kind, type_, None)


def cell(value: Value) -> Value:
    """A stand-in of the same shape. Whatever `feed` adds to it later also reaches those who read it now."""
    if not isinstance(value, Row):
        return _cell(value)
    rests: dict[Value, Value] = {rest: Rest(Namesakes([rest.whole]), rest.excluded) for rest in value.rests}
    return Row.of(value.names, [rests.get(part) or _cell(part) for part in value.values], (value,))


def _cell(value: Value) -> Value:
    if is_void(value.type):
        return Choice([value], (), IDENTITY, None, None)
    return Choice([value], (), IDENTITY, value.type, value)


def feed(target: Value, value: Value) -> None:
    if not isinstance(target, Row):
        _feed(target, value)
    elif row := value.row():
        for part, source in zip(target.values, aligned(target, row), strict=True):
            _feed(part, source)


def _feed(target: Value, value: Value) -> None:
    if type(target) is Rest:
        target, value = target.whole, value.whole if type(value) is Rest else value
    if isinstance(target, Choice) and value is not target:
        target.options.append(value)
        target.inputs = target.options
