"""The `impact` command."""

from pathlib import Path

from dataform_catalog.cli.console import console, print_json
from dataform_catalog.cli.impact_tree import tree_lines
from dataform_catalog.cli.inputs import reading_config
from dataform_catalog.errors import InputError
from dataform_catalog.insight.impact.as_json import to_json
from dataform_catalog.insight.impact.selection import select
from dataform_catalog.insight.impact.walk import find_impact
from dataform_catalog.project.graph.from_catalog import read_graph


def run_impact(
    name: str | None, policy_tag: str | None, config_file: Path | None, *, upstream: bool, as_json: bool
) -> None:
    if not (name or policy_tag):
        raise InputError("Name a table, a column or a glob such as '*.email', or give --policy-tag.")
    config = reading_config(config_file)
    graph = read_graph(config)
    impact = find_impact(graph, select(graph, name, policy_tag), upstream=upstream)
    if not (config.capabilities.lineage and config.capabilities.column_lineage):
        warning = "capabilities.lineage or columnLineage is off, so the catalog may lack flows."
        console(stderr=True).print(warning, style="yellow")
    if as_json:
        print_json(to_json(impact))
    else:
        output = console()
        for line in tree_lines(impact):
            output.print(line)
