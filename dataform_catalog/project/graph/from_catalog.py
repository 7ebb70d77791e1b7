"""The graph of a whole catalog, other jobs' entities and flows included."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing

from dataform_catalog.catalog import objects, oversize, properties
from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.objects import UNREADABLE, End, Entity, Properties
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.catalog.systems import SystemMap, find_dataform_system
from dataform_catalog.config import Config, FormulaSetting
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import InputError
from dataform_catalog.names import fold
from dataform_catalog.project.formulas import lowered
from dataform_catalog.project.graph.checksums import checksums_of_catalog
from dataform_catalog.project.graph.encoding import decode_field, decode_flow, decode_table
from dataform_catalog.project.graph.graph import Graph
from dataform_catalog.project.graph.records import SYSTEM, Check, Flow, Node, Table
from dataform_catalog.project.graph.stored_actions import StoredActions
from dataform_catalog.project.graph.table_names import TableNames

_READS = {properties.COLUMNS_USED, properties.GAPS_AND_READS, properties.GAPS_AND_READS_INDEX}


def read_graph(config: Config, formulas: FormulaSetting = "full") -> Graph:
    with closing(open_catalog(config)) as catalog:
        graph = load_graph(catalog, config, formulas)
    if not graph.tables:
        raise InputError(
            f"The catalog at {config.catalog_place} is empty. Run `dataform-catalog sync` first."
        )
    return graph


def load_graph(catalog: Catalog, config: Config, formulas: FormulaSetting = "full") -> Graph:
    """`formulas` can hide more of the stored ones."""
    stored_systems = catalog.systems()
    systems = SystemMap(config.systems, stored_systems, find_dataform_system(catalog, stored_systems, config))
    entities = [entity for system in stored_systems for entity in catalog.entities_of(system.name)]
    names = TableNames(systems, entities)
    fields = catalog.fields([entity.key for entity in entities])
    tables = _tables(entities, [_showing(field, formulas) for field in fields], names)
    checks = [_check(check, names) for suite in catalog.suites() for check in catalog.checks(suite.code)]
    actions = StoredActions(entities, names, config)
    stored_flows = catalog.flows()
    flows = list(_flows(stored_flows, tables, names, actions))
    current = list(actions.current())
    notebook_ids = {action.id for action in current if action.kind is Kind.NOTEBOOK}
    action_ids = {flow.action for flow in flows} | {check.action for check in checks}
    return Graph(
        tables.values(),
        current,
        checks,
        flows,
        [
            *actions.repository_gaps(action_ids, checksums_of_catalog(stored_flows, checks, notebook_ids)),
            *_unreadable(tables),
            *_too_long(tables, stored_flows, names),
        ],
        config.capabilities,
        process_system=systems.dataform_system,
        spell=names.spell,
    )


def _showing(field: objects.Field, formulas: FormulaSetting) -> objects.Field:
    formula = lowered(field.properties.get(properties.FORMULA), formulas)
    return properties.with_properties(field, {properties.FORMULA: formula})


def _tables(entities: list[Entity], fields: list[objects.Field], names: TableNames) -> dict[str, Table]:
    tables: dict[str, Table] = {}
    # Two Systems can carry one project id. Their tables are one, and Dataform's entity speaks for it.
    for entity in sorted(entities, key=lambda one: (properties.ACTION_ID not in one.properties, one.key)):
        if (name := names.of(entity.key)) not in tables:
            tables[name] = decode_table(name, entity)
    for stored in sorted(fields, key=properties.field_order):
        tables[names.of(stored.key.entity)].fields.setdefault(fold(stored.key.name), decode_field(stored))
    return tables


def _unreadable(tables: dict[str, Table]) -> Iterator[Diagnostic]:
    for table in tables.values():
        if UNREADABLE in table.properties or any(
            UNREADABLE in one.properties for one in table.fields.values()
        ):
            message = "The catalog does not show its properties, so its gaps and policy tags are not known."
            yield Diagnostic(
                Code.METADATA_UNAVAILABLE, message, "Check the user's teams.", subject=table.name
            )


def _too_long(tables: dict[str, Table], flows: list[objects.Flow], names: TableNames) -> Iterator[Diagnostic]:
    def lacks_reads(stored: Properties) -> bool:
        return oversize.TOO_LONG in stored and not _READS.isdisjoint(oversize.refused(stored))

    lacking = {name for name, table in tables.items() if lacks_reads(table.properties)}
    lacking |= {names.of(flow.target.entity) for flow in flows if lacks_reads(flow.properties)}
    for name in sorted(lacking):
        message = "The catalog refused a list of what is read as too long."
        yield Diagnostic(Code.VALUE_TOO_LONG, message, "Ask with --project.", subject=name)


def _check(check: objects.Check, names: TableNames) -> Check:
    tested: defaultdict[str, set[str]] = defaultdict(set, {names.of(key): set() for key in check.entities})
    for key in check.fields:
        tested[names.of(key.entity)].add(fold(key.name))
    return Check(
        check.code,
        check.name,
        check.properties.get(properties.ACTION_ID, ""),
        check.properties.get(properties.FILE_PATH),
        check.description,
        check.properties.get(properties.ENVIRONMENTS),
        check.enabled,
        properties.DISABLED not in check.properties,
        check.last_run,
        {table: frozenset(columns) for table, columns in tested.items()},
        frozenset(properties.split(check.properties, properties.FIELDS_USED)),
    )


def _flows(
    stored: list[objects.Flow], tables: dict[str, Table], names: TableNames, actions: StoredActions
) -> Iterator[Flow]:
    def node(end: End) -> Node:
        if (name := names.of(end.entity)) not in tables:
            tables[name] = Table(name, end.name or name, None if end.name else SYSTEM)
        return Node(name, end.field or "")

    for flow in stored:
        action = flow.properties.get(properties.ACTION_ID, "")
        facts = decode_flow(flow.properties)
        is_refused = properties.FIELD_PATHS in oversize.refused(flow.properties)
        lists_all_paths = actions.is_indexed(action, facts.environments) and not is_refused
        yield Flow(action, node(flow.source), node(flow.target), facts, lists_all_paths)
