"""Finds what a name means, and never guesses between tables whose columns are unknown."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import PSEUDO_COLUMNS, Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import (
    AMBIGUOUS,
    CONSTANT,
    IDENTITY,
    SHADOWED,
    TRANSFORMATION,
    OpenTable,
    Row,
    Source,
    Starred,
    Value,
)
from dataform_catalog.lineage.resolving.variables import Variables
from dataform_catalog.sql.syntax import Path

_PAIR_FIELDS = ("key", "value")


@dataclass(slots=True)
class Lookup:
    _variables: Variables
    _usage: Usage
    _problems: Problems
    _labels: Labels
    _flattens: bool = False

    @contextmanager
    def flattening(self) -> Iterator[None]:
        """Inside UNNEST and FLATTEN, a path may go on through an array."""
        before, self._flattens = self._flattens, True
        try:
            yield
        finally:
            self._flattens = before

    def path(self, path: Path, scope: Scope) -> Value:
        parts = path.parts
        if scope.seen is not None:
            is_qualified = len(parts) > 1 and parts[0].lower() in scope.ranges
            scope.seen.add((parts[1] if is_qualified else parts[0]).lower())
        value = self.name(parts[0], scope, path.span)
        if len(parts) > 1:
            value = self._below(value, path, is_certain=not scope.may_hide(parts[0].lower()))
        elif self._labels.is_on:
            self._labels.refer(path, value, parts[0])
        self._usage.named.append(value)
        return value

    def _below(self, value: Value, path: Path, is_certain: bool) -> Value:
        name, *fields = path.parts
        if isinstance(value, Row):
            name = fields.pop(0)
            value = self.field(value, name, path.span, is_certain)
        self._labels.refer(path, value, name, fields)
        for name in fields:
            value = self.field(value, name, path.span, is_certain)
        return value

    def name(self, name: str, scope: Scope, span: Span) -> Value:
        key = name.lower()
        level: Scope | None = scope
        open_levels: list[Scope] = []
        while level:
            if found := level.ranges.get(key):
                return found
            if found := level.columns.get(key):
                if not open_levels and found is not AMBIGUOUS:
                    return found
                break
            if level.rests:
                open_levels.append(level)
            level = level.parent
        if found is AMBIGUOUS:
            return self._ambiguous(name, span, is_certain=not open_levels)
        if not found and key in PSEUDO_COLUMNS:
            if key == "_table_suffix" and scope.wildcards > 1:
                self._problems.ambiguous(name, span)
            return self._labels.label(CONSTANT, key, name, passes=key)
        if not found and key in self._variables.bindings:
            return self._variable_or_column(key, open_levels)
        if value := self._among_unknown(name, open_levels, found, span):
            return value
        levels = list(scope.levels())
        rows = [row for level in levels for row in level.parts]
        self._problems.unknown(name, span, rows, [alias for level in levels for alias in level.ranges])
        return self._problems.missing(name, span)

    def variable(self, key: str) -> Value | None:
        binding = self._variables.bindings.get(key)
        if not binding:
            return None
        self._usage.rows.append(binding.rows)
        return binding.value

    def _variable_or_column(self, key: str, levels: list[Scope]) -> Value:
        """A column wins over a variable, and the tables in `levels` may have one of any name."""
        wholes = [rest.whole for level in levels for rest in level.rests if key not in rest.excluded]
        if proven := _proven(wholes, key):
            return proven
        variable = self.variable(key) or CONSTANT
        return either([variable], (), SHADOWED) if wholes else variable

    def _among_unknown(self, name: str, levels: list[Scope], outer: Value | None, span: Span) -> Value | None:
        """`levels`, innermost first, hold tables with unknown columns. `outer` is a column beyond them."""
        key, undecided = name.lower(), self._problems.undecided
        offers = [
            (level, wholes)
            for level in levels
            if (wholes := list(dict.fromkeys(r.whole for r in level.rests if key not in r.excluded)))
        ]
        if not offers:
            return outer
        level, nearest = offers[0]
        if proven := _proven(nearest, key):
            return proven
        elements = dict(level.elements)
        are_elements = all(whole in elements for whole in nearest)
        if len(nearest) == 1:
            whole = nearest[0]
        elif are_elements and len(set(map(_root, nearest))) == 1:
            # Arrays nested in one another are the same column, whichever has the name.
            whole = self._unplaced(nearest, TRANSFORMATION, name)
        else:
            return self._problems.fault(undecided(name, span))
        if not outer and all(_bare(wholes) == _bare(nearest) for _, wholes in offers):
            return whole.field(name)
        if not are_elements:
            return undecided(name, span)  # No fault: as the filter of a subquery, it hides no edge.
        # Only the fields of a list of pairs, as GA4 has them, are taken to hide no outer column.
        outer = outer or _proven([whole for _, wholes in offers for whole in wholes], key)
        if not outer and not elements[nearest[0]] and key in _PAIR_FIELDS:
            return whole.field(name)
        # In `(SELECT x FROM UNNEST(items))` the array feeds the result wherever the name is from.
        return self._unplaced([*nearest, undecided(name, span)], IDENTITY, name)

    def _unplaced(self, inputs: list[Value], kind: int, name: str) -> Value:
        """A name that is somewhere in these."""
        return self._labels.label(Value(inputs, kind, None), (inputs, name), name, passes=name.lower())

    def field(self, value: Value, name: str, span: Span, is_certain: bool = True) -> Value:
        """`is_certain` is False where an unknown column could stand in the place of the value."""
        row = value.bare
        if not isinstance(row, Row):
            return self._nested_field(row, name, span, is_certain)
        key = name.lower()
        if found := row.index.get(key):
            return self._ambiguous(name, span, is_certain) if found is AMBIGUOUS else found
        if key in PSEUDO_COLUMNS:
            return self._labels.label(CONSTANT, key, name, passes=key)
        wholes = row.candidates(key)
        if len(wholes) > 1:
            return _proven(wholes, key) or self._problems.fault(self._problems.undecided(name, span))
        if wholes or (row.type and row.type.find(name) is not None):
            return row.field(name)
        with self._problems.doubting(not is_certain):
            self._problems.unknown(name, span, [row])
        return self._problems.missing(name, span)

    def _nested_field(self, value: Value, name: str, span: Span, is_certain: bool) -> Value:
        if value.type and value.type.core and value.type.core.lacks(name):
            names = value.type.core.names
            with self._problems.doubting(not is_certain):
                self._problems.unknown(name, span, [Row(list(names), [], (), Starred(value))])
            if isinstance(value.origin, Row):
                return self._problems.missing(name, span)
        elif is_certain and value.type and value.type.name == "ARRAY" and not self._flattens:
            self._problems.field_of_array(name, span)
        elif (
            is_certain
            and isinstance(built := value.origin, Row)
            and built.index.get(name.lower()) is AMBIGUOUS
        ):
            self._problems.ambiguous(name, span)
        # A stored struct's schema may be behind the SQL, and the column edge holds all the same.
        return value.field(name)

    def _ambiguous(self, name: str, span: Span, is_certain: bool) -> Value:
        if is_certain:
            self._problems.ambiguous(name, span)
        return self._problems.fault(self._problems.undecided(name, span))


def _proven(wholes: list[Value], key: str) -> Value | None:
    """The column, if the script has already shown that one of these tables has it."""
    found = [whole for whole in wholes if isinstance(table := whole.bare, OpenTable) and key in table.named]
    return found[0].field(key) if len(found) == 1 else None


def _bare(values: list[Value]) -> list[Value]:
    return [value.bare for value in values]


def _root(value: Value) -> Value:
    while len(value.inputs) == 1:
        value = value.inputs[0]
    return value.root if isinstance(value, Source) else value
