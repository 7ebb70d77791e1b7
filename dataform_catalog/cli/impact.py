"""The `impact` command."""

from dataform_catalog.cli.console import console, print_json
from dataform_catalog.cli.impact_tree import tree_lines
from dataform_catalog.cli.source import Source
from dataform_catalog.errors import InputError
from dataform_catalog.insight.impact.as_json import to_json
from dataform_catalog.insight.impact.selection import select
from dataform_catalog.insight.impact.walk import find_impact


def run_impact(
    source: Source,
    name: str | None,
    policy_tag: str | None,
    *,
    upstream: bool,
    values_only: bool,
    as_json: bool,
) -> None:
    if not (name or policy_tag):
        raise InputError("Name a table, a column or a glob such as '*.email', or give --policy-tag.")
    graph = source.graph()
    impact = find_impact(graph, select(graph, name, policy_tag), upstream=upstream, values_only=values_only)
    if as_json:
        print_json(to_json(impact))
    else:
        output = console()
        for line in tree_lines(impact):
            output.print(line)
