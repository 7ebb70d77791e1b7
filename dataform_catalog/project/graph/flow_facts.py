"""What a project says of its flows, as a graph takes it and a catalog keeps it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from dataform_catalog.lineage.result import ColumnEdge, FieldPath, TableEdge, Trace
from dataform_catalog.lineage.shapes import is_flat
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.project.graph.records import Evidence, FlowFacts
from dataform_catalog.project.model import ActionLineage, Project
from dataform_catalog.project.nesting import descend, is_within
from dataform_catalog.project.pipeline import ActionInstance

_shared_facts = lru_cache(maxsize=256)(FlowFacts)
"""Most column flows have the same facts, so one object serves many."""


def flows_of(
    project: Project, instance: ActionInstance
) -> Iterator[tuple[TableEdge | ColumnEdge, FlowFacts]]:
    """An action's flows in one environment, the most precise evidence first, so an edge can come twice."""
    lineage = project.lineage[instance]
    environments = frozenset({instance.environment.name})
    for evidence, trace in traces_by_evidence(lineage):
        used, filters = by_table(trace.field_reads), defaultdict(set)
        for name, how in trace.filters:
            filters[name.table].add((dotted(name), how))
        for edge in sorted(trace.table_edges):
            facts = FlowFacts(
                evidence,
                environments,
                conditional=edge in trace.conditional,
                used=outermost(used[edge.source]),
                filters=frozenset(filters[edge.source]),
            )
            yield edge, facts
        for column_edge in sorted(trace.column_edges):
            paths = trace.paths[column_edge]
            indirect = [path.indirect for path in paths if path.indirect]
            facts = _shared_facts(
                evidence,
                environments,
                column_edge in trace.conditional,
                trace.transformations[column_edge],
                min(indirect) if len(indirect) == len(paths) else None,
                frozenset() if project.nested.isdisjoint(column_edge) else _paths(trace, column_edge),
            )
            yield column_edge, facts
    for edge in sorted(lineage.dependency_edges):
        used = by_table(lineage.trace.field_reads)
        yield edge, FlowFacts(Evidence.DEPENDENCY, environments, used=outermost(used[edge.source]))


def _paths(trace: Trace, edge: ColumnEdge) -> frozenset[FieldPath]:
    """`copies` is about nested fields, so it is cleared where either end is known to have none."""

    def is_of_leaf(path: FieldPath) -> bool:
        ends = zip(edge, (path.source, path.target), strict=True)
        return any(is_flat(descend(trace.types.get(column), below)[1]) for column, below in ends)

    return frozenset(path._replace(copies=False) if is_of_leaf(path) else path for path in trace.paths[edge])


def traces_by_evidence(lineage: ActionLineage) -> list[tuple[Evidence, Trace]]:
    ran = [(Evidence.RUNTIME, lineage.history.trace)] if lineage.history else []
    return [(Evidence.SQL, lineage.trace), *ran]


def merge_facts(first: FlowFacts, other: FlowFacts) -> FlowFacts:
    """One flow that was found twice. The more precise evidence gives its values, else the first."""
    best = other if (other.evidence or 0) > (first.evidence or 0) else first
    return best._replace(
        environments=first.environments | other.environments,
        indirect=first.indirect and other.indirect and best.indirect,
        paths=first.paths | other.paths,
        used=outermost(first.used | other.used),
        filters=first.filters | other.filters,
    )


def outermost(fields: Iterable[str]) -> frozenset[str]:
    """Dotted names, without those that lie within another: `a` and `a.b` give `a`."""
    kept: list[str] = []
    for name in sorted(fields, key=lambda name: (fold(name).split("."), name)):
        if not (kept and is_within(name, kept[-1])):
            kept.append(name)
    return frozenset(kept)


def by_table(names: Iterable[FieldName]) -> defaultdict[TableName, set[str]]:
    grouped: defaultdict[TableName, set[str]] = defaultdict(set)
    for name in names:
        grouped[name.table].add(dotted(name))
    return grouped


def dotted(name: FieldName) -> str:
    return ".".join(name.path)
