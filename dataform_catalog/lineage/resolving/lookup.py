"""Finds what a name means, and never guesses between tables whose columns are unknown."""

from collections.abc import Iterable

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.session import Session
from dataform_catalog.lineage.resolving.values import (
    AMBIGUOUS,
    CONSTANT,
    IDENTITY,
    SHADOWED,
    Hole,
    OpenTable,
    Row,
    Scan,
    Value,
    leaves,
)
from dataform_catalog.names import FieldName
from dataform_catalog.sql.syntax import Path

_PSEUDO_COLUMNS = frozenset(
    {"_table_suffix", "_partitiontime", "_partitiondate", "_file_name", "_change_type", "_change_timestamp"}
    | {"_change_is_for_update", "_change_sequence_number"}
    | {"current_date", "current_datetime", "current_time", "current_timestamp"}
)
_PAIR_FIELDS = ("key", "value")


class Lookup:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.rows: list[Value] = []
        """Leads to the tables that the statement, or the CTE being resolved, reads."""
        self.holes: list[Hole] = []
        """The statement's faults. Unlike other holes, they are gaps even if they reach no column."""
        self.used: list[Value] = []
        self.unresolved: set[FieldName] = set()

    def fault(self, hole: Hole) -> Hole:
        self.holes.append(hole)
        return hole

    def path(self, path: Path, scope: Scope) -> Value:
        parts = path.parts
        if scope.seen is not None:
            scope.seen.add(parts[len(parts) > 1 and parts[0].lower() in scope.ranges].lower())
        value = self.name(parts[0], scope, path.span)
        for name in parts[1:]:
            value = self.field(value, name, path.span)
        self.used.append(value)
        return value

    def name(self, name: str, scope: Scope, at: Span) -> Value:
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
            return self.fault(self._ambiguous(name, at))
        if not found and key in _PSEUDO_COLUMNS:
            return CONSTANT
        if not found and key in self.session.bindings:
            return self._variable_or_column(key, open_levels)
        return self._among_unknown(name, open_levels, found, at) or self._missing(name, _tables(scope), at)

    def variable(self, key: str) -> Value | None:
        binding = self.session.bindings.get(key)
        if not binding:
            return None
        self.rows.append(binding.rows)
        return binding.value

    def _variable_or_column(self, key: str, levels: list[Scope]) -> Value:
        """A column wins over a variable, and the tables in `levels` may have one of any name."""
        wholes = [rest.whole for level in levels for rest in level.rests if key not in rest.excluded]
        if proven := _proven(wholes, key):
            return proven
        variable = self.variable(key) or CONSTANT
        return either([variable], (), SHADOWED) if wholes else variable

    def _among_unknown(self, name: str, levels: list[Scope], outer: Value | None, at: Span) -> Value | None:
        """`levels`, innermost first, hold tables with unknown columns. `outer` is a column beyond them."""
        key = name.lower()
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
        # Arrays nested in one another count as the same column, whichever has the name.
        if len(nearest) > 1 and not (are_elements and len(set(map(_root, nearest))) == 1):
            return self.fault(self._ambiguous(name, at))
        if not outer and all(wholes == nearest for _, wholes in offers):
            return nearest[0].field(name)
        if not are_elements:
            # No fault: as the filter of a subquery, it hides no edge.
            return self._ambiguous(name, at)
        # In `(SELECT x FROM UNNEST(items))` the array feeds the result wherever the name is from.
        # Only the fields of a list of pairs, as GA4 has them, are taken to hide no outer column.
        field = nearest[0].field(name)
        outer = outer or _proven([whole for _, wholes in offers for whole in wholes], key)
        is_clear = not outer and not elements[nearest[0]] and key in _PAIR_FIELDS
        return field if is_clear else Value((field, self._ambiguous(name, at)), IDENTITY, None)

    def field(self, value: Value, name: str, at: Span) -> Value:
        if not isinstance(value, Row):
            return value.field(name)
        key = name.lower()
        if found := value.index.get(key):
            return self.fault(self._ambiguous(name, at)) if found is AMBIGUOUS else found
        if key in _PSEUDO_COLUMNS:
            return CONSTANT
        wholes = value.candidates(key)
        if len(wholes) > 1:
            return _proven(wholes, key) or self.fault(self._ambiguous(name, at))
        return wholes[0].field(name) if wholes else self._missing(name, [value.tables], at)

    def _missing(self, name: str, tables: Iterable[Value], at: Span) -> Hole:
        self.unresolved.update(
            FieldName(leaf.table, (name,)) for leaf in leaves(tables) if isinstance(leaf, Scan)
        )
        message = (
            f"No table in scope has the column {self.session.places.mention(name, at)}. "
            "Correct the name, or rebuild the table if its schema is behind the SQL."
        )
        return self.fault(Hole(Code.UNRESOLVED_COLUMN, message))

    def _ambiguous(self, name: str, at: Span) -> Hole:
        message = (
            f"The column {self.session.places.mention(name, at)} could come from more than one table "
            "or array. Qualify it with an alias, or make the tables' schemas readable."
        )
        return Hole(Code.UNRESOLVED_COLUMN, message)


def _proven(wholes: list[Value], key: str) -> Value | None:
    """The column, if the script has already shown that one of these tables has it."""
    found = [whole.named[key] for whole in wholes if isinstance(whole, OpenTable) and key in whole.named]
    return found[0] if len(found) == 1 else None


def _root(value: Value) -> Value:
    while len(value.inputs) == 1:
        value = value.inputs[0]
    return value


def _tables(scope: Scope | None) -> Iterable[Value]:
    while scope:
        for row in scope.parts:
            yield row.tables
        scope = scope.parent
