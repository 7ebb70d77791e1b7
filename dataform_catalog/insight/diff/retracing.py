"""Traces new SQL as if the removed columns were still there, to see which of them it would take."""

from collections import defaultdict
from collections.abc import Iterable

from dataform_catalog.dataform.snapshot import Script
from dataform_catalog.insight.diff.versions import Version
from dataform_catalog.lineage import trace_script
from dataform_catalog.lineage.result import Schema, Trace
from dataform_catalog.names import ColumnName, TableName
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql.types import Column

NEVER_NAMED = "<never named>"
"""A column given to each table that lost one. Only a star reads it."""


class Retracing:
    def __init__(self, new: Version, removed: Iterable[ColumnName]) -> None:
        self._new = new
        self._restored: defaultdict[TableName, list[Column]] = defaultdict(lambda: [Column(NEVER_NAMED)])
        for column in removed:
            self._restored[column.table].append(Column(column.name))

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        name = self._new.project.spell(name)
        schema = self._new.schema(name)
        if not schema.complete:
            # Columns that were inferred from their use can rest on the very name in question.
            given = self._new.columns(name) if name in self._new.builders else {}
            schema = Schema(tuple(map(Column, given.values())), complete=False)
        return name, schema.with_columns(self._restored.get(name, ()))

    def trace(self, instance: ActionInstance, scripts: Iterable[Script]) -> Trace:
        return Trace.merged(
            trace_script(
                script.before,
                script.query,
                script.after,
                self,
                default_project=instance.environment.default_project,
                target=instance.action.target if script.query and instance.moves_data else None,
                max_sql_bytes=self._new.pipeline.config.limits.max_sql_bytes,
            )
            for script in scripts
        )
