"""Every move that `impact` can make, for the page to add up. So the rules of an answer live only there.

Whole answers would grow with the square of a catalog, and moves grow with its links.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.insight.explorer.numbering import Numbering
from dataform_catalog.insight.impact.manner import manner_of
from dataform_catalog.insight.impact.walk import shards_of
from dataform_catalog.insight.impact.walker import Walker, carries_value
from dataform_catalog.project.graph import Graph, Link, Node

DIRECTIONS = {"up": True, "down": False}
"""Whether each goes upstream."""


class Traits(NamedTuple):
    """All that the page knows of a step beside its ends and its action."""

    manner: str | None
    evidence: str | None
    conditional: bool
    leads_on: bool
    carries: bool


class Moves:
    def __init__(self, graph: Graph, places: Iterable[Node]) -> None:
        """A move can lead to a nested field that is not among `places`. It is numbered after them."""
        self.places = Numbering(places)
        self.actions = Numbering([""])
        self.traits = Numbering[Traits]()
        self.steps = Numbering[tuple[int, int, int, int]]()
        """Source, target, traits and action."""
        self.gaps = Numbering[Diagnostic]()
        self.encounters = Numbering[tuple[tuple[int, ...], tuple[int, ...]]]()
        """The gaps and checks at a place. Most places share theirs with others."""
        self.by_direction: dict[str, list[tuple[int, ...]]] = {direction: [] for direction in DIRECTIONS}
        """For each place: its encounter, and then its steps."""
        self.shards: dict[int, tuple[int, ...]] = {}
        """For a place in a wildcard: those where an upstream answer starts too."""
        self._checks = Numbering(check.code for check in graph.checks)
        self._walkers = {direction: Walker(graph, upstream=up) for direction, up in DIRECTIONS.items()}
        self._table_links: defaultdict[str, list[Link]] = defaultdict(list)
        for link in graph.links:
            if not link.source.column:
                self._table_links[link.action].append(link)
        for number, place in enumerate(self.places.items):  # It grows meanwhile.
            if shards := self.places.all(shards_of(graph, place)):
                self.shards[number] = shards
            for direction, walker in self._walkers.items():
                self.by_direction[direction].append(self._move(walker, place))

    def number_gaps(self, gaps: Iterable[Diagnostic]) -> tuple[int, ...]:
        """The page knows where it met each."""
        return self.gaps.all(replace(gap, at=()) for gap in gaps)

    def unplaced_gaps(self, direction: str) -> dict[str, tuple[int, ...]]:
        walker = self._walkers[direction]
        return {
            "anywhere": self.number_gaps(walker.anywhere),
            "elsewhere": self.number_gaps(walker.elsewhere),
        }

    def through(self, process: Node, action: str) -> dict[str, list[int]]:
        """An operation's flows join tables and pass it by. These steps lead into it and out of it instead."""
        links = self._table_links[action]
        return {
            "up": [self._step(link._replace(target=process)) for link in links],
            "down": [self._step(link._replace(source=process)) for link in links if link.target != process],
        }

    def _move(self, walker: Walker, place: Node) -> tuple[int, ...]:
        steps, gaps, checks = walker.move(place)
        encounter = self.encounters((self.number_gaps(gaps), self._checks.all(one.code for one in checks)))
        return encounter, *map(self._step, steps)

    def _step(self, link: Link) -> int:
        manner, evidence = manner_of(link), link.flow.evidence
        traits = Traits(
            manner.name if manner else None,
            evidence.name if evidence else None,
            link.flow.conditional,
            link.leads_on,
            carries_value(link),
        )
        ends = self.places(link.source), self.places(link.target)
        return self.steps((*ends, self.traits(traits), self.actions(link.action)))
