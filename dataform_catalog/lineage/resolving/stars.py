"""The columns of a star, with its EXCEPT, REPLACE and RENAME."""

from dataclasses import dataclass

from dataform_catalog.diagnostics import Span
from dataform_catalog.lineage.resolving.expressions import Expressions
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.lookup import Lookup
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import Rest, Row, Value
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s


@dataclass(slots=True)
class Stars:
    _expressions: Expressions
    _lookup: Lookup
    _usage: Usage
    _labels: Labels

    def row(self, star: s.Star, scope: Scope) -> Row:
        row = self._fields(star.base, scope) if star.base else scope.star()
        if not (star.dropped or star.replaced or star.renamed):
            return row
        edits = {fold(old): (new, self._lookup.field(row, old, star.span)) for old, new in star.renamed}
        self._usage.named += [value for _, value in edits.values()]
        for item in star.replaced:
            name = item.name or ""
            edits[fold(name)] = (name, self._expressions.labelled(item.expression, scope))
            self._mention(row, name, item.span)
        for name in star.dropped:
            self._mention(row, name, star.span, may_be_several=True)
        return _edited(row.without(frozenset(map(fold, star.dropped))), edits)

    def _mention(self, row: Row, name: str, span: Span, may_be_several: bool = False) -> None:
        key = fold(name)
        if may_be_several and key in row.index:
            self._usage.named += [value for own, value in row.known if own and fold(own) == key]
        elif key in row.index or len(row.candidates(key)) <= 1:
            self._usage.named.append(self._lookup.field(row, name, span))

    def _fields(self, base: s.Expression, scope: Scope) -> Row:
        if isinstance(base, s.Path) and len(base.parts) == 1:
            value = self._lookup.name(base.parts[0], scope, base.span)
            self._labels.refer(base, value, base.parts[0])
            if isinstance(value, Row):
                return value  # Not a use of the whole row: the star may only pass columns that nobody reads.
            if not isinstance(value.bare, Row):
                self._usage.named.append(value)
            value = self._labels.expression(value, base)
        else:
            value = self._expressions.labelled(base, scope)
        return value.row() or Row.open(value)


def _edited(row: Row, edits: dict[str, tuple[str, Value]]) -> Row:
    if not edits:
        return row
    unlisted = [edit for key, edit in edits.items() if key not in row.index]
    rests = {rest: Rest(rest.whole, rest.excluded.union(edits)) for rest in row.rests}
    names: list[str | None] = []
    values: list[Value] = []
    for name, value in zip(row.names, row.values, strict=True):
        if type(value) is Rest:
            value = rests[value]
            if unlisted:
                # They stand somewhere among the unknown columns.
                names += [None, *(name for name, _ in unlisted)]
                values += [value, *(value for _, value in unlisted)]
                unlisted = []
        elif name and fold(name) in edits:
            name, value = edits[fold(name)]
        names.append(name)
        values.append(value)
    names += [name for name, _ in unlisted]
    values += [value for _, value in unlisted]
    return Row(names, values, tuple(rests.values()), row.tables)
