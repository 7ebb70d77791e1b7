"""An impact as a person reads it: a tree, the gaps, and a line of totals."""

from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from rich.text import Text

from dataform_catalog.cli.console import text
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.insight.impact.as_json import totals
from dataform_catalog.insight.impact.manner import Manner, manner_of
from dataform_catalog.insight.impact.walk import Impact
from dataform_catalog.names import fold
from dataform_catalog.project.graph import Evidence, Link, Node
from dataform_catalog.project.graph.table_names import repository_id, scope_of, split_action_id
from dataform_catalog.project.keys import key_columns
from dataform_catalog.project.pipeline import PROCESS_TYPES
from dataform_catalog.wording import counted

_MAX_DEPTH = 12
"""A deeper branch goes on as a tree of its own, or its names would run off the screen."""
_MAX_LISTED = 5
_MIN_FOLDED = 4
"""So many fields of one column share a line, if nothing is shown below them."""
_PROCESSES = {PROCESS_TYPES[Kind.OPERATIONS]: "operation ", PROCESS_TYPES[Kind.NOTEBOOK]: "notebook "}
_COLOURS = {
    **dict.fromkeys((Manner.IDENTITY, Manner.TRANSFORMATION, Manner.AGGREGATION), "green"),
    **dict.fromkeys((Manner.INDIRECT, Manner.FILTER, Manner.READ), "magenta"),
    Manner.UNTRACED: "yellow",
}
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


class _Line(NamedTuple):
    """The steps of one action that lead to one place, or to several fields of one column."""

    steps: list[Link]
    places: list[Node]

    @property
    def manner(self) -> Manner | None:
        manners = set(map(manner_of, self.steps))
        return next((manner for manner in Manner if manner in manners), None)


class _Branch(NamedTuple):
    """A line that is still to be printed."""

    item: _Line | Text
    parent: Node
    indent: str
    is_last: bool
    scope: str
    """Of the repository that the parent is in. A line names its own only if that is another."""


