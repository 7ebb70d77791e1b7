"""From flows, and the reads that give none, to links."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNKNOWN_COLUMNS, UNREAD_CODE, Code
from dataform_catalog.lineage.result import Transformation
from dataform_catalog.lineage.shapes import Path
from dataform_catalog.names import fold
from dataform_catalog.project.graph.records import (
    ANY_COLUMN,
    MODEL,
    Action,
    Evidence,
    Flow,
    FlowFacts,
    Link,
    LinkKind,
    Node,
    Table,
)
from dataform_catalog.project.graph.wildcards import Wildcards
from dataform_catalog.project.nesting import starts_of

_HIDE_WHERE_VALUES_GO = UNKNOWN_COLUMNS | UNREAD_CODE


class Linker:
    def __init__(
        self,
        tables: dict[str, Table],
        actions: Mapping[str, list[Action]],
        wildcards: Wildcards,
        node: Callable[[str, str, Path], Node],
        spell: Callable[[str], str],
        column_lineage: bool,
    ) -> None:
        self._tables = tables
        self._actions = actions
        self._node = node
        self._spell = spell
        self._column_lineage = column_lineage
        self._wildcards = wildcards
        self._incomplete = {name for name, table in tables.items() if self._may_have_more_columns(table)}

    def links(self, flows: Iterable[Flow]) -> Iterator[Link]:
        pairs: defaultdict[tuple[str, str, str], list[Flow]] = defaultdict(list)
        for flow in flows:
            pairs[flow.source.table, flow.target.table, flow.action].append(flow)
        actions = [action for id_ in sorted(self._actions) for action in self._actions[id_]]
        of_flows = (
            self._of_pair(Link(Node(source), Node(target), action), between)
            for (source, target, action), between in sorted(pairs.items())
        )
        for link in chain(*of_flows, *map(self._of_reads, actions), *map(self._within_tables, actions)):
            yield link
            for table in self._wildcards.read_through(link.source.table):
                yield from self._through_wildcard(table, link)

    def _of_pair(self, pair: Link, flows: list[Flow]) -> Iterator[Link]:
        """What one action does between two tables: a table link, its column links, and its other reads."""
        facts = next((flow.facts for flow in flows if not flow.source.column), flows[0].facts)
        columns = sorted(
            {link for flow in flows if flow.source.column for link in self._of_column_flow(flow)}, key=_order
        )
        carried = {link.source for link in columns}
        used = (self._node(*Node.of(pair.source.table, name)) for name in sorted(facts.used))
        only_read = [
            node
            for node in used
            if not any(node._replace(path=start) in carried for start in starts_of(node.path))
        ]
        if pair.source != pair.target:
            yield self._table_link(pair._replace(flow=facts), columns, has_filters=bool(only_read))
        yield from (link for link in columns if link.source != link.target)
        may_carry = self._may_carry_untraced(pair.action) or self._has_gap(pair.action, {Code.DATA_EXPORTED})
        read = pair._replace(kind=LinkKind.READ, is_filter=True, may_carry=may_carry, flow=facts)
        yield from (read._replace(source=node) for node in only_read)

    def _table_link(self, link: Link, columns: list[Link], *, has_filters: bool) -> Link:
        """It sums up the links between the two tables' columns."""
        is_whole = not self._may_carry_untraced(link.action)
        if columns:
            transformations = (one.column_transformation for one in columns)
            strongest = max((one for one in transformations if one is not None), default=None)
            is_indirect = is_whole and all(one.indirect for one in columns)
            return link._replace(
                transformation=strongest, indirect=columns[0].indirect if is_indirect else None
            )
        is_traced = bool(link.flow.used) or link.flow.evidence in (Evidence.SQL, Evidence.RUNTIME)
        return link._replace(
            is_filter=has_filters and is_whole,
            hides_columns=self._has_only_table_flows(link.action) or not is_traced,
        )

    def _of_column_flow(self, flow: Flow) -> Iterator[Link]:
        action, source, target, facts, lists_all_paths = flow
        for path in facts.paths:
            yield Link(
                self._node(source.table, source.column, path.source),
                self._node(target.table, target.column, path.target) if target.column else target,
                action,
                path.transformation,
                indirect=path.indirect,
                copies=path.copies and bool(target.column),
                flow=facts,
            )
        if not facts.paths:
            target = self._node(*target) if target.column else target
            # A repository that knows no type cannot tell that it copies a struct, but another may.
            is_untyped = (
                bool(target.column) and not self._tables[target.table].fields[fold(target.column)].type
            )
            yield Link(
                self._node(*source),
                target,
                action,
                facts.transformation,
                indirect=facts.indirect,
                copies=lists_all_paths and is_untyped and facts.transformation is Transformation.IDENTITY,
                flow=facts,
            )

    def _of_reads(self, action: Action) -> Iterator[Link]:
        """A read that trains a model leads on to the model. Any other ends at the action."""
        facts = FlowFacts(Evidence.SQL, frozenset(action.environments))
        read = Link(Node(""), Node(action.entity), action.id, kind=LinkKind.READ, is_filter=True, flow=facts)
        through_model = read._replace(kind=LinkKind.FLOW, is_filter=False, hides_columns=True)
        models = [self._model(name) for name in action.creates]
        is_exported = self._has_gap(action.id, {Code.DATA_EXPORTED})
        may_carry = bool(models) or is_exported or self._may_carry_untraced(action.id)
        columns: defaultdict[str, list[Node]] = defaultdict(list)
        for node in action.reads:
            name = self._spell(node.table)
            # A wildcard that only a routine's body names is no entity.
            for table in [name] if name in self._tables else self._wildcards.matched_by(name):
                columns[table] += [node] if node.column else []
        for table, nodes in columns.items():
            named = [self._node(table, node.column, node.path) for node in nodes if node.column != ANY_COLUMN]
            whole = read._replace(
                source=Node(table), may_carry=may_carry, hides_columns=len(named) < len(nodes)
            )
            to_models = [through_model._replace(source=Node(table), target=model) for model in models]
            for link in to_models or [whole]:
                yield link
                for node in named:
                    yield read._replace(source=node, target=link.target, may_carry=may_carry)
        written = [Node(name) for name in map(self._spell, action.writes) if name in self._tables]
        for used in map(self._model, action.uses):
            targets = [target for target in (*written, *models) if target != used]
            yield from (through_model._replace(source=used, target=target) for target in targets)
            if not targets:
                yield read._replace(source=used)

    def _within_tables(self, action: Action) -> Iterator[Link]:
        facts = FlowFacts(Evidence.SQL, frozenset(action.environments))
        for own in action.own_links:
            if (table := self._spell(own.table)) in self._tables:
                source, target = (self._node(*Node.of(table, name)) for name in (own.source, own.target))
                transformation = Transformation.__members__.get(own.transformation)
                yield Link(source, target, action.id, transformation, indirect=own.indirect, flow=facts)

    def _through_wildcard(self, name: str, link: Link) -> Iterator[Link]:
        """A wildcard's link, from a table that it reads, unless that is known to lack the column."""
        source, table = link.source, self._tables[name]
        if name == link.target.table and link.kind is LinkKind.FLOW:
            return
        if not source.column:
            yield link._replace(source=Node(name))
        elif fold(source.column) in table.fields or name in self._incomplete:
            yield link._replace(source=self._node(name, source.column, source.path))

    def _model(self, name: str) -> Node:
        name = self._spell(name)
        self._tables.setdefault(name, Table(name, name.rpartition(".")[2], MODEL))
        return Node(name)

    def _may_have_more_columns(self, table: Table) -> bool:
        """Unless BigQuery gave them, or a query that was traced whole."""
        if any(not column.is_inferred for column in table.fields.values()):
            return False
        is_built = table.repository and table.is_inferred and table.fields
        return not is_built or self._has_gap(table.action, _HIDE_WHERE_VALUES_GO)

    def _has_gap(self, action: str, codes: Iterable[Code]) -> bool:
        return any(gap.code in codes for record in self._actions.get(action, ()) for gap in record.gaps)

    def _may_carry_untraced(self, action: str) -> bool:
        """Whether a column that it reads could reach its output with no column flow to show it."""
        return self._has_only_table_flows(action) or self._has_gap(action, _HIDE_WHERE_VALUES_GO)

    def _has_only_table_flows(self, action: str) -> bool:
        """What passes through a notebook's DataFrame has a table flow alone."""
        is_notebook = any(record.kind is Kind.NOTEBOOK for record in self._actions.get(action, ()))
        return is_notebook or not self._column_lineage


def _order(link: Link) -> tuple[Node, Node, str, str, bool]:
    return link.source, link.target, link.how or "", link.indirect or "", link.copies
