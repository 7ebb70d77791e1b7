"""What depends on some tables and columns, or what they depend on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Check
from dataform_catalog.insight.impact.gaps import ImpactGap, find_gaps
from dataform_catalog.names import fold
from dataform_catalog.project.graph import SYSTEM, Graph, Link, Node


class Walk(NamedTuple):
    nodes: list[Node]
    """Where it started, and all that it reached."""
    steps: list[Link]


@dataclass(frozen=True)
class Impact:
    graph: Graph
    matches: list[Node]
    upstream: bool
    steps: list[Link]
    checks: dict[Node, list[Check]]
    gaps: list[ImpactGap]

    def near_end(self, step: Link) -> Node:
        return step.target if self.upstream else step.source

    def far_end(self, step: Link) -> Node:
        return step.source if self.upstream else step.target

    def to_json(self) -> dict[str, Any]:
        reached = set(map(self.far_end, self.steps))
        tables = [self.graph.tables[name] for name in sorted({node.table for node in reached})]
        return {
            "matches": list(map(str, self.matches)),
            "tables": [table.name for table in tables if table.holds_data],
            "columns": sorted(str(node) for node in reached if node.column),
            "systems": [table.name for table in tables if table.entity.type == SYSTEM],
            "actions": sorted({step.action for step in self.steps if step.action}),
            "qualityChecks": sorted({check.code for checks in self.checks.values() for check in checks}),
            "steps": [
                {
                    "from": str(step.source),
                    "to": str(step.target),
                    "action": step.action or None,
                    "how": step.how or None,
                    "file": self.graph.file_of(step.action),
                }
                for step in self.steps
            ],
            "gaps": [gap.to_json() for gap in self.gaps if gap.is_on_the_way],
            "gapsElsewhere": [gap.to_json() for gap in self.gaps if not gap.is_on_the_way],
        }


def find_impact(graph: Graph, matches: list[Node], *, upstream: bool = False) -> Impact:
    """A table is followed as a whole, and column by column too."""
    wholes = [node for node in matches if not node.column]
    columns = [node for node in matches if node.column]
    own_columns = [column for node in wholes for column in graph.tables[node.table].columns]
    by_table = _walk(graph, wholes, upstream)
    by_column = _walk(graph, columns + own_columns, upstream)
    whole_tables = set(by_table.nodes)
    followed = [*by_table.nodes, *(node for node in by_column.nodes if node.whole not in whole_tables)]
    return Impact(
        graph,
        matches,
        upstream,
        steps=list(dict.fromkeys(by_table.steps + by_column.steps)),
        checks={node: checks for node in followed if (checks := list(checks_of(graph, node)))},
        gaps=find_gaps(graph, followed, upstream=upstream),
    )


def checks_of(graph: Graph, node: Node) -> Iterator[Check]:
    """A check that names none of its table's columns may rest on any."""
    for check in graph.tables[node.table].checks:
        tested = graph.tested_columns(check, node.table)
        # The mark is on checks whose assertion is disabled or deleted, and so reads nothing.
        if properties.DISABLED not in check.properties and (
            not node.column or not tested or fold(node.column) in tested
        ):
            yield check


def _walk(graph: Graph, starts: list[Node], upstream: bool) -> Walk:
    """A step between a column and a whole table, such as a filter, carries no value and ends there."""
    links = graph.upstream if upstream else graph.downstream
    walk, seen = Walk(list(starts), []), set(starts)
    for node in walk.nodes:
        for link in links.get(node, ()):
            other = link.source if upstream else link.target
            if other.column and not node.column:
                continue
            walk.steps.append(link)
            if other not in seen and bool(other.column) == bool(node.column):
                seen.add(other)
                walk.nodes.append(other)
    return walk
