"""What a script reads, whether or not that gives an edge."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from dataform_catalog.lineage.resolving.origins import sources
from dataform_catalog.lineage.resolving.scope import Scope
from dataform_catalog.lineage.resolving.values import OpenTable, Scan, Source, Value
from dataform_catalog.lineage.result import Indirect, Trace
from dataform_catalog.names import FieldName, TableName


class Usage:
    def __init__(self) -> None:
        self.rows: list[Value] = []
        """Leads to the tables that the statement, or the CTE being resolved, reads."""
        self.named: list[Value] = []
        """What the SQL names. That includes a struct that it only takes apart."""
        self.shown: list[Value] = []
        """What leaves the script whole without being written, such as the result of a bare SELECT."""
        self.unnested: list[Value] = []
        self.filters: defaultdict[Indirect, list[Value]] = defaultdict(list)
        self.aggregating: set[Scope] = set()
        """The scopes in which an aggregate is called."""
        self.models: set[TableName] = set()
        self.required: set[FieldName] = set()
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

    def add_to(self, trace: Trace, written: set[Source | OpenTable]) -> None:
        """`written` is what the script's writes come from."""
        whole = written | sources(self.shown) if self.shown else written
        for role, values in self.filters.items():
            whole |= (found := sources(values))
            trace.filters.update([(end.name, role) for end in found if type(end) is Source])
        reads: dict[TableName, set[str]] = {table: set() for table in self._scans}
        names, above = set(), set()
        for end in whole | sources(self.named):
            if isinstance(end, OpenTable):
                trace.starred.add(end.table)
                continue
            table, path = name = end.name
            reads.setdefault(table, set()).add(path[0])
            names.add(name)
            if len(path) > 1:
                above.update([(table, path[:length]) for length in range(1, len(path))])
        if above:
            names -= above - {end.name for end in whole if isinstance(end, Source)}
        # A project keeps these for each action, and a copy of a set takes half the room of one that grew.
        trace.reads = {table: columns.copy() for table, columns in reads.items()}
        trace.field_reads, trace.models, trace.required = names.copy(), self.models, self.required
        # An array decides the rows too. One that is taken apart does so through the fields that are used.
        for end in sources(self.unnested) if self.unnested else ():
            if isinstance(end, Source) and end.name in names:
                trace.filters.add((end.name, Indirect.JOIN))
