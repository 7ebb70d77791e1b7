"""An impact as `--json` prints it."""

from collections import defaultdict
from typing import Any

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.impact.walk import Impact
from dataform_catalog.project.graph import Graph, Link, Node
from dataform_catalog.project.graph.records import SYSTEM


def totals(impact: Impact) -> dict[str, list[str]]:
    reached = impact.reached
    tables = [impact.graph.tables[name] for name in sorted({node.table for node in reached})]
    return {
        "tables": [table.name for table in tables if table.holds_data],
        "columns": sorted({str(node.top) for node in reached if node.column}),
        "systems": [table.name for table in tables if table.type == SYSTEM],
        "actions": sorted({step.action for step in impact.all_steps if step.action}),
        "qualityChecks": sorted({check.code for checks in impact.checks.values() for check in checks}),
    }


def to_json(impact: Impact) -> dict[str, Any]:
    graph = impact.graph
    steps: defaultdict[tuple[Node, Node, str], list[Link]] = defaultdict(list)
    for step in impact.all_steps:
        steps[step.source.top, step.target.top, step.action].append(step)
    return {
        "matches": list(map(str, impact.matches)),
        **totals(impact),
        "fields": sorted(
            {str(leaf) for node in impact.reached if node.column for leaf in graph.leaves(node)}
        ),
        "steps": [_step(graph, *ends, links) for ends, links in steps.items()],
        "gaps": list(map(_gap, impact.gaps)),
        "gapsElsewhere": list(map(_gap, impact.gaps_elsewhere)),
    }


def _step(graph: Graph, source: Node, target: Node, action: str, links: list[Link]) -> dict[str, Any]:
    """Between two columns or tables, whichever of their nested fields it joins."""
    kinds = [kind for link in links if (kind := link.column_transformation) is not None]
    evidence = links[0].flow.evidence
    nested = {(str(link.source), str(link.target)) for link in links if link.source.path or link.target.path}
    return {
        "from": str(source),
        "to": str(target),
        "action": action or None,
        "how": max(kinds).name if kinds else links[0].how,
        "file": graph.file_of(action),
        "indirect": all(link.indirect for link in links),
        "evidence": evidence.name if evidence else None,
        "formula": graph.field(target).formula if target.column else None,
        "fields": [{"from": start, "to": end} for start, end in sorted(nested)],
    }


def _gap(gap: Diagnostic) -> dict[str, Any]:
    return {
        "code": gap.code,
        "table": gap.subject,
        "action": gap.action,
        "file": gap.file,
        "at": list(gap.at),
        "message": gap.message,
        "remedy": gap.remedy,
    }
