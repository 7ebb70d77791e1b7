"""Gathers what is known of each table: from BigQuery, else an earlier record, else the SQL that writes it."""

from collections.abc import Callable, Collection, Mapping

from dataform_catalog.bigquery.metadata import MetadataSource, TableMetadata
from dataform_catalog.bigquery.wildcards import newest_shard
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.names import TableName
from dataform_catalog.project.model import TableFacts, matched_by
from dataform_catalog.project.pipeline import Pipeline
from dataform_catalog.sql.types import Column, parse_type

StoredSchemas = Callable[[Collection[TableName]], Mapping[TableName, Schema]]
"""Gives the stored columns of tables that BigQuery did not give. Those that it leaves out may be inferred."""


class KnownTables:
    """Looking a table up reads nothing: `load_mentioned` then reads all the new ones at once."""

    def __init__(self, pipeline: Pipeline, metadata: MetadataSource, stored: StoredSchemas) -> None:
        self.facts: dict[TableName, TableFacts] = {}
        self.differing_shards: dict[TableName, TableName] = {}
        """Each shard whose columns differ from its wildcard's, with that wildcard. It is traced as itself."""
        self._pipeline = pipeline
        self._metadata = metadata
        self._stored = stored
        self._mentioned: set[TableName] = set()
        self._unread_shards: dict[TableName, TableFacts] = {}
        self._shard_schemas: dict[TableName, Schema | None] = {}
        self._matches: dict[TableName, list[TableName]] = {}
        self._wildcards = sorted(
            (name for name in pipeline.tables if name.is_wildcard), key=lambda name: -len(name.name)
        )
        self._load(pipeline.tables)

    def look_up(self, name: TableName) -> tuple[TableName, Schema]:
        if name in self.differing_shards:
            return name, self._shard_schemas[name] or UNKNOWN
        table, schema = self.peek(name)
        if table not in self.facts:
            self._mentioned.add(table)
        elif table.is_wildcard:
            self._note_shard(name, self.facts[table])
        return table, schema

    def peek(self, name: TableName) -> tuple[TableName, Schema]:
        """What is known already. A shard means its wildcard, unless an action builds or declares it."""
        if name not in self._pipeline.tables:
            name = next((wildcard for wildcard in self._wildcards if wildcard.covers(name)), name)
        facts = self.facts.get(name)
        return (facts.name, self.schema(facts)) if facts else (name, UNKNOWN)

    def schema(self, facts: TableFacts) -> Schema:
        """An inferred wildcard has the columns of the newest shard that the project knows."""
        matches = self.matches(facts.name) if facts.inferred else None
        if not matches:
            return facts.schema
        newest = newest_shard(facts.name, [table.name for table in matches], len(matches))
        if isinstance(newest, TableName):
            return self.facts[newest].schema
        # Which of them is the newest cannot be told, but it has what all of them have.
        first, *others = (self.facts[table].schema.columns for table in matches)
        return Schema(
            tuple(one for one in first if all(one in columns for columns in others)), complete=False
        )

    def matches(self, name: TableName) -> list[TableName]:
        if name.is_wildcard and name not in self._matches:
            self._matches[name] = matched_by(name, self.facts)
        return self._matches.get(name, [])

    def load_mentioned(self) -> bool:
        """Reads the tables and shards that were looked up since the last time. Tells if there were any."""
        mentioned, self._mentioned = self._mentioned, set()
        shards, self._unread_shards = self._unread_shards, {}
        if mentioned:
            self._load(mentioned)
        for shard, answer in self._metadata.tables(sorted(shards)).items() if shards else ():
            self._shard_schemas[shard] = _schema(answer) if isinstance(answer, TableMetadata) else None
            if self._shard_schemas[shard] not in (None, shards[shard].schema):
                self.differing_shards[shard] = shards[shard].name
        return bool(mentioned or shards)

    def _note_shard(self, name: TableName, wildcard: TableFacts) -> None:
        sample = wildcard.metadata.sample_shard if wildcard.metadata else None
        if sample not in (None, name.name) and not name.is_wildcard and name not in self._shard_schemas:
            self._unread_shards[name] = wildcard

    def _load(self, names: Collection[TableName]) -> None:
        answers = self._metadata.tables(sorted(names))
        unreadable = [name for name in names if not isinstance(answers[name], TableMetadata)]
        stored = self._stored(unreadable) if unreadable else {}
        infer = self._pipeline.config.capabilities.infer_columns
        self._matches.clear()
        for name, answer in answers.items():
            if isinstance(answer, TableMetadata):
                self.facts[name] = self.facts[answer.name] = TableFacts(answer.name, answer, _schema(answer))
            else:
                facts = TableFacts(name, answer, stored.get(name, UNKNOWN), infer and name not in stored)
                self.facts.setdefault(name, facts)


def _schema(metadata: TableMetadata) -> Schema:
    columns = tuple(Column(column.name, parse_type(column.type)) for column in metadata.columns)
    return Schema(columns, complete=bool(columns))
