"""PIVOT, UNPIVOT and MATCH_RECOGNIZE."""

from dataform_catalog.lineage.resolving.expressions import ExpressionResolver
from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.scope import Scope, check_width
from dataform_catalog.lineage.resolving.values import AGGREGATION, CONSTANT, TRANSFORMATION, Row, Value
from dataform_catalog.sql import syntax as s


def reshaped(resolver: ExpressionResolver, reshape: s.Reshape, scope: Scope) -> Row:
    if isinstance(reshape, s.MatchRecognize):
        return _match_recognize(resolver, reshape, scope)
    scope.seen = set()
    if isinstance(reshape, s.Pivot):
        names, values = _pivot(resolver, reshape, scope)
    else:
        names, values = _unpivot(resolver, reshape, scope)
    kept = scope.star().without(frozenset(scope.seen))
    if isinstance(reshape, s.Pivot):
        resolver.used.append(kept)  # They are the grouping keys.
    return Row(kept.names + names, kept.values + values, kept.rests, kept.tables)


def _pivot(
    resolver: ExpressionResolver, pivot: s.Pivot, scope: Scope
) -> tuple[list[str | None], list[Value]]:
    key = resolver.value(pivot.key, scope)
    aggregates = [
        (item.name, either([resolver.value(item.expression, scope)], [key], AGGREGATION))
        for item in pivot.aggregates
    ]
    names: list[str | None] = []
    values: list[Value] = []
    for item in pivot.values:
        label = item.name or _label(item.expression)
        for prefix, value in aggregates:
            joiner = "" if label and label.startswith("_") and not item.name else "_"
            names.append(f"{prefix}{joiner}{label}" if prefix and label else label)
            values.append(value)
        check_width(values)
    return names, values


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


def _unpivot(
    resolver: ExpressionResolver, unpivot: s.Unpivot, scope: Scope
) -> tuple[list[str | None], list[Value]]:
    groups = [resolver.values(group, scope) for group in unpivot.groups]
    values = [either(column, (), TRANSFORMATION) for column in zip(*groups, strict=True)]
    return [*unpivot.value_names, unpivot.label_name], [*values, CONSTANT]


def _match_recognize(resolver: ExpressionResolver, match: s.MatchRecognize, scope: Scope) -> Row:
    keys = resolver.values((item.expression for item in match.partition), scope)
    inner = Scope(scope)
    inner.ranges = dict.fromkeys((symbol.lower() for symbol in match.symbols), scope.star())
    resolver.values(match.conditions, inner)
    measures = resolver.values((item.expression for item in match.measures), inner)
    return Row([item.name for item in (*match.partition, *match.measures)], keys + measures)
