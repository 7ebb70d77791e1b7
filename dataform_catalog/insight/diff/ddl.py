"""What a script's CREATE statements need beyond their lineage: a table's keys, and a routine's body."""

import re
from collections.abc import Iterator
from contextlib import suppress

from dataform_catalog.insight.diff.keys import key_columns
from dataform_catalog.lineage import mask_literals
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.pipeline import ActionInstance

_CREATE = re.compile(
    r"\bCREATE (?:OR REPLACE )?(?:(?:EXTERNAL |SNAPSHOT )?TABLE|(?:MATERIALIZED )?VIEW) ?(?:IF NOT EXISTS ?)?"
    r"(?!FUNCTION\b)(?P<name>(?:`[^`]+`|[\w.:-])++)(?P<head>.*?)(?:\bAS\b|;|$)",
    re.IGNORECASE,
)
_PARTITION = re.compile(r"\bPARTITION BY\b(.*)", re.IGNORECASE)
_CLUSTER = re.compile(r"\bCLUSTER BY\b(.*?)(?:\bOPTIONS\b|\bWITH\b|$)", re.IGNORECASE)
_BODY = {
    "PROCEDURE": re.compile(r"\((.*?)(\bBEGIN\b.*)", re.IGNORECASE),
    "FUNCTION": re.compile(r"\((.*?)\bAS\b ?(.*)", re.IGNORECASE),
}
_PARAMETER = re.compile(r"(?:^|,) ?(?:(?:IN|OUT|INOUT) )?`?(\w+)", re.IGNORECASE)


def created_tables(instance: ActionInstance) -> dict[TableName, list[tuple[str, str]]]:
    """Each with its `key_columns`."""
    created = {}
    texts = (sql for script in instance.action.scripts for sql in (*script.before, *script.after))
    for sql in (mask_literals(sql) for sql in texts if "create" in sql.lower()):
        for match in _CREATE.finditer(sql):
            partition, cluster = _PARTITION.search(match["head"]), _CLUSTER.search(match["head"])
            with suppress(ValueError):
                table = TableName.parse(match["name"].replace("`", ""), instance.environment.default_project)
                created[table] = key_columns((), partition and partition[1], [cluster[1]] if cluster else ())
    return created


def routine_bodies(instance: ActionInstance) -> Iterator[tuple[str, set[str]]]:
    """Each as a script, with the folded names of its parameters."""
    for definition in instance.definitions:
        pattern = _BODY.get(definition.type)
        if definition.name and pattern and (match := pattern.search(mask_literals(definition.statement))):
            head, body = match.groups()
            parameters = _PARAMETER.findall(re.split(r"(?i)\bRETURNS\b", head)[0])
            yield f"SELECT {body}" if body.startswith("(") else body, set(map(fold, parameters))
