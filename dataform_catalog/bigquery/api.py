"""Metadata from the BigQuery API. It starts no job and reads no rows."""

import json
import re
import unicodedata
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from google.cloud.bigquery import Client, DatasetReference

from dataform_catalog.bigquery.calls import Caller, Request
from dataform_catalog.bigquery.metadata import (
    WITHOUT_THE_API,
    Reason,
    RoutineMetadata,
    TableMetadata,
    Unavailable,
)
from dataform_catalog.bigquery.resources import table_metadata
from dataform_catalog.bigquery.routines import routine_metadata
from dataform_catalog.bigquery.wildcards import as_wildcard, newest_shard
from dataform_catalog.names import TableName
from dataform_catalog.patience import Patience

_LARGEST_PAGE = 1000

_PROJECT = re.compile(r"([a-z0-9][a-z0-9.-]*:)?[\w-]+", re.ASCII)
_DATASET = re.compile(r"\w{1,1024}(\.\w{1,1024})?", re.ASCII)
"""The dataset of a name of four parts is a catalog and a namespace."""
_TABLE_CATEGORIES = ("L", "M", "N", "Pc", "Pd", "Zs")
_MAX_TABLE_BYTES = 1024

_Dataset = tuple[str, str]


class BigQueryApi:
    def __init__(self, connect: Callable[[], Client], max_listed: int, patience: Patience) -> None:
        self._max_listed = max_listed
        self._caller = Caller(connect, patience, WITHOUT_THE_API)
        self._routines: dict[TableName, RoutineMetadata | Unavailable] = {}

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        found: dict[TableName, TableMetadata | Unavailable] = {**_misnamed(names)}
        sound = [name for name in names if name not in found]
        # tables.get makes up an answer for a wildcard, so a wildcard is never asked for by name.
        wildcards = [name for name in sound if name.is_wildcard]
        plain = [name for name in sound if not name.is_wildcard]
        listings: dict[_Dataset, list[str] | Unavailable] = {}

        def read(key: _Dataset | TableName) -> None:
            if isinstance(key, TableName):
                found[key] = self._table(key)
            else:
                listings[key] = self._table_ids(key)

        # In one batch, so that an outage is waited for once.
        batch: list[_Dataset | TableName] = [*(name[:2] for name in wildcards), *plain]
        self._caller.each(read, batch)
        shards = {name: self._shard(name, listings[name[:2]]) for name in wildcards}
        self._caller.each(read, [s for s in shards.values() if isinstance(s, TableName) and s not in found])
        for name, shard in shards.items():
            found[name] = shard if isinstance(shard, Unavailable) else _sampled(name, found[shard])
        return {name: found[name] for name in names}

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        """Each is read once, however many actions and repositories call it."""
        known = self._routines
        known.update(_misnamed(names))
        known.update(self._caller.each(self._routine, [name for name in names if name not in known]))
        return {name: known[name] for name in names}

    def _table(self, name: TableName) -> TableMetadata | Unavailable:
        # Built from parts, since the client's parser misreads some dotted names.
        send = partial(Client.get_table, table=DatasetReference(*name[:2]).table(name.name))
        table = self._caller.call(Request(f"table {name}", "bigquery.tables.get", send, _read_table))
        if isinstance(table, Unavailable):
            return table
        # The answer's spelling is wanted, but its project could be a number.
        return replace(table, name=table.name._replace(project=name.project))

    def _table_ids(self, dataset: _Dataset) -> list[str] | Unavailable:
        """Stops as soon as it has passed the limit."""
        reference = DatasetReference(*dataset)
        subject = f"dataset {'.'.join(dataset)}"
        size = min(_LARGEST_PAGE, self._max_listed + 1)

        def send(token: str | None, client: Client, **options: Any) -> None:
            next(client.list_tables(reference, page_token=token, page_size=size, **options).pages)

        table_ids: list[str] = []
        token = None
        # Pages can be empty, so their number has a bound of its own.
        for _ in range(self._max_listed + _LARGEST_PAGE):
            request = Request(subject, "bigquery.tables.list", partial(send, token), _read_table_ids)
            page = self._caller.call(request)
            if isinstance(page, Unavailable):
                return page
            table_ids += page[0]
            if not page[1] or len(table_ids) > self._max_listed:
                return table_ids
            if page[1] == token:
                break
            token = page[1]
        return Unavailable(Reason.UNREADABLE, f"The listing of {subject} never ended. Check any proxy.")

    def _shard(self, wildcard: TableName, listing: list[str] | Unavailable) -> TableName | Unavailable:
        if isinstance(listing, Unavailable):
            return listing
        return newest_shard(wildcard, listing, self._max_listed)

    def _routine(self, name: TableName) -> RoutineMetadata | Unavailable:
        reference = DatasetReference(*name[:2]).routine(name.name)  # type: ignore[no-untyped-call]
        send = partial(Client.get_routine, routine_ref=reference)
        read = partial(routine_metadata, name)
        return self._caller.call(Request(f"routine {name}", "bigquery.routines.get", send, read))


def _read_table(content: bytes) -> TableMetadata:
    return table_metadata(json.loads(content))


def _read_table_ids(content: bytes) -> tuple[list[str], str | None]:
    page = json.loads(content)
    return [table["tableReference"]["tableId"] for table in page.get("tables", ())], page.get("nextPageToken")


def _sampled(wildcard: TableName, shard: TableMetadata | Unavailable) -> TableMetadata | Unavailable:
    if isinstance(shard, TableMetadata):
        return as_wildcard(wildcard, shard)
    if shard.reason is Reason.NOT_FOUND:
        message = f"The newest shard of {wildcard} was dropped while it was read. The next run tries again."
        return Unavailable(Reason.UNREADABLE, message)
    return shard


def _misnamed(names: Collection[TableName]) -> dict[TableName, Unavailable]:
    """The client does not escape `#`, `?` or `/`, so such a name would fetch some other resource."""
    return {
        name: Unavailable(
            Reason.UNREADABLE, f"{str(name)!r} is not a name that BigQuery allows. Mend it in the project."
        )
        for name in names
        if not _is_allowed(name)
    }


def _is_allowed(name: TableName) -> bool:
    return bool(
        _PROJECT.fullmatch(name.project)
        and _DATASET.fullmatch(name.dataset)
        and all(unicodedata.category(c).startswith(_TABLE_CATEGORIES) for c in name.name.removesuffix("*"))
        and 0 < len(name.name.encode()) <= _MAX_TABLE_BYTES
    )
