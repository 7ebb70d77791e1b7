"""Makes formulas of labelled values.

A digest covers the syntax tree, with each name replaced by the digest of what it means. So it holds no alias,
and a change to a CTE's column changes the digest of every column that rests on it.
"""

import dataclasses
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.formula import MAX_LENGTH, Formula
from dataform_catalog.lineage.resolving.labels import Again, FieldOf, Label, Labelled, ShownAs
from dataform_catalog.lineage.resolving.values import (
    CONSTANT,
    NULL,
    Hole,
    OpenTable,
    Pick,
    Rest,
    Row,
    Scan,
    Source,
    Value,
)
from dataform_catalog.lineage.shapes import field_type
from dataform_catalog.names import FieldName, digest, fold
from dataform_catalog.sql import syntax as s

_NOTHING = Formula(digest(""))
_FEW_FIELDS = 5
_LONG = 80
"""A struct with a longer text is not repeated for each field of its star."""
_ALIASES = {
    s.Item: {"name"},
    s.Join: {"alias", "offset"},
    s.Alias: {"name"},
    s.Lambda: {"parameters"},
    s.Window: {"base"},
    s.Select: {"windows"},
    s.Query: {"ctes"},
    s.With: {"recursive", "tables"},
    s.Let: {"bindings"},
}
"""What only gives a name. Whatever uses the name has the digest of its meaning."""


@dataclass(slots=True)
class _Draft:
    """A formula whose inputs are still values."""

    words: list[str | tuple[Value, Sequence[str]]] = field(default_factory=list)
    """A value comes with the fields that are picked from it."""
    rests_on: list[tuple[str | None, Value, Sequence[str]]] = field(default_factory=list)
    expression: str | None = None
    passes: str | None = None
    fields: dict[str, Value] = field(default_factory=dict)
    rows: Value | None = None
    """Of the subquery that gives the fields."""


