"""The columns of tables that BigQuery does not give, from the SQL that writes and reads them."""

from collections import defaultdict
from functools import lru_cache
from itertools import chain

from dataform_catalog.lineage.result import Schema, Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.project.tables import KnownTables
from dataform_catalog.sql.types import Column, Type


@lru_cache(maxsize=256)
def inferred_type_text(type_: Type | None) -> str | None:
    """None for a type that is uncertain, unless it is a struct, whose field names are worth keeping."""
    if type_ and (type_.is_certain or (type_.element or type_).fields):
        return str(type_)
    return None


class Inference:
    def __init__(self, tables: KnownTables) -> None:
        self._tables = tables
        self.writers: defaultdict[TableName, dict[ActionInstance, Schema]] = defaultdict(dict)
        self._shown: defaultdict[TableName, dict[str, str]] = defaultdict(dict)
        """The columns that SQL certainly takes from a table or gives it, by folded name."""

    def note_write(self, table: TableName, writer: ActionInstance, schema: Schema) -> bool:
        """A table has the columns that its own action gives it. Tells whether its readers must look again."""
        facts = self._tables.facts.get(table)
        if facts is None:
            return False
        writers = self.writers[table]
        writers[writer] = schema
        own = (one for one in writers if one.entity == table)
        complete = (one for one in writers if writers[one].complete)
        best = next(chain(own, complete, writers))
        before, facts.written = facts.written, writers[best]
        if facts.inferred:
            facts.schema = facts.written
        return facts.inferred and before != facts.written

    def note_use(self, trace: Trace) -> None:
        """A table whose columns are not all known has at least those that SQL takes from it or gives it."""
        for table, names in trace.reads.items():
            if self._may_have_more_columns(table):
                for name in sorted(names):
                    self._shown[table].setdefault(fold(name), name)
        for table, name in sorted(
            end for edge in trace.column_edges for end in edge if self._may_have_more_columns(end.table)
        ):
            self._shown[table].setdefault(fold(name), name)
        for table, schema in trace.writes.items():
            if self._may_have_more_columns(table):
                self._shown[table] = {fold(one.name): one.name for one in schema.columns} | self._shown[table]

    def only_shown(self, table: TableName) -> list[str]:
        """The columns that use has shown, beyond those of its schema."""
        if table not in self._shown:
            return []
        known = self._tables.facts[table].column_names
        return [name for folded, name in sorted(self._shown[table].items()) if folded not in known]

    def with_shown(self, table: TableName, schema: Schema) -> Schema:
        return schema.with_columns(map(Column, self.only_shown(table)))

    def finish(self) -> None:
        for table, facts in self._tables.facts.items():
            if facts.inferred:
                facts.schema = self._tables.schema(facts)
                if not facts.schema.complete:
                    facts.schema = self.with_shown(table, facts.schema)

    def _may_have_more_columns(self, table: TableName) -> bool:
        facts = self._tables.facts.get(table)
        return facts is not None and not facts.schema.complete
