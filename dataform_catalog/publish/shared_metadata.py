"""Lets repositories of one sweep share a table's metadata, and keeps it no longer than they need it."""

from collections import Counter
from collections.abc import Collection

from dataform_catalog.bigquery.metadata import MetadataSource, RoutineMetadata, TableMetadata, Unavailable
from dataform_catalog.names import TableName


class SharedMetadata:
    def __init__(self, source: MetadataSource) -> None:
        self._source = source
        self._readers: Counter[TableName] = Counter()
        self._kept: dict[TableName, TableMetadata | Unavailable] = {}

    def expect(self, names: Collection[TableName]) -> None:
        self._readers.update(names)

    def release(self, names: Collection[TableName]) -> None:
        self._readers.subtract(names)
        self._kept = {name: answer for name, answer in self._kept.items() if self._readers[name] > 0}

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        self._kept.update(self._source.tables([name for name in names if name not in self._kept]))
        return {name: self._kept[name] for name in names}

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        return self._source.routines(names)
