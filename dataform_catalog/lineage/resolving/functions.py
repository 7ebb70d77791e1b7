"""What lineage needs to know about BigQuery's functions. Any other is fed by all its arguments."""

from collections.abc import Callable, Sequence

from dataform_catalog.lineage.resolving.merging import either
from dataform_catalog.lineage.resolving.values import IDENTITY, Array, Key, Ordered, Row, Value
from dataform_catalog.lineage.result import Indirect
from dataform_catalog.lineage.shapes import is_flat
from dataform_catalog.sql.types import NULL_TYPE, PLAIN, parse_type

_AGGREGATES = """AGG ANY_VALUE APPROX_COUNT_DISTINCT APPROX_QUANTILES APPROX_TOP_COUNT APPROX_TOP_SUM
ARRAY_AGG ARRAY_CONCAT_AGG AVG BIT_AND BIT_OR BIT_XOR CORR COUNT COUNTIF COVAR_POP COVAR_SAMP FIRST LAST
LOGICAL_AND LOGICAL_OR MAX MAX_BY MIN MIN_BY PERCENTILE_CONT PERCENTILE_DISC ST_CENTROID_AGG ST_EXTENT
ST_UNION_AGG STDDEV STDDEV_POP STDDEV_SAMP STRING_AGG SUM VAR_POP VAR_SAMP VARIANCE HLL_COUNT.INIT
HLL_COUNT.MERGE HLL_COUNT.MERGE_PARTIAL KLL_QUANTILES.INIT_INT64 KLL_QUANTILES.INIT_FLOAT64
KLL_QUANTILES.MERGE_PARTIAL KLL_QUANTILES.MERGE_INT64 KLL_QUANTILES.MERGE_FLOAT64
KLL_QUANTILES.MERGE_POINT_INT64 KLL_QUANTILES.MERGE_POINT_FLOAT64"""
AGGREGATES = frozenset(_AGGREGATES.split())

_PLAIN_NAMESPACES = ("NET.", "HLL_COUNT.", "KLL_QUANTILES.", "KEYS.", "AEAD.")
_BOX = parse_type("STRUCT<xmin FLOAT64, ymin FLOAT64, xmax FLOAT64, ymax FLOAT64>")
_TYPES = {
    **dict.fromkeys(("ST_BOUNDINGBOX", "ST_EXTENT"), _BOX),
    **dict.fromkeys(("ST_REGIONSTATS", "ARRAY_ZIP", "AGG")),
    "BAG_OF_WORDS": parse_type("ARRAY<STRUCT<term STRING, count INT64>>"),
    "TF_IDF": parse_type("ARRAY<STRUCT<term STRING, tf_idf FLOAT64>>"),
    "ERROR": NULL_TYPE,
}

_Rule = Callable[[list[Value], list[Value], int], Value]


def _one_of(*places: int, role: Indirect = Indirect.CONDITIONAL) -> _Rule:
    """The result is one of the arguments in these places, and the others only choose."""

    def rule(arguments: list[Value], keys: list[Value], kind: int) -> Value:
        options = [value for place, value in enumerate(arguments) if place in places]
        others = [value for place, value in enumerate(arguments) if place not in places]
        return either(options, [Key(others, role), *keys] if others else keys, kind)

    return rule


def _null_if(arguments: list[Value], keys: list[Value], kind: int) -> Value:
    """It has the type that both arguments have in common."""
    value = _one_of(0)(arguments, keys, kind)
    return Value((value,)) if is_flat(value.type) and value.type != arguments[-1].type else value


def _concatenated(arguments: list[Value], keys: list[Value], kind: int) -> Value:
    """`||` keeps the type of arrays, strings and bytes, and makes a string of anything else."""
    value = either(arguments, keys, kind)
    return Value((value,)) if value.type and value.type.name not in ("ARRAY", "STRING", "BYTES") else value


def _element(arguments: list[Value], keys: list[Value], kind: int) -> Value:
    return either([arguments[0].element()], arguments[1:] + keys, kind)


def _array_of(arguments: list[Value], keys: list[Value], kind: int) -> Value:
    return Array(either(arguments[:1], arguments[1:] + keys, kind))


def _transformed(arguments: list[Value], keys: list[Value], kind: int) -> Value:
    return Array(either(arguments[-1:], keys, kind))


def _top(measure: str) -> _Rule:
    def rule(arguments: list[Value], keys: list[Value], kind: int) -> Value:
        value = _one_of(0, role=Indirect.SORT)(arguments, keys, kind)
        return Array(Row(["value", measure], [value, Value(arguments + keys, kind)]))

    return rule


_FIRST_ARGUMENT = """ANY_VALUE MIN MAX FIRST LAST FIRST_VALUE LAST_VALUE NTH_VALUE NULLIFERROR FLATTEN
ARRAY_CONCAT_AGG ARRAY_REVERSE ARRAY_SLICE"""
_RULES: dict[str, _Rule] = {
    **dict.fromkeys(_FIRST_ARGUMENT.split(), _one_of(0)),
    **dict.fromkeys(("MIN_BY", "MAX_BY"), _one_of(0, role=Indirect.SORT)),
    **dict.fromkeys(("COALESCE", "IFNULL", "IFERROR", "ARRAY_CONCAT"), either),
    **dict.fromkeys(("LAG", "LEAD"), _one_of(0, 2)),
    **dict.fromkeys(("ARRAY_FIRST", "ARRAY_LAST"), _element),
    "||": _concatenated,
    "IF": _one_of(1, 2),
    "NULLIF": _null_if,
    "ARRAY_AGG": _array_of,
    "ARRAY_FILTER": _one_of(0, role=Indirect.FILTER),
    "ARRAY_TRANSFORM": _transformed,
    "APPROX_TOP_COUNT": _top("count"),
    "APPROX_TOP_SUM": _top("sum"),
}


def result(name: str, arguments: list[Value], keys: list[Value], kind: int) -> Value:
    """`keys` are those of the window and of HAVING MIN or MAX."""
    rule = _RULES.get(name)
    if rule and arguments:
        return rule(arguments, keys, kind)
    is_routine = "." in name and not name.startswith(_PLAIN_NAMESPACES)
    return Value(arguments + keys, kind, None if is_routine else _TYPES.get(name, PLAIN))


def ordered(value: Value, order: Sequence[Value], kind: int) -> Value:
    """An aggregate's ORDER BY feeds its result, but not the fields picked from a struct that the SQL builds.

    That is how rows are deduplicated, and there the key is a filter, as it is in QUALIFY.
    """
    keys = [Key(order, Indirect.SORT, kind)]
    if isinstance(value, Array) and isinstance(value.origin, Row):
        item = value.element()
        return Array(Ordered([item], keys, IDENTITY, item.type, item))
    return either([value], keys, kind)
