"""PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

from dataclasses import dataclass

from dataform_catalog.lineage.resolving.expressions import Expressions
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import Scope, check_width
from dataform_catalog.lineage.resolving.usage import Usage
from dataform_catalog.lineage.resolving.values import AGGREGATION, CONSTANT, TRANSFORMATION, Key, Row, Value
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s

_Columns = tuple[list[str | None], list[Value]]


@dataclass(slots=True)
class Reshaping:
    _expressions: Expressions
    _usage: Usage
    _problems: Problems
    _labels: Labels

    def row(self, reshape: s.Reshape, scope: Scope) -> Row:
        if isinstance(reshape, s.MatchRecognize):
            return self._match_recognize(reshape, scope)
        scope.seen = set()
        if isinstance(reshape, s.Pivot):
            names, values = self._pivot(reshape, scope)
            kept = scope.star().without(frozenset(scope.seen))
            self._usage.filters[Indirect.GROUP_BY].append(kept)
            self._labels.clause(("PIVOT", kept), reshape.span)
        else:
            names, values = self._unpivot(reshape, scope)
            kept = scope.star().without(frozenset(scope.seen))
            self._labels.clause(reshape, reshape.span)
        return Row(kept.names + names, kept.values + values, kept.rests, kept.tables)

    def _pivot(self, pivot: s.Pivot, scope: Scope) -> _Columns:
        key = Key([self._expressions.value(pivot.key, scope)], Indirect.CONDITIONAL)
        aggregates = [
            (item, either([self._expressions.value(item.expression, scope)], [key], AGGREGATION))
            for item in pivot.aggregates
        ]
        names: list[str | None] = []
        values: list[Value] = []
        for item in pivot.values:
            label = item.name or _label(item.expression)
            for aggregate, value in aggregates:
                joiner = "" if label and label.startswith("_") and not item.name else "_"
                name = f"{aggregate.name}{joiner}{label}" if aggregate.name and label else label
                if not name:
                    self._problems.doubt()  # BigQuery gives it a name, or refuses it.
                elif not item.name:
                    self._problems.literal_names.add(fold(name))
                parts = (aggregate.expression, pivot.key, item.expression)
                text = (
                    aggregate.expression.span,
                    " FOR ",
                    pivot.key.span,
                    " IN (",
                    item.expression.span,
                    ")",
                )
                names.append(name)
                values.append(self._labels.label(value, parts, *text))
            check_width(values)
        return names, values

    def _unpivot(self, unpivot: s.Unpivot, scope: Scope) -> _Columns:
        groups = [[self._expressions.labelled(one, scope) for one in group] for group in unpivot.groups]
        values = [either(column, (), TRANSFORMATION) for column in zip(*groups, strict=True)]
        label = self._labels.expression(CONSTANT, unpivot)
        return [*unpivot.value_names, unpivot.label_name], [*values, label]

    def _match_recognize(self, match: s.MatchRecognize, scope: Scope) -> Row:
        keys = [self._expressions.labelled(item.expression, scope) for item in match.partition]
        inner = Scope(scope)
        inner.ranges = dict.fromkeys((symbol.lower() for symbol in match.symbols), scope.star())
        self._usage.filters[Indirect.GROUP_BY] += keys
        self._usage.filters[Indirect.FILTER] += self._expressions.values(match.conditions, inner)
        self._labels.clause((match.partition, match.conditions, match.modifiers), match.span)
        measures = [self._expressions.labelled(item.expression, inner) for item in match.measures]
        return Row([item.name for item in (*match.partition, *match.measures)], keys + measures)


def _label(expression: s.Expression) -> str | None:
    """The column name that BigQuery makes of a pivot value without an alias."""
    if isinstance(expression, s.Cast):
        return _label(expression.operand)
    if not isinstance(expression, s.Constant):
        return None
    text, kind = expression.text, expression.kind
    if text is None:
        return "NULL" if kind == "NULL" else None
    if kind == "DATE":
        return "_" + "_".join(part.zfill(2) for part in text.split("-"))
    if kind in ("NUMBER", "NUMERIC", "BIGNUMERIC"):
        return ("minus_" if text.startswith("-") else "_") + text.lstrip("-").replace(".", "_point_")
    return text if kind in ("STRING", "BYTES") else text.upper()
