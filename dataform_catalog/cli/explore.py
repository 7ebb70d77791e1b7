"""The `explore` command."""

from pathlib import Path

from dataform_catalog.cli.console import console, text
from dataform_catalog.cli.inputs import reading_config
from dataform_catalog.errors import InputError
from dataform_catalog.insight.explorer.html import render_page
from dataform_catalog.project.graph.from_catalog import read_graph
from dataform_catalog.wording import counted


def run_explore(config_file: Path | None, output: Path) -> None:
    graph = read_graph(reading_config(config_file))
    page = render_page(graph)
    try:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(page, encoding="utf-8")
    except OSError as error:
        raise InputError(
            f"Cannot write {output}: {error.strerror}. Name another file with --output."
        ) from None
    tables = counted(sum(table.holds_data for table in graph.tables.values()), "table")
    console(stderr=True).print(text(f"Wrote {tables}. Open ", (output.absolute().as_uri(), "bold")))
