"""The rules that both readers share, so that a project gives the same actions from either."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Protocol

import yaml

from dataform_catalog.dataform.snapshot import ColumnDoc, Script
from dataform_catalog.names import TableName


class Target(Protocol):
    database: str
    schema: str
    name: str


class Column(Protocol):
    @property
    def path(self) -> Sequence[str]: ...
    @property
    def description(self) -> str: ...
    @property
    def bigquery_policy_tags(self) -> Sequence[str]: ...


def table_name(target: Target, project: str) -> TableName:
    """A target with no project takes `project`, the repository's."""
    return TableName((target.database or project).lower(), target.schema, target.name)


def column_docs(columns: Iterable[Column]) -> tuple[ColumnDoc, ...]:
    return tuple(
        ColumnDoc(_shared(tuple(column.path)), column.description or None, tuple(column.bigquery_policy_tags))
        for column in columns
        if column.path
    )


@lru_cache(maxsize=4096)
def _shared(path: tuple[str, ...]) -> tuple[str, ...]:
    """A project has far fewer names of columns than columns."""
    return path


def script(query: str, before: Iterable[str] = (), after: Iterable[str] = ()) -> Script:
    # `when(incremental(), ...)` leaves a blank operation in the other form.
    return Script(tuple(filter(str.strip, before)), query or None, tuple(filter(str.strip, after)))


def query_scripts(full: Script, incremental: Script | None = None) -> tuple[Script, ...]:
    """No script without a query, which is how an action compiled just in time arrives."""
    if full.query is None:
        return ()
    if incremental is None or incremental == Script():
        return (full,)
    incremental = Script(incremental.before, incremental.query or full.query, incremental.after)
    return (full,) if incremental == full else (full, incremental)


def operation_scripts(queries: Sequence[str]) -> tuple[Script, ...]:
    return (Script(before=tuple(queries)),) if queries else ()


def load_mode(load: object) -> str | None:
    """The mode in a data preparation's `load`, such as `{maximum: {columnName: day}}`."""
    return str(next(iter(load))).upper() if isinstance(load, dict) and load else None


def yaml_load_mode(contents: str) -> str | None:
    try:
        preparation = yaml.load(contents, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError):
        return None  # Lineage reads the same text, and reports the gap.
    match preparation:
        case {"configuration": {"load": load}}:
            return load_mode(load)
    return None
