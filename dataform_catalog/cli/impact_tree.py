"""An impact as a person reads it: a tree, the gaps, and a line of totals."""

from collections import deque
from collections.abc import Iterator

from rich.text import Text

from dataform_catalog.cli.console import text
from dataform_catalog.insight.impact.as_json import totals
from dataform_catalog.insight.impact.walk import Impact
from dataform_catalog.names import fold
from dataform_catalog.project.graph import FILTER, Evidence, Link, LinkKind, Node
from dataform_catalog.project.graph.table_names import split_action_id
from dataform_catalog.project.keys import key_columns
from dataform_catalog.wording import counted

_MAX_DEPTH = 12
"""A deeper branch goes on as a tree of its own, or its names would run off the screen."""
_MAX_GAPS_ELSEWHERE = 5
_CARRIED = {"IDENTITY": "copied", "TRANSFORMATION": "transformed", "AGGREGATION": "aggregated"}
_EVIDENCE = {Evidence.RUNTIME: "seen in run history", Evidence.DEPENDENCY: "a dependency only"}
_NOUNS = {
    "tables": "table",
    "columns": "column",
    "actions": "action",
    "qualityChecks": "quality check",
    "systems": "other system",
}


def tree_lines(impact: Impact) -> Iterator[Text]:
    yield from _Tree(impact).lines()
    yield from _gap_lines(impact)
    yield _summary(impact)


class _Tree:
    """Each table or column is opened once, so diamonds and cycles cost a line each."""

    def __init__(self, impact: Impact) -> None:
        self._impact = impact
        self._graph = impact.graph
        self._is_one_repository = len({split_action_id(id_)[0] for id_ in impact.graph.actions}) == 1
        self._opened: set[Node] = set()
        self._explained: set[Node] = set()
        self._reached = impact.reached
        self._fed = {node.top for node in self._reached}
        # A match that another match leads to is shown in its place there.
        self._roots = deque(sorted(impact.matches, key=lambda node: node in self._reached))

    def lines(self) -> Iterator[Text]:
        while self._roots:
            if (root := self._roots.popleft()) not in self._opened:
                yield text((root, "bold"), *self._keys(root))
                yield from self._formula(root, "")
                yield from self._below(root)
                yield text()

    def _below(self, root: Node) -> Iterator[Text]:
        impact = self._impact
        pending = self._open(root, "", "")
        while pending:
            item, parent, indent, is_last, scope = pending.pop()
            branch = text((indent + ("└── " if is_last else "├── "), "dim"))
            if isinstance(item, Text):
                yield branch + item
                continue
            node, note = item.far(impact.upstream), ""
            deeper = indent + ("    " if is_last else "│   ")
            if item.leads_on:
                if node in self._opened:
                    note = "  (see above)" if impact.steps[node] or impact.checks.get(node) else ""
                elif len(indent) >= 4 * _MAX_DEPTH and impact.steps[node]:
                    note = "  (continued below)"
                    self._roots.appendleft(node)
                else:
                    pending += self._open(node, deeper, split_action_id(item.action)[0])
            yield branch + text(*self._describe(item, parent, scope), (note, "dim"))
            yield from self._formula(node, deeper)

    def _open(self, node: Node, indent: str, scope: str) -> list[tuple[Link | Text, Node, str, bool, str]]:
        """The lines under a node, last first."""
        self._opened.add(node)
        table = self._graph.tables[node.table]
        scope = scope or split_action_id(table.action)[0]
        items: list[Link | Text] = []
        if not node.column and (fed := [one.column for one in table.columns if one in self._fed]):
            items.append(text(("columns: ", "dim"), ", ".join(fed)))
        for check in self._impact.checks.get(node, ()):
            items.append(text(("check ", "yellow"), check.name, (f"  {check.file or ''}".rstrip(), "dim")))
        items += self._impact.steps[node]
        return [(item, node, indent, item is items[-1], scope) for item in reversed(items)]

    def _describe(self, step: Link, parent: Node, scope: str) -> Iterator[tuple[object, str]]:
        node, near = step.far(self._impact.upstream), step.near(self._impact.upstream)
        yield node, "cyan"
        if how := _how(step):
            yield f"  {how[0]}", how[1]
        if near != parent:
            yield f"  {'into' if self._impact.upstream else 'from'} {near.field}", "cyan"
        if step.flow.evidence in _EVIDENCE:
            yield f"  ({_EVIDENCE[step.flow.evidence]})", "yellow"
        yield from self._keys(node)
        own_scope, target = split_action_id(step.action)
        place = self._graph.file_of(step.action) or target or "another job's flow"
        is_obvious = self._is_one_repository or own_scope in (scope, "")
        repository = "" if is_obvious else f" in {own_scope.rpartition('/')[2]}"
        yield f"  {place}{repository}", "dim"

    def _formula(self, node: Node, indent: str) -> Iterator[Text]:
        """Once for each column, and not where it only repeats the column's name."""
        if not (self._impact.upstream and node.column) or node.top in self._explained:
            return
        self._explained.add(node.top)
        formula = self._graph.field(node).formula
        if formula and fold(formula) != fold(node.column):
            for index, line in enumerate(formula.splitlines()):
                yield text((indent + ("  " if index else "= "), "dim"), (line.expandtabs(4), "blue"))

    def _keys(self, node: Node) -> Iterator[tuple[str, str]]:
        table = self._graph.tables[node.table]
        keys = key_columns(table.unique_key, table.partition_by, table.cluster_by) if node.column else ()
        return ((f"  [{key.role}]", "yellow") for key in keys if fold(key.path[0]) == fold(node.column))


def _how(step: Link) -> tuple[str, str] | None:
    if step.may_carry:
        return "read, and perhaps carried", "yellow"
    if step.kind is LinkKind.READ and not step.flow.used:
        return "read", "magenta"
    if step.how == FILTER:
        return "filter or join only", "magenta"
    if step.indirect:
        return "chooses or orders only", "magenta"
    return (_CARRIED[step.how], "green") if step.how and step.source.column else None


def _gap_lines(impact: Impact) -> Iterator[Text]:
    if impact.gaps:
        yield text(("Gaps on the way", "bold yellow"))
        for gap in impact.gaps:
            at = f" (at {', '.join(gap.at)})" if set(gap.at) - {gap.subject} else ""
            file = f"  {gap.file}" if gap.file else ""
            yield text("  ", (gap.code, "yellow"), f"  {gap.subject}{at}", (file, "dim"))
            yield text((f"    {gap.text}", "dim"))
        yield text()
    if places := sorted({gap.file or gap.subject for gap in impact.gaps_elsewhere}):
        more = len(places) - _MAX_GAPS_ELSEWHERE
        listed = ", ".join(places[:_MAX_GAPS_ELSEWHERE]) + (f" and {more:,} more" if more > 0 else "")
        yield text((f"Code that was not analyzed, with no known link to these tables: {listed}.", "dim"))


def _summary(impact: Impact) -> Text:
    found = totals(impact)
    counts = ", ".join(counted(len(found[key]), noun) for key, noun in _NOUNS.items() if found[key])
    gaps = counted(len(impact.gaps), "gap") if impact.gaps else "No gaps"
    direction = "Upstream" if impact.upstream else "Downstream"
    return text((f"{direction}: {counts or 'nothing found'}. {gaps} on the way.", "bold"))
