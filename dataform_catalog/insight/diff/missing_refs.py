"""A `ref()` to a table that is gone leaves no dependency, only a compilation error and a hole in the SQL."""

import re
from typing import NamedTuple

from dataform_catalog.names import TableName

_MESSAGE = re.compile(r'(?:Could not resolve|Action "(?P<action>[^"]+)" depends on) "?(?P<reference>.+)')
_PART = re.compile(r'"(database|schema|name)":\s*"([^"]+)"')


class MissingRef(NamedTuple):
    file: str
    action: str | None
    """The dotted target of the action that refers to it."""
    project: str | None
    dataset: str | None
    name: str

    def could_mean(self, table: TableName) -> bool:
        return all(part in (None, own) for part, own in zip(self[2:], table, strict=True))


def is_missing_ref(message: str) -> bool:
    return _MESSAGE.search(message) is not None


def missing_refs(errors: tuple[tuple[str, str], ...]) -> list[MissingRef]:
    found = []
    for file, message in errors:
        if match := _MESSAGE.search(message):
            parts = dict(_PART.findall(match["reference"]))
            name = parts.get("name") or match["reference"].partition('"')[0]
            found.append(MissingRef(file, match["action"], parts.get("database"), parts.get("schema"), name))
    return found
