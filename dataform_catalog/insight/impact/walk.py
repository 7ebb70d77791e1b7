"""What depends on some tables, columns and fields, or what they depend on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.impact.walker import Walker, carries_value
from dataform_catalog.names import fold
from dataform_catalog.project.graph import Check, Graph, Link, Node


@dataclass
class Impact:
    graph: Graph
    matches: list[Node]
    upstream: bool
    steps: dict[Node, list[Link]] = field(default_factory=dict)
    """From each place that the walk came to."""
    checks: dict[Node, list[Check]] = field(default_factory=dict)
    gaps: list[Diagnostic] = field(default_factory=list)
    """On the way: one for each action and code, `at` the tables of the answer that it touches."""
    gaps_elsewhere: list[Diagnostic] = field(default_factory=list)

    @property
    def all_steps(self) -> list[Link]:
        return list(dict.fromkeys(step for steps in self.steps.values() for step in steps))

    @property
    def reached(self) -> set[Node]:
        """A statement on its own table reaches no other."""
        return {
            step.far(self.upstream)
            for step in self.all_steps
            if step.target.column or step.source.table != step.target.table
        }


def find_impact(
    graph: Graph, matches: list[Node], *, upstream: bool = False, values_only: bool = False
) -> Impact:
    """A table is followed as a whole, and column by column too."""
    if upstream:
        matches = list(dict.fromkeys(one for node in matches for one in (node, *shards_of(graph, node))))
    impact, walker = Impact(graph, matches, upstream), Walker(graph, upstream=upstream)
    wholes = [node for node in matches if not node.column]
    columns = [node for node in matches if node.column]
    columns += [column for node in wholes for column in graph.tables[node.table].columns]
    gaps: dict[Diagnostic, None] = {}
    for pending in (wholes, columns):
        seen = set(pending)
        for node in pending:
            steps, found, checks = walker.move(node)
            if not (node.column and node.whole in impact.steps):  # Else its whole table has met them.
                gaps.update(dict.fromkeys(found))
                impact.checks[node] = checks
            if values_only:
                steps = list(filter(carries_value, steps))
            impact.steps[node] = steps
            for step in steps:
                if step.leads_on and (far := step.far(upstream)) not in seen:
                    seen.add(far)
                    pending.append(far)
    impact.gaps = _merged([*gaps, *walker.anywhere])
    met = set(map(_identity, impact.gaps))
    impact.gaps_elsewhere = _merged(gap for gap in walker.elsewhere if _identity(gap) not in met)
    return impact


def shards_of(graph: Graph, node: Node) -> Iterator[Node]:
    """Nothing feeds a wildcard but through the tables that it matches."""
    for name in graph.wildcards.matched_by(node.table):
        if not node.column:
            yield Node(name)
        elif fold(node.column) in graph.tables[name].fields:
            yield graph.node(name, node.column, node.path)


def _identity(gap: Diagnostic) -> tuple[str, str, str]:
    return gap.subject, gap.code, gap.action or ""


def _merged(gaps: Iterable[Diagnostic]) -> list[Diagnostic]:
    places: dict[tuple[str, str, str], tuple[Diagnostic, set[str]]] = {}
    for gap in gaps:
        places.setdefault(_identity(gap), (gap, set()))[1].update(gap.at)
    merged = (replace(gap, table=None, at=tuple(sorted(at))) for gap, at in places.values())
    return sorted(merged, key=lambda gap: (not gap.at, _identity(gap)))
