"""The catalog as one HTML page that loads nothing else."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template
from typing import Any

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Properties
from dataform_catalog.project.graph import Graph, Node, Table
from dataform_catalog.project.graph.gaps import MEANINGS

# They share one scope, and run in this order.
_SCRIPTS = ("dom.js", "catalog.js", "layout.js", "lineage.js", "pages.js", "app.js")
_STYLES = ("page.css", "lineage.css")
_WHOLE_TABLE = -1
_UNTRACED = "UNTRACED"
_BOOKKEEPING = {properties.DESCRIPTION_HASH, properties.COLUMNS_PENDING, properties.NESTED_FIELDS}


def render_page(graph: Graph) -> str:
    script = '"use strict";\n' + "\n".join(map(_read, _SCRIPTS))
    style = "\n".join(map(_read, _STYLES))
    policy = (
        f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    # With no "<" left, no text can close the script element or open a comment in it.
    data = json.dumps(_data(graph), separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(policy=policy, style=style, script=script, data=data)


def _read(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"


def _data(graph: Graph) -> dict[str, Any]:
    """Links, the bulk of a large catalog, name their ends by position."""
    tables = [graph.tables[name] for name in sorted(graph.tables)]
    places: dict[Node, tuple[int, int]] = {}
    for index, table in enumerate(tables):
        for position, node in enumerate((Node(table.name), *table.columns), start=_WHOLE_TABLE):
            places[node] = index, position
    links = {
        (*places[link.source.top], *places[link.target.top], _UNTRACED if link.may_carry else link.how)
        for links in graph.downstream.values()
        for link in links
    }
    return {
        "tables": [_table(graph, table) for table in tables],
        "links": sorted(links),
        "checkCount": len({check.code for table in tables for check in table.checks if check.enabled}),
        "gaps": {code: message for code, (message, _) in MEANINGS.items()},
    }


def _table(graph: Graph, table: Table) -> dict[str, Any]:
    label = table.label
    return {
        "name": table.name,
        "label": label,
        "group": table.name.removesuffix(label).removesuffix("."),
        "holdsData": table.holds_data,
        "columns": [
            _given(
                name=one.name,
                type=one.type,
                description=one.description,
                properties=_shown(one.properties),
            )
            for one in table.fields.values()
        ],
        **_given(
            type=table.type,
            description=table.description,
            properties=_shown(table.properties),
            checks=[
                _given(
                    name=check.name,
                    description=check.description,
                    disabled=not check.enabled,
                    file=check.file,
                    lastRun=check.last_run and properties.timestamp(check.last_run),
                    columns=sorted(check.tested[table.name]),
                )
                for check in table.checks
            ],
        ),
    }


def _shown(stored: Properties) -> dict[str, str]:
    return {name: stored[name] for name in sorted(stored) if name not in _BOOKKEEPING}


def _given(**values: object) -> dict[str, object]:
    return {name: value for name, value in values.items() if value}
