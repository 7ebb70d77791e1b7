"""One move of a walk: what lies directly at a table, column or field. An answer is the sum of its moves."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import UNREAD_CODE, Code, Diagnostic
from dataform_catalog.project.graph import Check, Evidence, Graph, Link, LinkKind, Node
from dataform_catalog.project.graph.gaps import gap

_ALWAYS_ELSEWHERE = (Code.NO_ENVIRONMENT, Code.READS_NOT_CATALOGED)
"""Gaps of repositories that are often idle, or that only wait for their next sync."""


class Move(NamedTuple):
    steps: list[Link]
    """The walk goes on from the far end of each that `leads_on`."""
    gaps: list[Diagnostic]
    checks: list[Check]


def carries_value(step: Link) -> bool:
    if step.kind is LinkKind.READ:
        return step.may_carry
    return not (step.indirect or step.is_filter)


class Walker:
    def __init__(self, graph: Graph, *, upstream: bool = False) -> None:
        self._graph = graph
        self._upstream = upstream
        self._gaps_at: defaultdict[str, list[Diagnostic]] = defaultdict(list)
        self._by_table: dict[str, tuple[list[Diagnostic], list[Link]]] = {}
        self.anywhere: list[Diagnostic] = []
        """Gaps that could touch any table and are known to touch none, so they are on every way."""
        self.elsewhere: list[Diagnostic] = []
        """Other code that was not read. It too could name any table."""
        for found in graph.gaps:
            if upstream and found.action and graph.actions[found.action][0].kind is Kind.ASSERTION:
                continue  # An assertion feeds nothing.
            places = self._places(found)
            for table in places:
                self._gaps_at[table].append(found)
            if found.code in UNREAD_CODE or found.action is None:
                is_anywhere = not places and found.code not in _ALWAYS_ELSEWHERE
                (self.anywhere if is_anywhere else self.elsewhere).append(replace(found, at=()))

    def move(self, node: Node) -> Move:
        links = self._graph.follow(node, upstream=self._upstream)
        steps = [link for link in links if node.column or not link.far(self._upstream).column]
        checks = [
            check for check in self._graph.tables[node.table].checks if check.is_live and check.tests(node)
        ]
        return Move(steps, list(self._gaps(node, steps)), checks)

    def _places(self, found: Diagnostic) -> tuple[str, ...]:
        """The tables at which a walk meets the gap: its action's inputs or, upstream, what that writes."""
        if not self._upstream:
            return found.at
        table = self._graph.tables.get(found.subject)
        own = (table.name,) if table and table.holds_data else ()
        if found.action is None or (found.code in UNREAD_CODE and not own):
            return own
        written = (name for action in self._graph.actions[found.action] for name in action.writes)
        return (*own, *map(self._graph.spell, written))

    def _gaps(self, node: Node, steps: list[Link]) -> Iterator[Diagnostic]:
        of_actions, links = self._gaps_and_links(node.table)
        for found in of_actions:
            if found.code is not Code.DATA_EXPORTED or self._may_export(found.action, node, steps, links):
                yield found
        for link in links:
            if link.flow.evidence is Evidence.DEPENDENCY:
                code = Code.DEPENDENCY_ONLY
            elif node.column and link.hides_columns:
                code = Code.TABLES_ONLY if link.kind is LinkKind.FLOW else Code.COLUMNS_UNAVAILABLE
            else:
                continue
            yield replace(
                gap(code),
                subject=link.far(self._upstream).table,
                action=link.action or None,
                file=self._graph.file_of(link.action),
                at=(node.table,),
            )

    def _gaps_and_links(self, table: str) -> tuple[list[Diagnostic], list[Link]]:
        """The gaps of the actions that touch a table, and the table's own links."""
        if table not in self._by_table:
            links = list(self._graph.follow(Node(table), upstream=self._upstream))
            found = list(self._gaps_at.get(table, ()))
            for link in links:
                for action in self._graph.actions.get(link.action, ()):
                    if not (action.environments and link.flow.environments.isdisjoint(action.environments)):
                        found += action.gaps
            self._by_table[table] = [replace(one, at=(table,)) for one in dict.fromkeys(found)], links
        return self._by_table[table]

    def _may_export(self, action: str | None, node: Node, steps: list[Link], links: list[Link]) -> bool:
        """An export that is known to read only other columns is not on this one's way."""
        own = [link for link in links if link.action == action]
        if self._upstream or not node.column or not own or any(link.hides_columns for link in own):
            return True
        return any(step.action == action for step in steps)
