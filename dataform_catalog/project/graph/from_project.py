"""The graph of one project, with no catalog."""

from collections.abc import Iterator

from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.result import TableEdge
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.assertions import Assertion, checks_of
from dataform_catalog.project.documentation import Documentation, documentation
from dataform_catalog.project.formulas import formulas
from dataform_catalog.project.graph.action_facts import actions_of, fields_tested
from dataform_catalog.project.graph.flow_facts import flows_of, merge_facts
from dataform_catalog.project.graph.gaps import repository_gap
from dataform_catalog.project.graph.graph import Graph
from dataform_catalog.project.graph.records import Check, Field, Flow, FlowFacts, Node, Table
from dataform_catalog.project.inference import inferred_type_text
from dataform_catalog.project.model import Project, TableFacts
from dataform_catalog.project.pipeline import DEFAULT_TYPES, PROCESS_TYPES, ActionInstance, Pipeline, Role


def graph_of(project: Project) -> Graph:
    """It has the links and gaps that a catalog has after a sync of this project alone."""
    pipeline, config = project.pipeline, project.pipeline.config
    instances = [one for one in pipeline.instances if one.role is not Role.NONE]
    winners: dict[TableName, ActionInstance] = {}
    for instance in sorted(instances, key=lambda one: one.role is Role.DECLARER):
        winners.setdefault(project.spell(instance.entity), instance)
    computed = formulas(project)
    tables = [
        _table(project, facts, winners.get(name), computed.get(name, {}))
        for name, facts in project.tables.items()
        if name == facts.name
    ]
    tables += [_process(project, name, one) for name, one in winners.items() if one.role is Role.PROCESS]
    checks = checks_of(project) if config.capabilities.quality_checks else {}
    return Graph(
        tables,
        actions_of(project),
        (_check(project, code, name, assertion) for code, (name, assertion) in checks.items()),
        _flows(project) if config.capabilities.lineage else (),
        _gaps(pipeline),
        config.capabilities,
        process_system=config.systems.dataform_system,
    )


def _gaps(pipeline: Pipeline) -> Iterator[Diagnostic]:
    if pipeline.environments_with_errors:
        yield repository_gap(Code.COMPILATION_ERRORS, pipeline.repository.scope)
    if pipeline.has_unknown_actions:
        yield repository_gap(Code.ACTION_NOT_SUPPORTED, pipeline.repository.scope)


def _table(
    project: Project, facts: TableFacts, winner: ActionInstance | None, computed: dict[str, str]
) -> Table:
    metadata = facts.metadata
    table = Table(str(facts.name), facts.name.name, is_inferred=facts.inferred)
    if metadata:
        table.type, table.description = metadata.type, metadata.description
    if winner:
        action = winner.action
        table.type = table.type or DEFAULT_TYPES.get(action.kind)
        table.description = action.description or table.description
        table.action = winner.id
        table.repository = None if winner.role is Role.DECLARER else str(project.pipeline.repository)
        table.unique_key, table.cluster_by = action.unique_key, action.cluster_by
        table.partition_by = action.partition_by
    docs = documentation(winner.action.columns if winner else ())
    table.fields = {fold(column.name): column for column in _fields(facts, docs, computed)}
    return table


def _fields(facts: TableFacts, docs: dict[str, Documentation], computed: dict[str, str]) -> Iterator[Field]:
    read = {fold(column.name): column for column in facts.metadata.columns} if facts.metadata else {}
    types = {column.name: column.type for column in facts.schema.columns}
    if not facts.schema.complete:
        known = set(map(fold, types))
        types |= {docs[name].name: None for name in sorted(docs.keys() - known)}
    for name, type_ in types.items():
        column, doc = read.get(fold(name)), docs.get(fold(name)) or Documentation(name)
        yield Field(
            name,
            column.type if column else inferred_type_text(type_),
            doc.description or (column.description if column else None),
            not facts.has_typed_columns,
            computed.get(fold(name)),
            tuple(sorted(column.tags if column else doc.policy_tags)),
        )


def _process(project: Project, name: TableName, instance: ActionInstance) -> Table:
    action, repository = instance.action, str(project.pipeline.repository)
    type_ = PROCESS_TYPES[action.kind]
    return Table(_name(project, name), name.name, type_, action.description, instance.id, repository)


def _check(project: Project, code: str, name: str, assertion: Assertion) -> Check:
    instance = assertion.instance
    action = instance.action
    return Check(
        code,
        name,
        instance.id,
        action.file_path,
        action.description or assertion.rule,
        instance.environment.name,
        enabled=not action.disabled,
        is_live=not action.disabled,
        tested={str(table): frozenset(map(fold, columns)) for table, columns in assertion.tested.items()},
        fields=fields_tested(project, assertion),
    )


def _flows(project: Project) -> Iterator[Flow]:
    found: dict[tuple[str, Node, Node], FlowFacts] = {}
    for instance in project.lineage:
        for edge, facts in flows_of(project, instance) if instance.moves_data else ():
            if isinstance(edge, TableEdge):
                source, target = (Node(_name(project, table)) for table in edge)
            else:
                source, target = (Node(str(column.table), column.name) for column in edge)
            key = instance.id, source, target
            found[key] = merge_facts(found[key], facts) if key in found else facts
    return (Flow(*key, facts) for key, facts in found.items())


def _name(project: Project, name: TableName) -> str:
    """A process entity has no project, and goes by the Dataform System."""
    return f"{name.project or project.pipeline.config.systems.dataform_system}.{name.dataset}.{name.name}"