class _Tree:
    """Each table or column is opened once, so diamonds and cycles cost a line each."""

    def __init__(self, impact: Impact) -> None:
        self._impact = impact
        self._graph = impact.graph
        self._is_one_repository = len({scope_of(id_) for id_ in impact.graph.actions}) == 1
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
            step, node, note = item.steps[0], item.places[0], ""
            deeper = indent + ("    " if is_last else "│   ")
            if step.leads_on:
                if all(place in self._opened for place in item.places) or len(item.places) > 1:
                    note = "  (see above)" if any(map(self._has_more, item.places)) else ""
                    self._opened.update(item.places)
                elif len(indent) >= 4 * _MAX_DEPTH and impact.steps[node]:
                    note = "  (continued below)"
                    self._roots.appendleft(node)
                else:
                    pending += self._open(node, deeper, scope_of(step.action))
            yield branch + text(*self._describe(item, parent, scope), (note, "dim"))
            yield from self._formula(node, deeper)

    def _has_more(self, node: Node) -> bool:
        return bool(self._impact.steps.get(node) or self._impact.checks.get(node))

    def _open(self, node: Node, indent: str, scope: str) -> list[_Branch]:
        """The lines under a node, last first."""
        self._opened.add(node)
        table = self._graph.tables[node.table]
        scope = scope or scope_of(table.action)
        items: list[_Line | Text] = []
        if not node.column and (fed := [one.column for one in table.columns if one in self._fed]):
            items.append(text(("columns: ", "dim"), ", ".join(fed)))
        for check in self._impact.checks.get(node, ()):
            items.append(text(("check ", "yellow"), check.name, (f"  {check.file or ''}".rstrip(), "dim")))
        items += self._folded(self._lines_from(node))
        return [_Branch(item, node, indent, item is items[-1], scope) for item in reversed(items)]

    def _lines_from(self, node: Node) -> list[_Line]:
        steps: defaultdict[tuple[Node, str, bool], list[Link]] = defaultdict(list)
        for step in self._impact.steps[node]:
            steps[step.far(self._impact.upstream), step.action, step.leads_on].append(step)
        return [_Line(same, [place]) for (place, _, _), same in steps.items()]

    def _folded(self, lines: list[_Line]) -> Iterator[_Line]:
        alike: defaultdict[object, list[_Line]] = defaultdict(list)
        for index, line in enumerate(lines):
            (place,) = line.places
            is_end = place.path and (place in self._opened or not self._has_more(place))
            alike[(place.top, line.steps[0].action, line.manner) if is_end else index].append(line)
        for same in alike.values():
            if len(same) < _MIN_FOLDED:
                yield from same
            else:
                yield _Line([step for one in same for step in one.steps], [one.places[0] for one in same])

    def _describe(self, line: _Line, parent: Node, scope: str) -> Iterator[tuple[object, str]]:
        upstream, step = self._impact.upstream, line.steps[0]
        yield from self._name(line.places)
        if line.manner:
            yield f"  {line.manner}", _COLOURS[line.manner]
        if parent not in (nears := {one.near(upstream) for one in line.steps}):
            yield f"  {'into' if upstream else 'from'} {_fields(sorted(nears))}", "cyan"
        if step.flow.evidence in _EVIDENCE:
            yield f"  ({_EVIDENCE[step.flow.evidence]})", "yellow"
        yield from self._keys(line.places[0])
        own_scope, target = split_action_id(step.action)
        place = self._graph.file_of(step.action) or target or "another job's flow"
        is_obvious = self._is_one_repository or own_scope in (scope, "")
        repository = "" if is_obvious else f" in {repository_id(own_scope)}"
        yield f"  {place}{repository}", "dim"

    def _name(self, places: list[Node]) -> list[tuple[str, str]]:
        table = self._graph.tables[places[0].table]
        if table.type in _PROCESSES:
            return [(_PROCESSES[table.type], "yellow"), (table.label, "cyan")]
        return [(f"{table.name}.{_fields(places)}" if places[0].column else table.name, "cyan")]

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


def _fields(nodes: Sequence[Node]) -> str:
    """Of one column, as in `device.{category, language}`."""
    if len(nodes) == 1:
        return nodes[0].field
    return f"{nodes[0].column}.{{{', '.join('.'.join(node.path) for node in nodes)}}}"


def _gap_lines(impact: Impact) -> Iterator[Text]:
    if impact.gaps:
        yield text(("Gaps on the way", "bold yellow"))
        by_meaning = sorted(impact.gaps, key=lambda gap: (gap.code, gap.text))
        for meaning, gaps in groupby(by_meaning, key=lambda gap: gap.text):
            for gap in gaps:
                at = f" (at {_some(gap.at)})" if set(gap.at) - {gap.subject} else ""
                file = f"  {gap.file}" if gap.file else ""
                yield text("  ", (gap.code, "yellow"), f"  {gap.subject}{at}", (file, "dim"))
            yield text((f"    {meaning}", "dim"))
        yield text()
    if places := sorted({f"{gap.file or gap.subject} ({gap.code})" for gap in impact.gaps_elsewhere}):
        yield text((f"Gaps elsewhere, with no known link to these tables: {_some(places)}.", "dim"))


def _some(names: Sequence[str]) -> str:
    more = len(names) - _MAX_LISTED
    return ", ".join(names[:_MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")


def _summary(impact: Impact) -> Text:
    found = totals(impact)
    counts = ", ".join(counted(len(found[key]), noun) for key, noun in _NOUNS.items() if found[key])
    if impact.gaps:
        gaps = f"{counted(len(impact.gaps), 'gap')} on the way"
    elif impact.gaps_elsewhere:
        gaps = f"{counted(len(impact.gaps_elsewhere), 'gap')} elsewhere could hide more"
    else:
        gaps = "No gaps on the way"
    direction = "Upstream" if impact.upstream else "Downstream"
    return text((f"{direction}: {counts or 'nothing found'}. {gaps}.", "bold"))
