"""Tagged values that reach a column with no policy tag, where anyone who reads the table can see them."""

from collections.abc import Iterator

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.insight.check.sources import Sources
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.names import FieldName, TableName
from dataform_catalog.project.graph import LinkKind, Node
from dataform_catalog.project.graph.from_project import graph_of
from dataform_catalog.project.model import Project
from dataform_catalog.project.nesting import starts_of
from dataform_catalog.project.pipeline import ActionInstance


def lost_tags(project: Project, sources: Sources) -> Iterator[tuple[ActionInstance, Diagnostic]]:
    """At the first table without the tag: those after it follow from that one."""
    if not (names := sorted(set(_tagged(project, sources)))):
        return
    graph = graph_of(project)
    instances = {instance.id: instance for instance in project.lineage}
    tables = {str(table): table for table in project.tables}
    tagged = [
        graph.node(str(table), path[0], path[1:]) for table, path in names if str(table) in graph.tables
    ]
    pending, seen, has_tag = [(node, node) for node in tagged], set(tagged), set(tagged)
    for node, origin in pending:
        for link in (link for leaf in graph.leaves(node) for link in graph.follow(leaf)):
            target = link.target
            is_carried = (
                link.kind is LinkKind.FLOW
                and not link.indirect
                and link.transformation is not Transformation.AGGREGATION
            )
            if not is_carried or not target.column or target in seen:
                continue
            seen.add(target)
            table = tables[target.table]
            if _is_view(project, sources, table):
                pending.append((target, origin))  # It holds no data, and BigQuery checks the source's tag.
            elif table in project.builders or sources.in_bigquery(table):
                holders = {target._replace(path=start) for start in starts_of(target.path)}
                if has_tag.isdisjoint((*holders, *graph.leaves(target))):
                    yield instances[link.action], _lost(origin, target)


def _lost(origin: Node, target: Node) -> Diagnostic:
    return Diagnostic(
        Code.POLICY_TAG_LOST,
        f"{origin} has a policy tag, and its value is carried into {target}, which has none.",
        "Give that column bigqueryPolicyTags, or leave the value out.",
        name=str(target),
    )


def _tagged(project: Project, sources: Sources) -> Iterator[FieldName]:
    """By Dataform's documentation, or in BigQuery."""
    for instance in project.pipeline.instances:
        for documented in instance.action.columns:
            if documented.policy_tags:
                yield FieldName(instance.entity, documented.field_path)
    for table in project.tables:
        for column in metadata.columns if (metadata := sources.in_bigquery(table)) else ():
            yield from (FieldName(table, (column.name, *tag.path)) for tag in column.tags)


def _is_view(project: Project, sources: Sources, table: TableName) -> bool:
    builder, metadata = project.builders.get(table), sources.in_bigquery(table)
    if builder and builder.action.kind is not Kind.OPERATIONS:
        return builder.action.kind in (Kind.VIEW, Kind.MATERIALIZED_VIEW)
    return metadata is not None and metadata.type in ("VIEW", "MATERIALIZED_VIEW")
