"""What a script reads, whether or not that gives an edge."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from dataform_catalog.lineage.resolving.origins import sources
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.values import OpenTable, Scan, Source, Value
from dataform_catalog.lineage.result import Indirect, Trace
from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import TableName


class Usage:
    def __init__(self) -> None:
        self.rows: list[Value] = []
        """Leads to the tables that the statement, or the CTE being resolved, reads."""
        self.named: list[Value] = []
        """What the SQL names. That includes a struct that it only takes apart."""
        self.shown: list[Value] = []
        """What leaves the script whole without being written, such as the result of a bare SELECT."""
        self.filters: defaultdict[Indirect, list[Value]] = defaultdict(list)
        self.aggregating: set[Scope] = set()
        """The scopes in which an aggregate is called."""
        self.models: set[TableName] = set()
        self._scans: dict[TableName, Scan] = {}

    @contextmanager
    def apart(self) -> Iterator[Value]:
        """Gives what leads to the tables read meanwhile, which count only where that is used."""
        outer, self.rows = self.rows, []
        try:
            yield Value(self.rows)
        finally:
            self.rows = outer

    def scan(self, table: TableName) -> None:
        if table not in self._scans:
            self._scans[table] = Scan(table)
        self.rows.append(self._scans[table])

    def add_to(self, trace: Trace, written: Iterable[tuple[Source | OpenTable, Path]]) -> None:
        """`written` is what the script's writes come from."""
        whole = {*written, *sources(self.shown)}
        for role, values in self.filters.items():
            found = sources(values)
            whole |= found
            trace.filters.update((end.name(path), role) for end, path in found if isinstance(end, Source))
        named = whole | sources(self.named)
        taken_apart = {(end, path[:length]) for end, path in named for length in range(len(path))} - whole
        trace.models = self.models
        trace.reads = {table: set() for table in self._scans}
        for end, path in named - taken_apart:
            if isinstance(end, Source):
                trace.reads.setdefault(end.column.table, set()).add(end.column.name)
                trace.field_reads.add(end.name(path))
            else:
                trace.starred.add(end.table)
