"""Chooses the shard whose columns stand for a wildcard."""

import re
from collections.abc import Collection
from dataclasses import replace
from string import digits

from dataform_catalog.bigquery.metadata import Reason, TableMetadata, Unavailable
from dataform_catalog.names import TableName

_DATE = re.compile(r"(19|20)\d\d((0[1-9]|1[0-2])([0-3]\d(\d\d){0,3})?)?")
"""A year, then perhaps its month, day, hour, minute and second."""


def newest_shard(wildcard: TableName, table_ids: Collection[str], max_listed: int) -> TableName | Unavailable:
    """`table_ids` are those of the wildcard's dataset."""
    dataset = f"{wildcard.project}.{wildcard.dataset}"
    if len(table_ids) > max_listed:
        return Unavailable(
            Reason.NO_SHARD,
            f"{dataset} has more than {max_listed:,} tables, so the newest shard of {wildcard.name} is not "
            "known. Raise limits.maxTablesListedPerDataset.",
        )
    prefix = wildcard.name[:-1]
    tables = (wildcard._replace(name=table_id) for table_id in table_ids if table_id.startswith(prefix))
    # The prefix can hold part of the number, as in `events_2024*`.
    start = len(prefix.rstrip(digits))
    shards = {table.name[start:]: table for table in tables if wildcard.shard_suffix(table)}
    if not shards:
        return Unavailable(
            Reason.NO_SHARD,
            f"No table in {dataset} is named {prefix} followed by digits alone. Check the wildcard's prefix.",
        )
    # Dates of different grain compare from the left (202402 is after 20240131), counters by value.
    if all(map(_DATE.fullmatch, shards)):
        return shards[max(shards)]
    width = max(map(len, shards))
    return shards[max(shards, key=lambda number: (number.zfill(width), number))]


def as_wildcard(wildcard: TableName, shard: TableMetadata) -> TableMetadata:
    return replace(shard, name=shard.name._replace(name=wildcard.name), sample_shard=shard.name.name)
