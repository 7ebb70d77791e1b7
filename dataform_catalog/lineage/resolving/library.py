"""The definitions of the routines that a script calls, and the limits on entering them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import NamedTuple, TypeVar

from dataform_catalog.diagnostics import Code, Span
from dataform_catalog.lineage.resolving.labels import Labels
from dataform_catalog.lineage.resolving.options import only
from dataform_catalog.lineage.resolving.problems import Problems
from dataform_catalog.lineage.resolving.tables import ScriptTables
from dataform_catalog.lineage.resolving.values import CONSTANT, Hole
from dataform_catalog.lineage.resolving.variables import Binding, Variables
from dataform_catalog.lineage.result import Routines
from dataform_catalog.names import TableName
from dataform_catalog.sql import commands as c
from dataform_catalog.sql.reader import read_script
from dataform_catalog.sql.tokens import is_too_long

T = TypeVar("T")

MAX_CALLS = 5000
MAX_CALL_DEPTH = 50
"""BigQuery's own limit."""
_WRITE_IT_OUT = "To trace it, write its SQL in the action."


class Routine(NamedTuple):
    name: TableName | str
    """A temp routine has only a word."""
    definition: c.CreateRoutine


@lru_cache(maxsize=256)
def read_routine(statement: str) -> c.CreateRoutine | None:
    """Parsed once, however many actions call it. Nothing changes a tree."""
    statements = c.simple_statements(read_script([statement]))
    return next((one for one in statements if isinstance(one, c.CreateRoutine)), None)


def matched(
    routine: Routine, arguments: Sequence[T], names: Mapping[int, str] | None
) -> list[tuple[c.RoutineParameter, T]] | None:
    """Each parameter with its argument. None when they do not fit."""
    parameters = routine.definition.parameters
    if len(arguments) != len(parameters):
        return None
    given = {(names or {}).get(at) or parameters[at].name.lower(): one for at, one in enumerate(arguments)}
    if given.keys() != {parameter.name.lower() for parameter in parameters}:
        return None
    return [(parameter, given[parameter.name.lower()]) for parameter in parameters]


class Library:
    def __init__(
        self,
        routines: Routines | None,
        max_sql_bytes: int,
        tables: ScriptTables,
        variables: Variables,
        problems: Problems,
        labels: Labels,
    ) -> None:
        self._routines = routines
        self._tables, self._variables, self._problems, self._labels = tables, variables, problems, labels
        self._max_sql_bytes = self._text_left = max_sql_bytes
        self._calls_left = MAX_CALLS
        self._known: dict[TableName | str, c.CreateRoutine | None] = {}
        self.not_entered: set[TableName] = set()
        self.entered: list[Routine] = []
        """The routines whose bodies are being resolved, outermost first."""

    @property
    def is_on(self) -> bool:
        """Whether stored routines are entered."""
        return self._routines is not None

    def create(self, created: c.CreateRoutine, is_read: bool = True) -> None:
        """What the script creates is what its later statements call."""
        dotted = ".".join(created.name.parts)
        name = dotted.lower() if created.temporary else self._name(dotted, created.span)
        self._known[name] = created if is_read else None

    def find(self, dotted: str, span: Span) -> Routine | None:
        if temporary := self._known.get(dotted.lower()):
            return Routine(dotted.lower(), temporary)
        name = self._name(dotted, span)
        if isinstance(name, TableName):
            if self._routines is None:
                self.not_entered.add(name)
                return None
            if name not in self._known:
                self._known[name] = self._stored(name, self._routines.look_up(name))
        definition = self._known.get(name)
        return Routine(name, definition) if definition else None

    def _name(self, dotted: str, span: Span) -> TableName | str:
        name = self._tables.full_name(dotted, span)
        return name if isinstance(name, TableName) else dotted.lower()

    def _stored(self, name: TableName, statement: str | None) -> c.CreateRoutine | None:
        if not statement or is_too_long([statement], self._max_sql_bytes):
            return None
        if definition := read_routine(statement):
            self._problems.places.add(definition.span.sql, f"the routine {name}")
        return definition

    def unknown(self, kind: str, dotted: str, span: Span, routine: Routine | None) -> Hole:
        """Why a call is not entered, given what `find` found."""
        if not self.is_on:
            remedy = "Switch on capabilities.routineLineage, or pass --routines, to have it traced."
            return self.gap(kind, dotted, span, "stored routines are not entered", remedy)
        if not routine:
            remedy = "Define it in the repository, or allow bigquery.routines.get on its dataset."
            return self.gap(kind, dotted, span, "its definition could not be read", remedy)
        if routine.definition.body is None:
            return self.gap(kind, dotted, span, "its body is not SQL", "Record its lineage in the catalog.")
        return self.gap(kind, dotted, span, "the call does not fit its definition", "Correct the call.")

    def gap(self, kind: str, dotted: str, span: Span, why: str, remedy: str = _WRITE_IT_OUT) -> Hole:
        mention = self._problems.places.mention(dotted, span)
        message = f"The {kind} {mention} is not analyzed, as {why}. What it reads and gives is unknown."
        return Hole.at(span, Code.ROUTINE_NOT_ANALYZED, message, remedy)

    def past_limit(self, routine: Routine, span: Span) -> Hole | None:
        """Counts one more call. Routines that each call the next twice would otherwise never end."""
        self._calls_left -= 1
        self._text_left -= routine.definition.span.end - routine.definition.span.start
        if self._calls_left < 0 or self._text_left < 0:
            limit = f"make more than {MAX_CALLS:,} calls, or their bodies add up to limits.maxSqlBytes"
        elif len(self.entered) >= MAX_CALL_DEPTH:
            limit = f"call each other more than {MAX_CALL_DEPTH} levels deep"
        else:
            return None
        message = f"The script's routines {limit}. Further calls are not analyzed."
        return Hole.at(span, Code.ROUTINE_NOT_ANALYZED, message, "Split the action, or call fewer routines.")

    @contextmanager
    def entering(self, routine: Routine) -> Iterator[None]:
        """A body sees none of its caller's variables, and its mistakes are not the caller's errors."""
        is_procedure = routine.definition.kind == "PROCEDURE"
        self.entered.append(routine)
        try:
            with self._variables.frame(is_procedure), self._labels.afresh(), self._problems.doubting():
                if not is_procedure and isinstance(routine.name, TableName):
                    # A function's tables are in its own project, and a procedure's in its caller's.
                    project = Binding(CONSTANT, options=only(routine.name.project))
                    self._variables.bind("@@dataset_project_id", project)
                yield
        finally:
            self.entered.pop()

    def refusal(self, kind: str, routine: Routine, span: Span) -> Hole | None:
        """Why a function is not entered after all. Unlike a procedure, it may not call itself."""
        if any(other.name == routine.name for other in self.entered):
            return self.gap(kind, str(routine.name), span, "it calls itself", "Correct its definition.")
        return self.past_limit(routine, span)
