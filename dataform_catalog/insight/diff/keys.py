"""The columns that a table's own settings name. Without one of them, its action fails."""

import re
from collections.abc import Iterable

from dataform_catalog.names import fold

# The first name that is not a function's: in DATE_TRUNC(day, MONTH), MONTH is no column.
_PARTITION_COLUMN = re.compile(r"`([^`]+)`|\b([^\W\d]\w*+)(?!\s*\()")


def key_columns(
    unique_key: Iterable[str], partition_by: str | None, cluster_by: Iterable[str]
) -> list[tuple[str, str]]:
    """Pairs of a folded column name and the setting that names it."""
    match = _PARTITION_COLUMN.search(partition_by or "")
    named = {
        "unique key": unique_key,
        "partition": [match[1] or match[2]] if match else [],
        "cluster": cluster_by,
    }
    return [
        (fold(name.strip(" `")), setting)
        for setting, entries in named.items()
        for entry in entries
        for name in entry.split(",")
    ]
