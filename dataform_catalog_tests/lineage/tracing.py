"""The cases, and a small schema for tests that spell out their SQL."""

import json
from pathlib import Path

from dataform_catalog.lineage import trace, trace_script
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.names import TableName
from dataform_catalog.sql.tokens import LOOKAHEAD, Tokens
from dataform_catalog.sql.types import Column, parse_type


def _cases():
    for path in sorted((Path(__file__).parent / "cases").glob("*.json")):
        content = json.loads(path.read_text(encoding="utf-8"))
        for case in content["cases"]:
            yield {**case, "id": f"{path.stem}/{case['id']}", "tables": content["tables"]}


CASES = list(_cases())


def trace_case(case, sql=None, tables=None):
    if tables is None:
        tables = dict(case["tables"])
        if "target" in case:
            tables[case["target"]] = case["target_columns"]
    return trace(sql or case["sql"], tables, default_project="acme-analytics", target=case.get("target"))


def tokens(sql):
    """Each token's key, start and end."""
    stream = Tokens([sql])
    return list(zip(stream.keys, stream.starts, stream.ends, strict=True))[:-LOOKAHEAD]


def dotted_edges(result):
    return {(str(source), str(target)) for source, target in (*result.table_edges, *result.column_edges)}


def dotted_fields(result):
    return {(str(source), str(target)) for source, target in result.field_edges}


def _columns(text):
    return [dict(zip(("name", "type"), column.split(" ", 1), strict=True)) for column in text.split("; ")]


TABLES = {
    "p.d.orders": _columns("id INT64; buyer INT64; total NUMERIC; status STRING"),
    "p.d.buyers": _columns("id INT64; name STRING; home STRUCT<city STRING, zip STRING>; tags ARRAY<STRING>"),
    "p.d.log": _columns("id INT64; note STRING"),
    "p.d.events_*": _columns("day STRING; kind STRING"),
    "p.d.events_1999": _columns("old STRING"),
}
OUT = TableName("p", "d", "out")


def table(name):
    return TableName("p", "d", name)


def query(sql):
    return trace(sql, TABLES, default_project="p", target=str(OUT))


def script(sql):
    return trace(sql, TABLES, default_project="p")


class Known:
    """Tables as a sync gives them, with a record of what was asked."""

    def __init__(self, **schemas):
        self.asked = []
        self.schemas = {
            TableName.parse(name): Schema(
                tuple(Column(column["name"], parse_type(column["type"])) for column in columns)
            )
            for name, columns in TABLES.items()
        } | {table(name): schema for name, schema in schemas.items()}

    def look_up(self, name):
        self.asked.append(name)
        return name, self.schemas.get(name, UNKNOWN)


def action(before=(), sql=None, after=(), tables=None, **options):
    options = {"target": OUT if sql is not None else None, "max_sql_bytes": 100_000} | options
    return trace_script(before, sql, after, tables or Known(), default_project="p", **options)


def short(edge):
    return " > ".join(str(end).removeprefix("p.d.") for end in edge)


def columns(result):
    return set(map(short, result.column_edges))


def tables(result):
    return set(map(short, result.table_edges))


def reads(result):
    return {name.name: used for name, used in result.reads.items()}


def gaps(result):
    return [(gap.code, gap.target and gap.target.name) for gap in result.gaps]