class Formulas:
    def __init__(self, spliced: Set[str], literal_names: Set[str]) -> None:
        self._spliced = spliced
        self._literal_names = literal_names
        self._made: dict[Value, Formula] = {}
        self._carriers: dict[Value, Formula] = {}
        """Of the values that carry a whole row, as `ARRAY_AGG(t)[0]` does, without that row's columns."""

    def of(self, value: Value) -> Formula:
        """Without recursion, as a chain of CTEs can be long. What a loop feeds back is counted once."""
        drafts: dict[Value, _Draft] = {}
        pending = [(value, False)]
        while pending:
            one, is_ready = pending.pop()
            if is_ready:
                self._made[one] = self._formula(one, drafts.pop(one))
            elif one not in self._made and one not in drafts:
                draft = drafts[one] = _draft(one)
                pending.append((one, True))
                pending += [(word[0], False) for word in reversed(draft.words) if not isinstance(word, str)]
        return self._made[value]

    def _formula(self, value: Value, draft: _Draft) -> Formula:
        parts = [word if isinstance(word, str) else self._picked(*word) for word in draft.words]
        parts = [part for part in parts if isinstance(part, str) or part.digest != _NOTHING.digest]
        if len(parts) == 1 and isinstance(parts[0], Formula):
            total, fields = parts[0].digest, parts[0].fields
        else:
            total = digest("\0".join(part if isinstance(part, str) else part.digest for part in parts))
            fields = self._fields(draft)
        label = value.label if isinstance(value, Labelled) else None
        if isinstance(label, FieldOf) and (starred := self._starred(label)):
            return replace(starred, digest=total, fields=fields)
        is_spliced = any(span.sql in self._spliced for span in _spans(value))
        rests_on = self._rests_on(value, draft)
        formula = Formula(total, draft.expression, rests_on, draft.passes, fields, is_spliced)
        self._note_carrier(value, draft, formula)
        return formula

    def _note_carrier(self, value: Value, draft: _Draft, formula: Formula) -> None:
        row = value.origin
        if row is value or not isinstance(row, Row) or row not in self._made:
            return
        inners = [inner for _, inner, picked in draft.rests_on if not picked and inner.origin is row]
        if inners and all(inner is row or inner in self._carriers for inner in inners):
            shorter = {self._made[inner]: self._carriers.get(inner, _NOTHING) for inner in inners}
            rests_on = [(name, shorter.get(one, one)) for name, one in formula.rests_on]
            self._carriers[value] = replace(formula, rests_on=rests_on)

    def _for_field(self, struct: Value, name: str) -> Formula:
        """A struct's formula. If it carries a whole row, it rests on only that column of the row."""
        if carrier := self._carriers.get(struct):
            column = struct.origin.field(name)
            if isinstance(column, Source):
                return carrier
            if column in self._made:
                return replace(carrier, rests_on=[*carrier.rests_on, (name, self._made[column])])
        return self._made.get(struct, _NOTHING)

    def _starred(self, label: FieldOf) -> Formula | None:
        """Of a field that a star gives, which so has no text of its own."""
        struct = self._for_field(label.struct, label.name)
        own, length = _own_line(struct, label.name), len(struct.expression or "")
        if own and length > _LONG:
            return own
        if not 0 < length < MAX_LENGTH:
            return None
        text, passes = f"{struct.expression}.{label.name}", struct.passes and fold(label.name)
        rests_on = [(text, own), *struct.rests_on] if own else struct.rests_on
        return replace(struct, expression=text, rests_on=rests_on, passes=passes)

    def _fields(self, draft: _Draft) -> dict[str, Formula] | None:
        fields = {name: self._made.get(part, _NOTHING) for name, part in draft.fields.items()}
        if not draft.rows:
            return fields or None
        rows = self._made.get(draft.rows, _NOTHING).digest
        return {name: replace(one, digest=digest(one.digest + rows)) for name, one in fields.items()}

    def _rests_on(self, value: Value, draft: _Draft) -> list[tuple[str | None, Formula]]:
        found = []
        for name, inner, picked in draft.rests_on:
            formula = self._for_field(inner, picked[0]) if picked else self._made.get(inner, _NOTHING)
            if picked and (own := _own_line(formula, picked[0])):
                called = f"{name}.{picked[0]}" if name else None
                if not called or own.expression != called:
                    found.append((called, own))
            # No text of the author's shows the names of a whole row, and a literal may have made them.
            is_literal = formula.is_spliced or fold(name or "") in self._literal_names
            if not (is_literal and isinstance(value, Row)):
                found.append((name, formula))
        if not draft.rows:
            found += [below for part in draft.fields.values() for below in self._made[part].rests_on]
        return found

    def _picked(self, value: Value, names: Sequence[str]) -> Formula:
        formula = self._made.get(value, _NOTHING)
        type_ = value.type
        for name in names:
            is_json = type_ is not None and type_.name == "JSON"  # Its keys, unlike fields, keep their case.
            key, type_ = (name, type_) if is_json else (fold(name), field_type(type_, name))
            formula = (formula.fields or {}).get(key) or Formula(digest(f"{formula.digest}.{key}"))
        return formula


def _own_line(struct: Formula, name: str) -> Formula | None:
    """A struct of many fields can outgrow a formula, so the one that is picked is shown first."""
    fields = struct.fields or {}
    return fields.get(fold(name)) if len(fields) > _FEW_FIELDS else None


