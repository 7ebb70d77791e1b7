"""Metadata from `bigquery.tablesFile`: a JSON array of table resources."""

import json
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from pydantic import ValidationError

from dataform_catalog.bigquery.metadata import Reason, RoutineMetadata, TableMetadata, Unavailable
from dataform_catalog.bigquery.resources import table_metadata
from dataform_catalog.bigquery.wildcards import as_wildcard, newest_shard
from dataform_catalog.config import Limits
from dataform_catalog.errors import InputError
from dataform_catalog.files import read_bytes
from dataform_catalog.names import TableName

_SHAPE = (
    "bigquery.tablesFile must be a JSON array, [{...}, {...}], with what "
    "`bq show --format=json PROJECT:DATASET.TABLE` prints for each table."
)


class TablesFile:
    def __init__(self, path: Path, limits: Limits) -> None:
        self._path = path
        self._max_listed = limits.max_tables_listed_per_dataset
        self._tables = _read(path, limits.max_file_bytes)
        self._table_ids: dict[tuple[str, str], list[str]] = defaultdict(list)
        for name in self._tables:
            self._table_ids[name[:2]].append(name.name)

    def tables(self, names: Collection[TableName]) -> dict[TableName, TableMetadata | Unavailable]:
        return {name: self._table(name) for name in names}

    def routines(self, names: Collection[TableName]) -> dict[TableName, RoutineMetadata | Unavailable]:
        return dict.fromkeys(names, Unavailable(Reason.SWITCHED_OFF, "A tables file holds no routines."))

    def _table(self, name: TableName) -> TableMetadata | Unavailable:
        if name.is_wildcard and name[:2] in self._table_ids:
            shard = newest_shard(name, self._table_ids[name[:2]], self._max_listed)
            if isinstance(shard, Unavailable):
                return self._tables.get(name, shard)
            return as_wildcard(name, self._tables[shard])
        # The message can reach a shared report, so it leaves out the folders.
        return self._tables.get(name) or Unavailable(
            Reason.NOT_FOUND,
            f"{name} is not in {self._path.name} (bigquery.tablesFile). "
            "Add what `bq show --format=json` prints for it.",
        )


def _read(path: Path, max_bytes: int) -> dict[TableName, TableMetadata]:
    tables: dict[TableName, TableMetadata] = {}
    for number, entry in enumerate(_entries(path, max_bytes), start=1):
        try:
            table = table_metadata(entry)
        except ValidationError as error:
            raise InputError(f"{path}, entry {number}{_label(entry)}: {_fault(error)}. {_SHAPE}") from None
        if tables.setdefault(table.name, table) != table:
            raise InputError(
                f"{path}, entry {number}: {table.name} is listed twice, with different contents. Keep one."
            )
    return tables


def _entries(path: Path, max_bytes: int) -> list[object]:
    try:
        entries = json.loads(read_bytes(path, max_bytes))
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise InputError(f"{path} is not valid JSON at {where}: {error.msg}. {_SHAPE}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not Unicode text. Save it as UTF-8.") from None
    except (ValueError, RecursionError):
        raise InputError(f"{path} holds a number too long or nesting too deep to read. {_SHAPE}") from None
    if not isinstance(entries, list):
        raise InputError(f"{path} does not hold an array. {_SHAPE}")
    return entries


def _label(entry: object) -> str:
    match entry:
        case {"tableReference": {"tableId": str(table_id)}} if table_id:
            return f" ({table_id})"
    return ""


def _fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    where = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in fault["loc"])
    problems = {
        "missing": "is missing",
        "model_type": "must be an object",
        "recursion_loop": "is nested too deeply",
    }
    problem = problems.get(fault["type"], fault["msg"].removeprefix("Input ").removeprefix("String "))
    return f"{where.lstrip('.')[:200] or 'it'} {problem}"
