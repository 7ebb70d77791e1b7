"""What a project says of an action that its flows cannot: its gaps, and the reads that give no flow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNREAD_CODE, Code
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import FieldName, TableName, fold
from dataform_catalog.project.assertions import Assertion, find_assertions, linkable_columns
from dataform_catalog.project.graph.flow_facts import by_table, dotted, outermost, traces_by_evidence
from dataform_catalog.project.graph.gaps import gap
from dataform_catalog.project.graph.records import ANY_COLUMN, Action, Node, OwnLink
from dataform_catalog.project.model import ActionLineage, Project
from dataform_catalog.project.pipeline import ActionInstance, Role


def entity_name(name: TableName) -> str:
    """A process entity has no project."""
    return ".".join(filter(None, name))


def action_of(project: Project, instance: ActionInstance) -> Action:
    action, is_process = instance.action, instance.role is Role.PROCESS
    entity = project.spell(instance.entity)
    record = Action(
        instance.id,
        action.kind,
        entity_name(entity),
        is_process,
        action.file_path,
        (instance.environment.name,),
    )
    lineage, capabilities = project.lineage.get(instance), project.pipeline.config.capabilities
    if lineage is None or not instance.moves_data or not capabilities.lineage:
        return record
    trace = lineage.trace
    inputs = {*trace.reads, *map(project.spell, project.pipeline.input_tables(instance))} - {entity}
    absent = {one.table for one in trace.gaps if one.code is Code.TABLE_NOT_FOUND and one.table}
    gaps = {gap(one.code, one.table) for one in trace.gaps}
    if lineage.bodies and Code.SQL_NOT_ANALYZED in _codes(lineage.bodies):
        gaps.add(gap(Code.SQL_NOT_ANALYZED))
    # Unread code with no known input could touch any table. Its routines' inputs must not narrow that.
    is_anywhere = not inputs and not UNREAD_CODE.isdisjoint(_codes(trace))
    written = set(trace.writes) if trace.models else trace.writes.keys() - {entity}
    return replace(
        record,
        gaps=tuple(sorted(gaps, key=lambda one: (one.code, str(one.table)))),
        inputs=_names(inputs | {name for name in absent if name.is_wildcard}) if gaps else (),
        reads=_reads_without_flows(instance, lineage),
        creates=_names(instance.models),
        uses=_names(trace.models),
        writes=_names(written) if gaps or trace.models else (),
        routine_inputs=() if is_anywhere else _names(project.read_by_routines(instance)),
        own_links=_own_links(trace) if capabilities.column_lineage else (),
    )


def reads_of_assertion(project: Project, assertion: Assertion) -> Action | None:
    """What an assertion reads beyond the tables and columns that its check links to."""
    instance, capabilities = assertion.instance, project.pipeline.config.capabilities
    trace = project.trace(instance)
    linked = assertion.tested if capabilities.quality_checks else {}
    read = {table: set(columns) for table, columns in trace.reads.items() if table not in linked}
    reads = _nodes(read | {table: {ANY_COLUMN} for table in trace.starred})
    gaps = tuple(map(gap, sorted(_codes(trace) & {*UNREAD_CODE, Code.UNRESOLVED_COLUMN})))
    routine_inputs = _names(project.read_by_routines(instance))
    covers_any_column = linked and not any(linked.values())
    if not capabilities.lineage or not (reads or routine_inputs or (gaps and not covers_any_column)):
        return None
    table = min(assertion.tested, default=instance.entity)
    inputs = _names(assertion.tested) if gaps else ()
    record = replace(action_of(project, instance), entity=str(table), routine_inputs=routine_inputs)
    return replace(record, gaps=gaps, inputs=inputs, reads=reads)


def fields_tested(project: Project, assertion: Assertion) -> frozenset[str]:
    """What an assertion names that the links of its check cannot tell."""
    trace = project.trace(assertion.instance)
    nested = outermost(() if trace.gaps else map(dotted, trace.field_reads))
    named = {name for name in nested if "." in name}
    for table, columns in assertion.tested.items():
        linkable = linkable_columns(project, assertion, table)
        unlinked = {name for name in columns if fold(name) not in linkable}
        if unlinked != columns:  # With no link to a field, it counts for every column.
            named |= unlinked
    return outermost(named)


def actions_of(project: Project) -> Iterator[Action]:
    """A record for each action and environment. An assertion has one only if its check says less."""
    yield from (action_of(project, one) for one in project.pipeline.instances if one.role is not Role.NONE)
    yield from filter(
        None, (reads_of_assertion(project, assertion) for assertion in find_assertions(project))
    )


def merge_environments(records: Iterable[Action]) -> list[Action]:
    """Records that differ only in their environments become one. A fuller record replaces an empty one."""
    environments: defaultdict[Action, set[str]] = defaultdict(set)
    for record in records:
        environments[replace(record, environments=())].update(record.environments)
    for record in [record for record in environments if record.has_more_than_flows]:
        bare = Action(record.id, record.kind, record.entity, record.is_process, record.file)
        if bare in environments:
            environments[bare] -= environments[record]
            if not environments[bare]:
                del environments[bare]
    joined = (replace(record, environments=tuple(sorted(names))) for record, names in environments.items())
    return sorted(joined, key=lambda record: (record.id, record.entity, record.environments))


def _reads_without_flows(instance: ActionInstance, lineage: ActionLineage) -> tuple[Node, ...]:
    reads = [read for _, trace in traces_by_evidence(lineage) for read in _reads_of(instance, trace)]
    if bodies := lineage.bodies:
        reads += _reads_of(instance, replace(bodies, table_edges=set()))  # A body gives no flows.
        if Code.UNRESOLVED_COLUMN in _codes(bodies):
            reads += map(_any_column, bodies.reads)
    return _nodes(by_table(reads))


def _reads_of(instance: ActionInstance, trace: Trace) -> Iterator[FieldName]:
    """The reads of one trace that its flows do not show. An empty path stands for the table."""
    codes = _codes(trace)
    # A flow lists what is read of its source, but cannot tell that a model or an export gets it too.
    has_other_output = instance.models or Code.DATA_EXPORTED in codes
    in_flows = set() if has_other_output else {edge.source for edge in trace.table_edges}
    yield from (FieldName(table, ()) for table in trace.reads.keys() - in_flows)
    yield from (name for name in trace.field_reads if name.table not in in_flows)
    yield from trace.required
    # Nor can it tell of a star that only filters. One that fills columns has a gap already.
    has_gap = Code.COLUMNS_UNAVAILABLE in codes or instance.action.kind is Kind.NOTEBOOK
    yield from map(_any_column, trace.starred - in_flows if has_gap else trace.starred)


def _any_column(table: TableName) -> FieldName:
    return FieldName(table, (ANY_COLUMN,))


def _own_links(trace: Trace) -> tuple[OwnLink, ...]:
    """One for each pair of fields. A direct edge wins, and then the strongest transformation."""
    edges = sorted(
        trace.own_edges, key=lambda one: (not one.indirect, one.transformation, one.indirect or "")
    )
    best = {(edge.source, edge.target): edge for edge in edges}
    return tuple(
        OwnLink(str(source.table), dotted(source), dotted(target), edge.transformation.name, edge.indirect)
        for (source, target), edge in sorted(best.items())
    )


def _codes(trace: Trace) -> set[Code]:
    return {one.code for one in trace.gaps}


def _nodes(fields: Mapping[TableName, set[str]]) -> tuple[Node, ...]:
    return tuple(
        Node.of(str(table), name)
        for table in sorted(fields)
        for name in sorted(outermost(fields[table] - {""})) or [""]
    )


def _names(tables: Iterable[TableName]) -> tuple[str, ...]:
    return tuple(sorted(map(str, tables)))
