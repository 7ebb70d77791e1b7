"""Which tables of a graph a wildcard stands for."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

from dataform_catalog.names import TableName
from dataform_catalog.project.graph.records import Check, Flow, Table


class Wildcards:
    """A wildcard reads the tables of pipelines that it matches. A crawl may list thousands more."""

    def __init__(self, tables: Mapping[str, Table], flows: Iterable[Flow]) -> None:
        claimed = {name for name, table in tables.items() if table.action and table.holds_data}
        ends = {end.table for flow in flows if flow.action for end in (flow.source, flow.target)}
        self._names = sorted(name for name in claimed | ends if not name.endswith("*"))
        self._covering: defaultdict[str, list[str]] = defaultdict(list)
        unclaimed = sorted(tables.keys() - claimed)
        for wildcard in sorted(name for name in claimed if name.endswith("*")):
            for name in _starting_like(wildcard, unclaimed):
                with suppress(ValueError):  # Not every System's name is a project id.
                    if TableName.parse(wildcard).covers(TableName.parse(name)):
                        self._covering[name].append(wildcard)

    def matched_by(self, name: str) -> list[str]:
        return _starting_like(name, self._names) if name.endswith("*") else []

    def read_through(self, name: str) -> list[str]:
        """What a wildcard matches, and for a shard, its wildcard that only another repository declares."""
        return [*self.matched_by(name), *self._covering.get(name, ())]

    def widen(self, check: Check) -> Check:
        matched = {
            match: columns for name, columns in check.tested.items() for match in self.read_through(name)
        }
        return replace(check, tested=matched | dict(check.tested))


def _starting_like(wildcard: str, names: list[str]) -> list[str]:
    prefix = wildcard[:-1]
    first = bisect_left(names, prefix)
    return names[first : bisect_right(names, prefix, first, key=lambda name: name[: len(prefix)])]
