"""Finds columns that an aggregating SELECT neither groups nor aggregates. In doubt, a column is grouped."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.lineage.resolving.functions import AGGREGATES
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.variables import Variables, function_key
from dataform_catalog.names import fold
from dataform_catalog.sql import syntax as s
from dataform_catalog.wording import counted

# A function that is in neither list may be an aggregate: a user's own, or one newer than this code.
_SCALAR_NAMES = """|| ABS ACOS ASCII ASIN ATAN ATAN2 BIT_COUNT BOOL BYTE_LENGTH CEIL CEILING CHAR_LENGTH CHR
COALESCE COLLATE CONCAT CONTAINS_SUBSTR COS DIV ENDS_WITH ERROR EXP EXTRACT FARM_FINGERPRINT FLOAT64 FLOOR
GREATEST IEEE_DIVIDE IF IFERROR IFNULL INITCAP INSTR INT64 IS_INF IS_NAN LAST_DAY LEAST LEFT LENGTH LN LOG
LOG10 LOWER LPAD LTRIM MD5 MOD NORMALIZE NULLIF OFFSET ORDINAL POW POWER RANGE REPEAT REPLACE REVERSE RIGHT
ROUND RPAD RTRIM SHA1 SHA256 SHA512 SIGN SIN SPLIT SQRT STARTS_WITH STRING STRPOS SUBSTR SUBSTRING TAN
TRANSLATE TRIM TRUNC UPPER ARRAY_CONCAT ARRAY_FILTER ARRAY_FIRST ARRAY_LAST ARRAY_LENGTH ARRAY_REVERSE
ARRAY_SLICE ARRAY_TO_STRING ARRAY_TRANSFORM CBRT CHARACTER_LENGTH COSINE_DISTANCE EDIT_DISTANCE
EUCLIDEAN_DISTANCE HLL_COUNT.EXTRACT NORMALIZE_AND_CASEFOLD OCTET_LENGTH RANGE_BUCKET RANGE_CONTAINS
RANGE_END RANGE_START SOUNDEX ST_AREA ST_ASGEOJSON ST_ASTEXT ST_CENTROID ST_CONTAINS ST_DISTANCE ST_GEOGPOINT
ST_GEOHASH ST_LENGTH ST_X ST_Y UNICODE"""
_SCALAR_FAMILIES = "DATE FORMAT FROM_ GENERATE_ JSON_ LAX_ NET. PARSE_ REGEXP_ SAFE_ TIME TO_ UNIX_"
_SCALARS, _SCALAR_PREFIXES = frozenset(_SCALAR_NAMES.split()), tuple(_SCALAR_FAMILIES.split())
# Common in keys, and with no synonym, unlike SUBSTR or CONCAT.
_OF_ONE_SPELLING = frozenset(
    {"COALESCE", "DATE", "DATE_TRUNC", "DATETIME_TRUNC", "EXTRACT", "FORMAT_DATE", "FORMAT_TIMESTAMP"}
    | {"IF", "IFNULL", "LOWER", "ROUND", "TIMESTAMP_TRUNC", "TRIM", "UPPER"}
)


class Reference(NamedTuple):
    alias: str | None
    """Of the table or array that it is taken from, when the SQL says."""
    path: tuple[str, ...]
    """Folded. Empty for a whole row or element."""
    written: str
    span: Span


def check_grouping(
    select: s.Select, group: s.Grouping | None, scope: Scope, variables: Variables, problems: Problems
) -> None:
    """One missing GROUP BY is one error, however many columns it leaves ungrouped."""
    found = {one.written: one for one in _Grouping(select, scope, variables).ungrouped(group)}
    if found and not any(fold(one.path[-1]) in problems.literal_names for one in found.values() if one.path):
        first, *others = found.values()
        also = f" The same holds for {counted(len(others), 'more column')}." if others else ""
        message = f"`{first.written}` is neither grouped nor aggregated.{also}"
        remedy = "Add it to GROUP BY, or put it in an aggregate such as ANY_VALUE."
        problems.error(Diagnostic(Code.NOT_GROUPED, message, remedy, span=first.span, name=first.written))


def aggregates(expression: s.Expression) -> bool:
    """Whether it has an aggregate or a window outside its subqueries."""
    pending: list[s.Node] = [expression]
    for node in pending:
        if isinstance(node, s.Call) and (node.window or node.name in AGGREGATES):
            return True
        if not isinstance(node, s.Path | s.Subquery):
            pending += s.children(node)
    return False


class _Grouping:
    def __init__(self, select: s.Select, scope: Scope, variables: Variables) -> None:
        self._select, self._scope, self._variables = select, scope, variables
        self._items = [item for item in select.items if isinstance(item, s.Item)]
        self._stars = [item for item in select.items if isinstance(item, s.Star)]

    def ungrouped(self, group: s.Grouping | None) -> Iterator[Reference]:
        if (keys := self._keys(group) if group else []) is None:
            return
        select, are_keys = self._select, set(map(id, keys))
        bare: list[Reference] = [one for star in self._stars for one in self._expand(star)]
        within: list[Reference] = []
        checked = [
            (item.expression, set[str]()) for item in self._items if id(item.expression) not in are_keys
        ]
        if not self._stars:  # The later clauses also see the names that a star gives.
            aliases = {fold(item.name) for item in self._items if item.name}
            later = (select.having, select.qualify, *(select.order.keys if select.order else ()))
            checked += [(expression, aliases) for expression in later if expression]
        for expression, hidden in checked:
            (bare if isinstance(expression, s.Path) else within).extend(self._references(expression, hidden))
        if bare:
            yield from self._beyond(bare, map(_as_path, keys))
        if within:
            used: list[s.Node] = [
                *(expression for expression, _ in checked),
                *(select.windows or {}).values(),
            ]
            yield from self._beyond(within, _excused(keys, used))

    def _keys(self, group: s.Grouping) -> list[s.Expression] | None:
        """With the items that ordinals and aliases stand for. None when a star makes that unsure."""
        if group.all:
            items = [item.expression for item in self._items]
            return None if self._stars else [one for one in items if not aggregates(one)]
        keys = [key.expression for key in group.keys]
        ordinals = {key.text for key in keys if isinstance(key, s.Constant)}
        names = {fold(key.parts[0]) for key in keys if isinstance(key, s.Path)}
        if self._stars and (ordinals or any(star.replaced for star in self._stars)):
            return None
        if not all(text and text.isdecimal() and text[0] != "0" for text in ordinals):
            return None
        return keys + [
            item.expression
            for place, item in enumerate(self._items, start=1)
            if str(place) in ordinals or fold(item.name or "") in names
        ]

    def _references(self, expression: s.Expression, hidden: set[str]) -> Iterator[Reference]:
        """Those outside aggregates. `hidden` are the names that mean something else here."""
        pending: list[s.Node] = [expression]
        windows = dict(self._select.windows or {})
        while pending:
            match node := pending.pop():
                case s.Path(parts):
                    if fold(parts[0]) not in hidden and (reference := self._reference(node)):
                        yield reference
                case s.Lambda(parameters, body):
                    yield from self._references(body, hidden | set(map(fold, parameters)))
                case s.Let(bindings, body):
                    yield from self._references(body, hidden | {fold(name) for name, _ in bindings})
                case s.Subquery(s.Query(start=s.Select(source=[s.Join(s.Unnest(array)), *_]))):
                    pending.append(array)  # Any later name could be the subquery's own.
                case s.Subquery():
                    pass
                case s.Window(base) if base and (named := windows.pop(fold(base), None)):
                    pending += [named, *node.keys]
                case s.Call() if not (node.window or self._is_scalar(node.name)):
                    pass
                case _:
                    pending += reversed(s.children(node))

    def _is_scalar(self, name: str) -> bool:
        is_listed = name in _SCALARS or (name.startswith(_SCALAR_PREFIXES) and "AGG" not in name)
        is_own = function_key(name) in self._variables.bindings
        return is_listed and not is_own and ("." not in name or name.startswith(("NET.", "HLL_COUNT.")))

    def _reference(self, path: s.Path) -> Reference | None:
        first, *rest = parts = tuple(map(fold, path.parts))
        if first in self._scope.ranges:
            return Reference(first, tuple(rest), ".".join(path.parts), path.span)
        if first in self._scope.columns or not self._is_outer(first):
            return Reference(None, parts, ".".join(path.parts), path.span)
        return None

    def _expand(self, star: s.Star) -> Iterator[Reference]:
        alias = fold(".".join(star.base.parts)) if isinstance(star.base, s.Path) else None
        if star.base and alias not in self._scope.ranges:
            return
        row = self._scope.ranges[alias].bare.row() if alias else self._scope.star()
        left_out = {fold(name or "") for name in (*star.dropped, *(item.name for item in star.replaced))}
        for name in filter(None, row.names if row else ()):
            if fold(name) not in left_out and (
                reference := self._reference(s.Path([alias, name] if alias else [name], span=star.span))
            ):
                yield reference

    def _beyond(self, references: list[Reference], paths: Iterable[s.Path | None]) -> Iterator[Reference]:
        keys = [key for path in paths if path and (key := self._reference(path))]
        exact = {(key.alias, key.path) for key in keys}
        for one in references:
            if (one.alias, one.path) not in exact and not any(self._covers(key, one) for key in keys):
                yield one

    def _is_outer(self, key: str) -> bool:
        """Whether a name could mean something beyond the FROM clause."""
        levels = self._scope.parent.levels() if self._scope.parent else ()
        is_known = key in self._variables.bindings or key.startswith("current_")
        return is_known or any(level.rests or key in level.ranges or key in level.columns for level in levels)

    def _covers(self, key: Reference, reference: Reference) -> bool:
        if key.alias and reference.alias and key.alias != reference.alias:
            return False
        for whole, other in ((key, reference), (reference, key)):
            if whole.alias and not whole.path and not other.alias:
                row = self._scope.ranges[whole.alias].bare.row()
                return row is not None and (other.path[0] in row.index or bool(row.rests))
        return not reference.path or reference.path[: len(key.path)] == key.path


def _excused(keys: list[s.Expression], used: list[s.Node]) -> Iterator[s.Path]:
    """BigQuery matches a key in many spellings, so its columns may stand in any expression.

    But nothing matches DATE(ts) where nothing that is `used` calls DATE.
    """
    uncalled = _OF_ONE_SPELLING - {node.name for node in s.walk(used) if isinstance(node, s.Call)}
    matchable = [key for key in keys if not (isinstance(key, s.Call) and key.name in uncalled)]
    return (node for node in s.walk(matchable) if isinstance(node, s.Path))


def _as_path(expression: s.Expression) -> s.Path | None:
    """A cast to the type that a column already has is dropped by BigQuery."""
    match expression:
        case s.Cast(operand):
            return _as_path(operand)
        case s.Field(base, name) if path := _as_path(base):
            return s.Path([*path.parts, name], span=expression.span)
    return expression if isinstance(expression, s.Path) else None