def _draft(value: Value) -> _Draft:
    if value is NULL:
        return _Draft(["NULL"], [], "NULL")
    match value:
        case Labelled(label=Label() as label):
            return _of_label(label)
        case Labelled(label=FieldOf(struct, name)) | Pick(inputs=[struct], name=name):
            return _Draft([(struct, [name])], [(None, struct, ())])
        case Labelled(label=Again(inner, times)):
            return _Draft([str(times), (inner, ())], [(None, inner, ())])
        case Labelled(label=ShownAs(values)):
            return _draft(Value(values))
        case Source(name=FieldName(table, path)):
            return _Draft([str(table), *map(fold, path)], [], ".".join(path), fold(path[-1]))
        case Scan(table=table):
            return _Draft(["FROM", str(table)], [], f"FROM {table}")
        case OpenTable(table=table):
            return _Draft(["*", str(table)])
        case Hole(gap=gap):
            return _Draft([] if gap.code is Code.UNRESOLVED_COLUMN else [gap.code])
        case Rest(whole=whole, excluded=excluded):
            return _Draft([*sorted(excluded), (whole, ())], [(None, whole, ())])
        case Row(names=names, values=values):
            words: list[str | tuple[Value, Sequence[str]]] = [fold(name or "") for name in names]
            parts = [(name, part, ()) for name, part in zip(names, values, strict=True)]
            return _Draft(words + [(part, ()) for part in values], [*parts])
    return _Draft([(inner, ()) for inner in value.inputs], [(None, inner, ()) for inner in value.inputs])


def _of_label(label: Label) -> _Draft:
    text = "".join(part if isinstance(part, str) else part.sql[part.start : part.end] for part in label.text)
    draft = _Draft(expression=text or None, passes=label.passes)
    if isinstance(label.meaning, s.StructOf) and _has_names(label.meaning):
        for item in label.meaning.fields:
            member = Labelled(CONSTANT, Label(item.expression, (item.expression.span,), label.references))
            draft.words += [fold(item.name or ""), (member, ())]
            draft.fields[fold(item.name or "")] = member
        return draft
    if isinstance(label.meaning, s.Subquery) and label.meaning.kind == "SCALAR":
        row, rows = (label.references[id(node)].value for node in (label.meaning, label.meaning.query))
        if isinstance(row, Row) and len(row.index) == len(row.values):
            draft.fields, draft.rows = row.index, rows
    pending = [label.meaning]
    while pending:
        part = pending.pop()
        if isinstance(part, Value):
            draft.words.append((part, ()))
        elif isinstance(part, s.Node):
            if reference := label.references.get(id(part)):
                draft.words.append((reference.value, reference.fields))
                if reference.name and not _is_within(reference.value, label):
                    draft.rests_on.append((reference.name, reference.value, reference.fields))
                if isinstance(reference.value.bare, Hole):
                    draft.words.append(fold(reference.name or ""))
                if isinstance(part, s.Path):
                    if part is label.meaning and not reference.fields:
                        draft.passes = draft.passes or fold(part.parts[-1])
                    continue
            pending += reversed(_parts(part))
        elif isinstance(part, list | tuple):
            if part:
                draft.words.append(str(len(part)))
            pending += reversed(part)
        else:
            draft.words.append(str(part).lower())
    return draft


def _has_names(struct: s.StructOf) -> bool:
    return len({fold(item.name) for item in struct.fields if item.name}) == len(struct.fields) > 0


def _parts(node: s.Node) -> list[object]:
    if isinstance(node, s.Constant):
        return [node.kind, (node.text or "").encode(errors="replace").hex()]
    parts: list[object] = [type(node).__name__]
    aliases = _ALIASES.get(type(node), ())
    for one in dataclasses.fields(node):
        if one.compare and one.name not in aliases and (part := getattr(node, one.name)):
            parts += (one.name, part)
    if isinstance(node, s.StructOf):
        parts.append([item.name for item in node.fields])
    elif isinstance(node, s.Select) and node.packing == "STRUCT":
        parts.append([item.name for item in node.items if isinstance(item, s.Item)])
    return parts


def _spans(value: Value) -> list[Span]:
    if isinstance(value, Labelled) and isinstance(value.label, Label):
        return [part for part in value.label.text if isinstance(part, Span)]
    return []


def _is_within(value: Value, outer: Label) -> bool:
    """Whether the text shows it already, as it does the columns of a subquery in it."""
    while isinstance(value, Labelled) and isinstance(value.label, FieldOf):
        value = value.label.struct
    spans = [part for part in outer.text if isinstance(part, Span)]
    return any(
        inner.sql is span.sql and span.start < inner.start and inner.end <= span.end
        for inner in _spans(value)
        for span in spans
    )
