"""The `explore` command."""

from pathlib import Path

from dataform_catalog.cli.console import console, text
from dataform_catalog.cli.source import Source
from dataform_catalog.files import replacing
from dataform_catalog.insight.explorer.html import render_page
from dataform_catalog.wording import counted


def run_explore(source: Source, output: Path) -> None:
    graph = source.graph()
    page = render_page(graph)
    with replacing(output, "Name another file with --output.") as file:
        file.write(page)
    tables = counted(sum(table.holds_data for table in graph.tables.values()), "table")
    console(stderr=True).print(text(f"Wrote {tables}. Open ", (output.resolve().as_uri(), "bold")))
