"""Builders of compiled graphs, shaped as `dataform compile --json` prints them.

    graph(
        declaration("src.raw.orders"),
        table("staging.orders", "select * from src.raw.orders", columns={"id": "The key."}),
        unique_key("staging.orders", "id"),
    )

A name is `[project.]dataset.table`, by default in the graph's project. Every action takes `description`,
`columns`, `tags`, `disabled`, `dependencies`, `file` and `canonical` (its name without suffix or prefix).
`columns` maps a dotted path to a description, or to `{"description": ..., "bigqueryPolicyTags": [...]}`.
Any other keyword is a key of the CLI's own, such as `uniqueKey`, `protected`, `preOps` or `bigquery`.
"""

import json

CORE_VERSION = "3.0.62"
ASSERTION_DATASET = "assertions"


def target(name):
    *project, dataset, table_name = name.rsplit(".", 2)
    return {"schema": dataset, "name": table_name, **({"database": project[0]} if project else {})}


def _action(
    section,
    name,
    /,
    *,
    description=None,
    columns=None,
    labels=None,
    dependencies=(),
    file=None,
    canonical=None,
    **keys,
):
    docs = [
        {"path": path.split("."), **(doc if isinstance(doc, dict) else {"description": doc})}
        for path, doc in (columns or {}).items()
    ]
    canonical_target = target(canonical or name)
    action = {
        "target": target(name),
        "canonicalTarget": canonical_target,
        "fileName": file or f"definitions/{canonical_target['name']}.sqlx",
        "dependencyTargets": [target(dependency) for dependency in dependencies],
        "actionDescriptor": _given(description=description, columns=docs, bigqueryLabels=labels),
        **keys,
    }
    return section, _given(**action)


def _given(**keys):
    return {key: value for key, value in keys.items() if value}


def table(name, query="select 1 as id", **keys):
    return _action("tables", name, type="table", enumType="TABLE", query=query, **keys)


def view(name, query="select 1 as id", **keys):
    """With `materialized=True`, a materialized view."""
    return _action("tables", name, type="view", enumType="VIEW", query=query, **keys)


def incremental(name, query="select 1 as id", incremental_query=None, **keys):
    defaults = {
        "incrementalQuery": incremental_query or query,
        "incrementalPreOps": keys.get("preOps"),
        "incrementalPostOps": keys.get("postOps"),
    }
    return _action("tables", name, type="incremental", enumType="INCREMENTAL", query=query, **defaults | keys)


def declaration(name, **keys):
    return _action("declarations", name, **keys)


def operation(name, *queries, has_output=False, **keys):
    return _action("operations", name, queries=list(queries), hasOutput=has_output, **keys)


def assertion(name, query="select 1 as id limit 0", **keys):
    return _action("assertions", name, query=query, **keys)


def _built_in(parent, ending, query, dataset=ASSERTION_DATASET, **keys):
    built = target(parent)
    project = f"{built['database']}." if "database" in built else ""
    name = f"{project}{dataset}.{built['schema']}_{built['name']}_assertions_{ending}"
    keys = {"file": f"definitions/{built['name']}.sqlx", **keys}
    query = query.replace("$PARENT", parent if project else f"$PROJECT.{parent}")
    return assertion(keys.pop("name", name), query, parentAction=built, dependencies=[parent], **keys)


def unique_key(parent, *columns, index=0, **keys):
    """The assertion of `uniqueKey`, or of entry `index` of `uniqueKeys`. `name` replaces its name."""
    key = ", ".join(columns)
    query = (
        f"\nSELECT\n  *\nFROM (\n  SELECT\n    {key},\n    COUNT(1) AS index_row_count\n"
        f"  FROM `$PARENT`\n  GROUP BY {key}\n  ) AS data\nWHERE index_row_count > 1\n"
    )
    return _built_in(parent, f"uniqueKey_{index}", query, **keys)


def row_conditions(parent, *conditions, non_null=(), **keys):
    def failing_rows(condition):
        literal = condition.replace("\\", "\\\\").replace("'", "\\'")
        return (
            f"\nSELECT\n  '{literal}' AS failing_row_condition,\n  *\n"
            f"FROM `$PARENT`\nWHERE NOT ({condition})\n"
        )

    every = [*conditions, *(f"{column} IS NOT NULL" for column in non_null)]
    return _built_in(parent, "rowConditions", "UNION ALL".join(map(failing_rows, every)), **keys)


def notebook(name, *cells, **keys):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True), "outputs": []} for cell in cells]
    keys = {"file": f"definitions/{target(name)['name']}.ipynb", **keys}
    return _action("notebooks", name, notebookContents=json.dumps({"cells": code, "nbformat": 4}), **keys)


def data_preparation(name, query=None, *, yaml=None, load=None, **keys):
    """SQLX with `query` and a `load` such as `{"append": {}}`, or YAML."""
    keys = {"targets": [target(name)], "canonicalTargets": [target(keys.get("canonical") or name)], **keys}
    return _action("dataPreparations", name, query=query, dataPreparationYaml=yaml, load=load, **keys)


def unit_test(name, **keys):
    return _action("tests", name, testQuery="select 1", expectedOutputQuery="select 1", **keys)


def graph(*actions, project="acme", errors=(), core_version=CORE_VERSION):
    """`errors` are file names, or the CLI's own `{"fileName": ..., "message": ...}`."""
    faults = [
        error if isinstance(error, dict) else {"fileName": error, "message": "Unexpected token"}
        for error in errors
    ]
    compiled = {
        "projectConfig": _given(warehouse="bigquery", defaultSchema="dataform", defaultDatabase=project),
        "graphErrors": _given(compilationErrors=faults),
        "dataformCoreVersion": core_version,
    }
    for section, action in actions:
        compiled.setdefault(section, []).append(_in_project(action, project))
    return compiled


def _in_project(value, project):
    if isinstance(value, list | tuple):
        return [_in_project(item, project) for item in value]
    if isinstance(value, dict):
        default = _given(database=project) if value.keys() == {"schema", "name"} else {}
        return {key: _in_project(item, project) for key, item in value.items()} | default
    return value.replace("$PROJECT.", f"{project}." if project else "") if isinstance(value, str) else value


def write_graph(path, compiled):
    path.write_text(json.dumps(compiled, indent=4), encoding="utf-8")
    return path
