"""The catalog as one HTML page that loads nothing else."""

import base64
import hashlib
import json
from importlib.resources import files
from string import Template

from dataform_catalog.insight.explorer.data import page_data
from dataform_catalog.project.graph import Graph

# They share one scope, and run in this order.
_SCRIPTS = (
    *("dom.js", "catalog.js", "words.js", "answers.js", "address.js", "search.js", "gaps.js"),
    *("neighbourhood.js", "cards.js", "lines.js", "lineage.js", "formula.js", "hops.js"),
    *("panel.js", "columns.js", "table_page.js", "overview.js", "sidebar.js", "app.js"),
)
_STYLES = ("page.css", "sidebar.css", "lineage.css", "panel.css")


def render_page(graph: Graph) -> str:
    script = '"use strict";\n' + "\n".join(map(_read, _SCRIPTS))
    style = "\n".join(map(_read, _STYLES))
    policy = (
        f"default-src 'none'; script-src '{_digest(script)}'; style-src '{_digest(style)}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
    # With no "<" left, no text can close the script element or open a comment in it.
    data = json.dumps(page_data(graph), separators=(",", ":")).replace("<", "\\u003c")
    return Template(_read("page.html")).substitute(policy=policy, style=style, script=script, data=data)


def _read(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")


def _digest(source: str) -> str:
    return f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}"
