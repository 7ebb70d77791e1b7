"""What is wrong with a script, or cannot be traced in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.lineage.resolving.origins import sources
from dataform_catalog.lineage.resolving.scope import PSEUDO_COLUMNS
from dataform_catalog.lineage.resolving.values import Hole, Row, Scan, Source, Starred, Value, ends_of
from dataform_catalog.names import FieldName, fold
from dataform_catalog.sql.places import FROM_A_LITERAL, Places
from dataform_catalog.sql.tokens import name_span
from dataform_catalog.wording import nearest_name

_MAX_ERRORS = 100
_RESERVED = ("_table_", "_partition", "_file_", "_change_", "_row_timestamp", "__root__", "_colidentifier")
"""How the names of BigQuery's pseudo-columns start, of which it may gain more."""


class Problems:
    def __init__(self) -> None:
        self.places = Places()
        self.holes: list[Hole] = []
        """The statement's faults. Unlike other holes, they are gaps even if they reach no column."""
        self.faults: list[Hole] = []
        """Those of earlier statements: gaps of the whole script, unless they turn out to reach a table."""
        self.unattributed: list[Hole] = []
        """Gaps of the whole script in any case: statements that could have written anywhere."""
        self.unresolved: set[FieldName] = set()
        self.literal_names: set[str] = set()
        """The folded names that PIVOT made of literals, which no message may show."""
        self.spliced: set[str] = set()
        """The texts of dynamic SQL that are put together, where any word could be a constant's value."""
        self._errors: dict[tuple[object, ...], Diagnostic] = {}
        self._misspelt: dict[str, str | None] = {}
        self._doubts = 0

    @property
    def errors(self) -> list[Diagnostic]:
        return list(self._errors.values())

    def fault(self, hole: Hole) -> Hole:
        self.holes.append(hole)
        return hole

    def doubt(self) -> None:
        """From here on, a table may have other columns than it seems to, so no error is certain."""
        self._doubts += 1

    @contextmanager
    def doubting(self, applies: bool = True) -> Iterator[None]:
        self._doubts += applies
        try:
            yield
        finally:
            self._doubts -= applies

    def _reports(self, span: Span) -> bool:
        """A statement that could have written anywhere could have altered any table too."""
        is_unsure = self._doubts or self.unattributed or self.places.is_from_literals(span)
        return not is_unsure and len(self._errors) < _MAX_ERRORS

    def error(self, error: Diagnostic) -> None:
        """A name that is wrong in the same way in several places is one mistake, shown at the first."""
        if not error.span or not self._reports(error.span):
            return
        key = (error.code, fold(error.name) if error.name else error.span, error.table)
        earlier = self._errors.setdefault(key, error).span
        if earlier and earlier.sql is error.span.sql and earlier.start > error.span.start:
            self._errors[key] = error

    def syntax_error(self, reason: str, span: Span) -> None:
        """It holds whatever the tables are."""
        self._errors[Code.SYNTAX_ERROR, span] = Diagnostic(
            Code.SYNTAX_ERROR, f"Syntax error: {reason}.", span=span
        )

    def missing(self, name: str, span: Span) -> Hole:
        message = f"No table in scope has the column {self._mention(name, span)}."
        remedy = "Correct the name, or rebuild the table if its schema is behind the SQL."
        return self.fault(Hole.at(span, Code.UNRESOLVED_COLUMN, message, remedy))

    def undecided(self, name: str, span: Span) -> Hole:
        message = f"The column {self._mention(name, span)} could come from more than one table or array."
        remedy = "Qualify it with an alias, or make the tables' schemas readable."
        return Hole.at(span, Code.UNRESOLVED_COLUMN, message, remedy)

    def unknown(self, name: str, span: Span, rows: list[Row], aliases: Iterable[str] = ()) -> None:
        """None of these rows has the name, and nothing else could."""
        meant = set(_could_mean(name, rows))
        self.unresolved |= meant
        key = fold(name)
        if not self._reports(span):
            return
        valid = {fold(other): other for other in (*aliases, *(n for row in rows for n in row.names)) if other}
        if key.startswith(_RESERVED):
            valid = {other: other.upper() for other in get_close_matches(key, PSEUDO_COLUMNS - {key}, 1, 0.9)}
            if not valid:
                return
        nearest = nearest_name(key, valid)
        if nearest in self._misspelt or any(self._misspelt.get(other) == key for other in valid):
            return  # An earlier mistake gave the column another name.
        self._misspelt[key] = nearest
        nearest = valid[nearest] if nearest and nearest not in self.literal_names else None
        tables = {field.table for field in meant}
        self.error(
            Diagnostic(
                Code.UNKNOWN_COLUMN,
                f"{_lacking(meant)} {self._name(name)}.",
                f"Did you mean `{nearest}`?" if nearest else "Correct the name, or add the column.",
                span=name_span(span, name, last=True),
                table=tables.pop() if len(tables) == 1 else None,
                name=name,
                nearest=nearest,
            )
        )

    def field_of_array(self, name: str, span: Span) -> None:
        if self._reports(span):
            message = f"An array has no field {self._name(name)}, though its elements may."
            remedy = "UNNEST it, or take one element with [OFFSET(0)]."
            span = name_span(span, name, last=True)
            self.error(Diagnostic(Code.UNKNOWN_COLUMN, message, remedy, span=span, name=name))

    def require(self, row: Row, names: Iterable[str], span: Span) -> None:
        """Columns that a statement names without reading them."""
        for name in names:
            if (
                fold(name) not in row.index
                and not row.candidates(fold(name))
                and fold(name) not in PSEUDO_COLUMNS
            ):
                self.unknown(name, span, [row])

    def ambiguous(self, name: str, span: Span) -> None:
        # Misspelt in USING, a name is left on both sides.
        if self._reports(span) and fold(name) not in self._misspelt.values():
            message = f"More than one column in scope is named {self._name(name)}."
            remedy = "Qualify it with its table's alias, or give the columns different names."
            span = name_span(span, name)
            self.error(Diagnostic(Code.AMBIGUOUS_COLUMN, message, remedy, span=span, name=name))

    def duplicate(self, name: str, span: Span) -> None:
        is_told = (
            fold(name) in self._misspelt.values() or (Code.AMBIGUOUS_COLUMN, fold(name), None) in self._errors
        )
        if self._reports(span) and not is_told:
            message = f"The result has more than one column named {self._name(name)}."
            remedy = "Give one another name, or leave it out with EXCEPT."
            shown = None if fold(name) in self.literal_names else name
            span = name_span(span, name, last=True)
            self.error(Diagnostic(Code.DUPLICATE_COLUMN, message, remedy, span=span, name=shown))

    def compare_widths(self, what: str, expected: Row, given: Row, span: Span) -> None:
        """Of two lists of columns that are matched by position. `what` names the second."""
        few, many = sorted((expected, given), key=_width)
        if _width(few) < _width(many) and not few.rests:
            counts = [f"{'at least ' if row.rests else ''}{_width(row)}" for row in (given, expected)]
            message = f"The number of columns in {what} is {counts[0]}, and should be {counts[1]}."
            self.error(Diagnostic(Code.COLUMN_COUNT, message, "Give both sides the same columns.", span=span))

    def _name(self, name: str) -> str:
        return FROM_A_LITERAL if fold(name) in self.literal_names else f"`{name}`"

    def _mention(self, name: str, span: Span) -> str:
        if fold(name) in self.literal_names:
            return f"{self._name(name)} at {self.places.of(span)}"
        return self.places.mention(name, span)


def _width(row: Row) -> int:
    return len(row.known if row.rests else row.values)


def _lacking(meant: set[FieldName]) -> str:
    """The start of a sentence that ends with the name."""
    match list(meant):
        case [FieldName(table, (_,))]:
            return f"{table} has no column"
        case [FieldName(table, path)]:
            return f"{FieldName(table, path[:-1])} has no field"
    return "Nothing in scope has a column or field"


def _could_mean(name: str, rows: list[Row]) -> Iterator[FieldName]:
    fields: list[Value] = []
    for end in ends_of(row.tables for row in rows):
        if isinstance(end, Scan):
            yield FieldName(end.table, (name,))
        elif isinstance(end, Starred):
            fields.append(end.struct.field(name))
    for source in sources(fields):
        if isinstance(source, Source) and len(source.name.path) > 1 and source.name.path[-1] == name:
            yield source.name
