"""Gathers what is known of each table: from BigQuery, else the catalog, else the SQL that writes it."""

from collections.abc import Callable, Collection, Mapping

from dataform_catalog.bigquery.metadata import MetadataSource, TableMetadata
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.names import TableName
from dataform_catalog.project.model import TableFacts
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.sql.types import Column, parse_type

StoredSchemas = Callable[[Collection[TableName]], Mapping[TableName, Schema]]
"""The catalog's word on tables that BigQuery did not give. Those that it leaves out may be inferred."""


class KnownTables:
    """Looking a table up reads nothing: `load_mentioned` then reads all the new ones at once."""

    def __init__(self, pipeline: Pipeline, metadata: MetadataSource, stored: StoredSchemas) -> None:
        self.facts: dict[TableName, TableFacts] = {}
        self._pipeline = pipeline
        self._metadata = metadata
        self._stored = stored
        self._mentioned: set[TableName] = set()
        self._wildcards = sorted(
            (name for name in pipeline.tables if name.is_wildcard), key=lambda name: -len(name.name)
        )
        self._load(pipeline.tables)

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name not in self._pipeline.tables:
            name = next((wildcard for wildcard in self._wildcards if wildcard.covers(name)), name)
        if facts := self.facts.get(name):
            return facts.name, facts.schema
        self._mentioned.add(name)
        return name, UNKNOWN

    def load_mentioned(self) -> bool:
        """Whether there were any."""
        mentioned, self._mentioned = self._mentioned, set()
        if mentioned:
            self._load(mentioned)
        return bool(mentioned)

    def _load(self, names: Collection[TableName]) -> None:
        answers = self._metadata.tables(sorted(names))
        unreadable = [name for name in names if not isinstance(answers[name], TableMetadata)]
        stored = self._stored(unreadable) if unreadable else {}
        infer = self._pipeline.config.capabilities.infer_columns
        for name, answer in answers.items():
            if isinstance(answer, TableMetadata):
                columns = tuple(Column(column.name, parse_type(column.type)) for column in answer.columns)
                facts = TableFacts(answer.name, answer, Schema(columns, complete=bool(columns)))
                self.facts[name] = self.facts[answer.name] = facts
            else:
                facts = TableFacts(name, answer, stored.get(name, UNKNOWN), infer and name not in stored)
                self.facts.setdefault(name, facts)
