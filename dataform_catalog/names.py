"""Identity of BigQuery tables and Dataform repositories."""

import hashlib
from typing import NamedTuple, Self

LOCAL = "local"
SCOPE_PREFIX = "dataform:"
MAX_NAME_LENGTH = 255
NO_PROJECT = ""
"""In the name of a process entity, which lives on the Dataform System and not on a project's."""


class TableName(NamedTuple):
    """A BigQuery table, view, routine or wildcard. Tables match with case."""

    project: str
    dataset: str
    name: str

    @classmethod
    def parse(cls, dotted: str, default_project: str | None = None) -> Self:
        """Reads `[project.]dataset.table`, dropping a partition decorator.

        In a lakehouse table's `project.catalog.namespace.table`, the two middle parts are the dataset.
        """
        parts = dotted.partition("$")[0].split(".")
        if ":" in dotted:  # A domain-scoped project (`example.com:p`) holds dots.
            end = next((at for at, part in enumerate(parts[:-2]) if ":" in part), 0) + 1
            parts[:end] = [".".join(parts[:end])]
        if len(parts) == 2 and default_project:
            parts.insert(0, default_project)
        if len(parts) not in (3, 4) or not all(parts):
            raise ValueError(f"{dotted!r} is not a table name of the form project.dataset.table")
        return cls(parts[0].lower(), ".".join(parts[1:-1]), parts[-1])

    @property
    def is_wildcard(self) -> bool:
        return self.name.endswith("*")

    def matches(self, table: "TableName") -> bool:
        """Whether a query of this wildcard reads `table`, which need not be a shard."""
        return self._suffix(table) is not None and not table.is_wildcard

    def shard_suffix(self, table: "TableName") -> str | None:
        """The all-digit suffix that makes `table` a shard of this wildcard."""
        suffix = self._suffix(table)
        return suffix if suffix and suffix.isascii() and suffix.isdigit() else None

    def covers(self, table: "TableName") -> bool:
        """Whether `table` is a shard or a narrower pattern of this wildcard."""
        if table.is_wildcard:
            return self._suffix(table) is not None
        return self.shard_suffix(table) is not None

    def _suffix(self, table: "TableName") -> str | None:
        prefix = self.name[:-1]
        if self[:2] == table[:2] and self.is_wildcard and table.name.startswith(prefix):
            return table.name[len(prefix) :]
        return None

    def __str__(self) -> str:
        return f"{self.project}.{self.dataset}.{self.name}"


class ColumnName(NamedTuple):
    """A top-level column, spelled as its table's schema spells it."""

    table: TableName
    name: str

    def __str__(self) -> str:
        return f"{self.table}.{self.name}"


class FieldName(NamedTuple):
    """A column, or a field nested in one. Arrays are transparent: `lines.sku` is that of every line."""

    table: TableName
    path: tuple[str, ...]
    """The column's name, then those of the fields."""

    @property
    def column(self) -> ColumnName:
        return ColumnName(self.table, self.path[0])

    @property
    def folded(self) -> "FieldName":
        return FieldName(self.table, tuple(map(fold, self.path)))

    def __str__(self) -> str:
        return f"{self.table}.{'.'.join(self.path)}"


def fold(column: str) -> str:
    """The form in which column names are compared: BigQuery ignores their case."""
    return column.lower()


class RepositoryName(NamedTuple):
    """A Dataform repository. It prints as its resource name, which is also what orders repositories."""

    project: str
    location: str
    id: str

    @classmethod
    def parse(cls, resource_name: str) -> Self:
        match resource_name.split("/"):
            case ["projects", project, "locations", location, "repositories", id_] if (
                project and location and id_
            ):
                return cls(project, location, id_)
        raise ValueError(f"{resource_name!r} is not of the form projects/P/locations/L/repositories/R")

    @classmethod
    def from_partition_key(cls, key: str) -> Self:
        return cls(*key.rsplit(".", 2))

    @classmethod
    def from_scope(cls, scope: str) -> Self:
        return cls(*scope.removeprefix(SCOPE_PREFIX).split("/", 2))

    @property
    def is_local(self) -> bool:
        return self.location == LOCAL

    @property
    def partition_key(self) -> str:
        return f"{self.project}.{self.location}.{self.id}"

    @property
    def scope(self) -> str:
        """The scope of its flows, and the start of its action ids and suite codes."""
        return f"{SCOPE_PREFIX}{self.project}/{self.location}/{self.id}"

    def action_id(self, canonical_target: TableName) -> str:
        return f"{self.scope}:{canonical_target}"

    def __str__(self) -> str:
        return f"projects/{self.project}/locations/{self.location}/repositories/{self.id}"


def environment_order(name: str) -> tuple[bool, bool, str]:
    """Sort key: where environments disagree, the first one wins."""
    return (name != "production", name != "prod", name)


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def shorten(name: str) -> str:
    """Fits a name or code into Blindata's limit; the hash keeps cut names apart."""
    if len(name) <= MAX_NAME_LENGTH:
        return name
    tail = f"~{digest(name)}"
    return name[: MAX_NAME_LENGTH - len(tail)] + tail
