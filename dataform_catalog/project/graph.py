"""The whole catalog as a graph of tables and columns, under the names that people type."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.objects import Check, End, Entity, Field, FieldKey, Flow, Properties
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.config import Config, Systems
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNKNOWN_COLUMNS
from dataform_catalog.errors import InputError
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.names import fold
from dataform_catalog.project.pipeline import PROCESS_TYPES, REPOSITORY_TYPE
from dataform_catalog.project.table_names import TableNames

FILTER = "FILTER"
SYSTEM = "SYSTEM"


class Node(NamedTuple):
    table: str
    column: str = ""

    @property
    def whole(self) -> "Node":
        return Node(self.table)

    def __str__(self) -> str:
        return f"{self.table}.{self.column}" if self.column else self.table


class Link(NamedTuple):
    source: Node
    target: Node
    action: str = ""
    """Empty for another job's flow."""
    how: str = ""
    """A transformation or FILTER. Empty when the catalog does not say."""


@dataclass(slots=True)
class Table:
    """An entity, or a bare System at the end of another job's flow."""

    name: str
    entity: Entity
    fields: dict[str, Field] = field(default_factory=dict)
    """By folded name, in the table's order."""
    checks: list[Check] = field(default_factory=list)

    @property
    def properties(self) -> Properties:
        return self.entity.properties

    @property
    def holds_data(self) -> bool:
        return self.entity.type not in (*PROCESS_TYPES.values(), REPOSITORY_TYPE, SYSTEM)

    @property
    def columns(self) -> list[Node]:
        return [Node(self.name, stored.key.name) for stored in self.fields.values()]


class Graph:
    def __init__(self, catalog: Catalog, settings: Systems, *, column_lineage: bool = True) -> None:
        self._column_lineage = column_lineage
        systems = catalog.systems()
        entities = [entity for system in systems for entity in catalog.entities_of(system.name)]
        self.names = TableNames(settings, systems, entities)
        self.tables: dict[str, Table] = {}
        self.actions: dict[str, Table] = {}
        """Each action's table or process entity."""
        self.downstream: defaultdict[Node, list[Link]] = defaultdict(list)
        self.upstream: defaultdict[Node, list[Link]] = defaultdict(list)
        self.tables_only: set[Link] = set()
        """Table links of which the catalog does not say what columns they carry."""
        self.from_dependencies: set[Link] = set()
        self._add_tables(entities, catalog.fields([entity.key for entity in entities]))
        self._add_checks(check for suite in catalog.suites() for check in catalog.checks(suite.code))
        self._add_flows(catalog.flows())

    def file_of(self, action: str) -> str | None:
        return self.actions[action].properties.get(properties.FILE_PATH) if action in self.actions else None

    def gaps_of(self, action: str) -> set[str]:
        table = self.actions.get(action)
        return properties.split(table.properties, properties.GAPS) if table else set()

    def _hides_columns(self, action: str) -> bool:
        """What passes through a notebook's DataFrame has a table flow alone."""
        kind = self.actions[action].entity.type if action in self.actions else None
        return kind == PROCESS_TYPES[Kind.NOTEBOOK] or not self._column_lineage

    def may_carry(self, link: Link) -> bool:
        """Whether a read that has no column flow can be more than a filter."""
        return link.how == FILTER and bool(
            self.gaps_of(link.action) & UNKNOWN_COLUMNS or self._hides_columns(link.action)
        )

    def tested_columns(self, check: Check, table: str) -> set[str]:
        """Folded."""
        return {fold(key.name) for key in check.fields if self.names.of(key.entity) == table}

    def _add_tables(self, entities: list[Entity], fields: list[Field]) -> None:
        # Two Systems can carry one project id. Their tables are one, and Dataform's entity speaks for it.
        for entity in sorted(entities, key=lambda one: (properties.ACTION_ID not in one.properties, one.key)):
            name = self.names.of(entity.key)
            table = self.tables.setdefault(name, Table(name, entity))
            if action := entity.properties.get(properties.ACTION_ID):
                self.actions.setdefault(action, table)
        for stored in sorted(fields, key=lambda one: (one.position is None, one.position or 0, one.key)):
            self.tables[self.names.of(stored.key.entity)].fields.setdefault(fold(stored.key.name), stored)

    def _add_checks(self, checks: Iterable[Check]) -> None:
        for check in sorted(checks, key=lambda one: one.code):
            linked = {*check.entities, *(key.entity for key in check.fields)}
            for name in set(map(self.names.of, linked)) & self.tables.keys():
                self.tables[name].checks.append(check)

    def _add_flows(self, flows: list[Flow]) -> None:
        pairs: defaultdict[Link, list[tuple[Link, Properties]]] = defaultdict(list)
        for flow in flows:
            source, target = self._node(flow.source), self._node(flow.target)
            action = flow.properties.get(properties.ACTION_ID, "")
            link = Link(source, target, action, flow.properties.get(properties.TRANSFORMATION, ""))
            pairs[Link(source.whole, target.whole, action)].append((link, flow.properties))
        for pair in sorted(pairs):
            for link in self._links(pair, pairs[pair]):
                if link.source != link.target:
                    self.downstream[link.source].append(link)
                    self.upstream[link.target].append(link)

    def _links(self, pair: Link, flows: list[tuple[Link, Properties]]) -> list[Link]:
        """What one action does between two tables: a table link, its column links, and its filters."""
        columns = {link for link, _ in flows if link.source.column}
        used = {
            self._column(pair.source.table, name)
            for _, stored in flows
            for name in properties.split(stored, properties.COLUMNS_USED)
        }
        filters = {
            pair._replace(source=column, how=FILTER) for column in used - {link.source for link in columns}
        }
        kinds = [Transformation[link.how] for link in columns if link.how in Transformation.__members__]
        only_filters = filters and not columns and not self.may_carry(pair._replace(how=FILTER))
        whole = pair._replace(how=max(kinds).name if kinds else FILTER if only_filters else "")
        evidence = {stored.get(properties.EVIDENCE) for _, stored in flows}
        if "DEPENDENCY" in evidence:
            self.from_dependencies.add(whole)
        if not columns and (self._hides_columns(pair.action) or not (used or "SQL" in evidence)):
            self.tables_only.add(whole)
        return [whole, *sorted(columns), *sorted(filters)]

    def _node(self, end: End) -> Node:
        name = self.names.of(end.entity)
        if name not in self.tables:
            self.tables[name] = Table(name, Entity(end.entity, None if end.name else SYSTEM))
        return self._column(name, end.field) if end.field else Node(name)

    def _column(self, table: str, name: str) -> Node:
        """An action can be known to read a column that has no field."""
        fields = self.tables[table].fields
        if (folded := fold(name)) not in fields:
            fields[folded] = Field(FieldKey(self.tables[table].entity.key, name))
        return Node(table, fields[folded].key.name)


def read_graph(config: Config) -> Graph:
    with closing(open_catalog(config)) as catalog:
        graph = Graph(catalog, config.systems, column_lineage=config.capabilities.column_lineage)
    if not graph.tables:
        raise InputError(
            f"The catalog at {config.catalog_place} is empty. Run `dataform-catalog sync` first."
        )
    return graph
