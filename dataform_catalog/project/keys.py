"""The columns that a table's own settings name. Without one of them, its action fails."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from dataform_catalog.dataform.snapshot import Action
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_expressions
from dataform_catalog.sql.tokens import SqlError

_PSEUDO_COLUMNS = ("_PARTITIONDATE", "_PARTITIONTIME")


class KeyColumn(NamedTuple):
    setting: str
    """As a config block spells it."""
    role: str
    """In words."""
    path: tuple[str, ...]


def key_columns(
    unique_key: Iterable[str],
    partition_by: str | None,
    cluster_by: Iterable[str],
    update_partition_filter: str | None = None,
) -> list[KeyColumn]:
    # Dataform puts the table's alias before the filter, so only its first name is certainly a column.
    filtered = list(_paths([update_partition_filter]))[:1]
    return [
        *(KeyColumn("uniqueKey", "unique key", path) for path in _paths(unique_key)),
        *(KeyColumn("partitionBy", "partition", path) for path in _paths([partition_by])),
        *(KeyColumn("clusterBy", "cluster", path) for path in _paths(cluster_by)),
        *(KeyColumn("updatePartitionFilter", "partition filter", path) for path in filtered),
    ]


def keys_of(action: Action) -> list[KeyColumn]:
    # Without a unique key Dataform may only insert, and then it never uses the filter.
    merge_filter = action.update_partition_filter if action.unique_key else None
    return key_columns(action.unique_key, action.partition_by, action.cluster_by, merge_filter)


def _paths(texts: Iterable[str | None]) -> Iterator[tuple[str, ...]]:
    for text in filter(None, texts):
        with suppress(SqlError):
            for node in s.walk(read_expressions(text)):
                if isinstance(node, s.Path) and node.parts[0].upper() not in _PSEUDO_COLUMNS:
                    yield tuple(node.parts)
