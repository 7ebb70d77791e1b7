"""The graph, and how to move through it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from dataform_catalog.config import Capabilities
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.lineage.shapes import Path, is_flat
from dataform_catalog.names import fold
from dataform_catalog.project.graph.action_facts import merge_environments
from dataform_catalog.project.graph.gaps import capability_gaps, gap
from dataform_catalog.project.graph.linking import Linker
from dataform_catalog.project.graph.records import Action, Check, Field, Flow, Link, Node, Table
from dataform_catalog.project.graph.wildcards import Wildcards
from dataform_catalog.project.nesting import MAX_DEPTH, descend, paths_by_name, paths_in, starts_of
from dataform_catalog.project.pipeline import PROCESS_TYPES, is_skipped_notebook
from dataform_catalog.sql.types import parse_type

_ByPath = dict[Path, list[Link]]


class Graph:
    def __init__(
        self,
        tables: Iterable[Table],
        actions: Iterable[Action],
        checks: Iterable[Check],
        flows: Iterable[Flow],
        gaps: Iterable[Diagnostic],
        capabilities: Capabilities,
        *,
        process_system: str,
        spell: Callable[[str], str] = str,
    ) -> None:
        """`gaps` are those of no single action. Process entities are named after `process_system`."""
        self.tables = {table.name: table for table in tables}
        flows = list(flows)
        wildcards = self.wildcards = Wildcards(self.tables, flows)
        self.checks = [wildcards.widen(check) for check in sorted(checks, key=lambda check: check.code)]
        self.actions: dict[str, list[Action]] = {}
        """By id. An action has several records when its table or its reads differ by environment."""
        self.gaps = [*capability_gaps(capabilities), *gaps]
        """The subject of an action's gap is its table or process entity, and `at` lists its inputs."""
        self.downstream: defaultdict[Node, list[Link]] = defaultdict(list)
        """By table or top-level column. `follow` knows nested fields too."""
        self.upstream: defaultdict[Node, list[Link]] = defaultdict(list)
        self._spell = spell
        self._spellings: dict[str, str] = {}
        self._by_path: dict[tuple[Node, bool], tuple[_ByPath, _ByPath]] = {}

        for check in self.checks:
            for name in check.tested.keys() & self.tables.keys():
                self.tables[name].checks.append(check)
        for action in merge_environments(actions):
            self._add_action(action, _implied_gaps(action, capabilities), process_system)
        linker = Linker(
            self.tables, self.actions, wildcards, self.node, self.spell, capabilities.column_lineage
        )
        for link in linker.links(flows):
            self.downstream[link.source.top].append(link)
            if link.source.table != link.target.table or link.target.column:
                self.upstream[link.target.top].append(link)

    def _add_action(self, action: Action, implied: Iterable[Diagnostic], process_system: str) -> None:
        entity = f"{process_system}.{action.entity}" if action.is_process else self.spell(action.entity)
        if entity not in self.tables:  # Without the process layer, an operation has no entity.
            type_ = PROCESS_TYPES.get(action.kind, PROCESS_TYPES[Kind.OPERATIONS])
            self.tables[entity] = Table(entity, ".".join(entity.split(".")[-2:]), type_, action=action.id)
        inputs = set(map(self.spell, (*action.inputs, *action.routine_inputs)))
        at = tuple(sorted(inputs.union(*map(self.wildcards.read_through, inputs))))
        gaps = [
            replace(one, subject=entity, action=action.id, file=action.file, at=at)
            for one in dict.fromkeys((*action.gaps, *implied))
        ]
        self.actions.setdefault(action.id, []).append(replace(action, entity=entity, gaps=tuple(gaps)))
        self.gaps += gaps

    @property
    def links(self) -> Iterator[Link]:
        return (link for links in self.downstream.values() for link in links)

    def spell(self, table: str) -> str:
        """The name that a BigQuery table has here. It differs where projects share a System."""
        return table if table in self.tables else self._spell(table)

    def file_of(self, action: str) -> str | None:
        return self.actions[action][0].file if action in self.actions else None

    def field(self, node: Node) -> Field:
        return self.tables[node.table].fields[fold(node.column)]

    def node(self, table: str, column: str, path: Path = ()) -> Node:
        """The column or field as this graph spells it. A column that the table lacks is added to it."""
        fields = self.tables[table].fields
        if (folded := fold(column)) not in fields:
            fields[folded] = Field(column)
        if path:
            known, _ = descend(type_ := parse_type(fields[folded].type), path)
            others = path[len(known) : MAX_DEPTH]
            if others and is_flat(descend(type_, known)[1]):
                others = ()
            path = (*known, *(self._spellings.setdefault(fold(name), name) for name in others))
        return Node(table, fields[folded].name, path)

    def leaves(self, node: Node) -> list[Node]:
        """The leaves that a column or field holds. Where its type is not known, itself."""
        _, type_ = descend(parse_type(self.field(node).type), node.path)
        paths = paths_in(type_, node.path, leaves_only=True)
        return [Node(node.table, node.column, path) for path in paths] or [node]

    def nested(self, column: Node, name: str | None = None) -> list[Path]:
        """A column's fields, or those of one name, sorted: its type's, and those that SQL names."""
        type_, named = parse_type(self.field(column).type), self._fields_named_in_sql.get(column, set())
        if name is None:
            return sorted({*paths_in(type_), *named})
        named = {path for path in named if fold(path[-1]) == fold(name)}
        return sorted(named.union(paths_by_name(type_).get(fold(name), ())))

    def follow(self, node: Node, *, upstream: bool = False) -> Iterator[Link]:
        """The links of a table, a column or a field, each narrowed to what concerns it."""
        if not node.path:
            yield from (self.upstream if upstream else self.downstream).get(node, ())
            return
        at, within = self._links_by_path(node.top, upstream)
        yield from within.get(node.path, ())
        for start in starts_of(node.path[:-1]):
            for link in at.get(start, ()):
                far = link.far(upstream)
                if link.copies:
                    far = self.node(far.table, far.column, far.path + node.path[len(start) :])
                yield link._replace(source=far if upstream else node, target=node if upstream else far)

    def _links_by_path(self, column: Node, upstream: bool) -> tuple[_ByPath, _ByPath]:
        """A column's links by the field where each ends, and by each field that holds that one."""
        if (column, upstream) not in self._by_path:
            at, within = self._by_path[column, upstream] = {}, {}
            for link in self.follow(column, upstream=upstream):
                path = link.near(upstream).path
                at.setdefault(path, []).append(link)
                for start in starts_of(path):
                    within.setdefault(start, []).append(link)
        return self._by_path[column, upstream]

    @cached_property
    def _fields_named_in_sql(self) -> dict[Node, set[Path]]:
        """The fields that SQL names and no type of BigQuery's has. Both ends of a copy share them."""
        named: dict[Node, set[Path]] = {}
        pending = [end for link in self.links for end in (link.source, link.target) if end.path]
        for link in (link for link in self.links if not link.source.column):
            filtered = (Node.of(link.source.table, name) for name, _ in link.flow.filters if "." in name)
            fields = self.tables[link.source.table].fields
            pending += [self.node(*node) for node in filtered if fold(node.column) in fields]
        while pending:
            node = pending.pop()
            column = self.field(node)
            known, _ = descend(None if column.is_inferred else parse_type(column.type), node.path)
            if len(known) == len(node.path) or node.path in named.setdefault(node.top, set()):
                continue
            named[node.top].add(node.path)
            pending.append(node._replace(path=node.path[:-1]))
            for upstream in (False, True):
                copies = (link.far(upstream) for link in self.follow(node, upstream=upstream) if link.copies)
                pending += [far for far in copies if far.path]
        return named


def _implied_gaps(action: Action, capabilities: Capabilities) -> Iterator[Diagnostic]:
    """Those that follow from a capability being off, which a sync does not warn of."""
    if is_skipped_notebook(action.kind, capabilities):
        yield gap(Code.NOTEBOOK_NOT_ANALYZED)
    if action.routine_inputs:
        yield gap(Code.ROUTINE_NOT_ANALYZED)
