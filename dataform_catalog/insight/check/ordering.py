"""Tables that are read without anything that makes their reader wait for them."""

from collections import defaultdict
from collections.abc import Iterator

from dataform_catalog.diagnostics import Code, Diagnostic, Span
from dataform_catalog.names import TableName
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance
from dataform_catalog.sql import syntax as s
from dataform_catalog.sql.reader import read_script


def missing_refs(project: Project) -> Iterator[tuple[ActionInstance, Diagnostic]]:
    ordered = project.pipeline.in_running_order
    places = {instance.action.target: place for place, instance in enumerate(ordered)}
    # Each action's ancestors as the bits of one number, which keeps a long chain small.
    ancestors: defaultdict[TableName, int] = defaultdict(int)
    for instance in ordered:
        own = instance.action.target
        for dependency in places.keys() & instance.action.dependencies:
            ancestors[own] |= ancestors[dependency] | 1 << places[dependency]
        mentions, created = None, project.trace(instance).creates
        for table, named in sorted(project.tables_read(instance).items()):
            builder = project.builders.get(table)
            if not builder or builder.action.disabled or builder is instance or table in created:
                continue
            if not ancestors[own] >> places[builder.action.target] & 1:
                mentions = mentions or _mentions(instance)
                yield instance, _missing_ref(builder, table, named, mentions.get(named))


def _missing_ref(
    builder: ActionInstance, table: TableName, named: TableName, span: Span | None
) -> Diagnostic:
    name = builder.action.canonical_target.name
    can_refer = builder.entity == named
    return Diagnostic(
        Code.MISSING_REF,
        f"It reads {table}, which the project builds, and nothing makes it run afterwards.",
        f'Name the table with ${{ref("{name}")}}.' if can_refer else f'Add "{name}" to its dependencies.',
        span=span,
        table=table,
        name=table.name,
    )


def _mentions(instance: ActionInstance) -> dict[TableName | None, Span]:
    """Where it first reads each table."""
    sources = (node.source for node in s.walk(read_script(instance.action.sql)) if isinstance(node, s.Join))
    paths = [source for source in sources if isinstance(source, s.Path)]
    return {instance.table_named(path): path.span for path in reversed(paths)}
