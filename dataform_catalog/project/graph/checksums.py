"""Whether a catalog holds the flows and checks that a sync found.

A sync stores their checksum before it writes them. So a sync that stops halfway is found out by whoever
reads the catalog, and one that ends well needs no further write to say so.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

from dataform_catalog.catalog import objects, properties
from dataform_catalog.catalog.objects import End
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import fold
from dataform_catalog.project.assertions import checks_of
from dataform_catalog.project.graph.records import Check, Evidence
from dataform_catalog.project.graph.table_names import scope_of
from dataform_catalog.project.model import Project


class Checksum(NamedTuple):
    """Of one environment's enabled checks, and its flows whose evidence is SQL."""

    size: int = 0
    total: int = 0

    def lacks_some_of(self, found: "Checksum") -> bool:
        """A catalog that holds more proves nothing, since a sync keeps what it may have missed."""
        return self.size < found.size or (self.size == found.size and self.total != found.total)


def checksums_of_project(project: Project) -> dict[str, Checksum]:
    """By environment."""
    hashes: defaultdict[str, set[int]] = defaultdict(set)
    for instance, lineage in project.lineage.items():
        if instance.moves_data:
            hashes[instance.environment.name].update(_flow_hashes(instance.id, _ends(lineage.trace)))
    if project.pipeline.config.capabilities.quality_checks:
        for code, (_, assertion) in checks_of(project).items():
            if not assertion.instance.action.disabled:
                hashes[assertion.instance.environment.name].add(_hash(code))
    return {environment: _checksum(members) for environment, members in hashes.items() if members}


def checksums_of_catalog(
    flows: Iterable[objects.Flow], checks: Iterable[Check]
) -> dict[tuple[str, str], Checksum]:
    """By a repository's scope and environment."""
    hashes: defaultdict[tuple[str, str], set[int]] = defaultdict(set)
    for flow in flows:
        if flow.properties.get(properties.EVIDENCE) == Evidence.SQL.name:
            action_id = flow.properties.get(properties.ACTION_ID, "")
            for environment in properties.split(flow.properties, properties.ENVIRONMENTS):
                hashes[scope_of(action_id), environment].update(
                    _flow_hashes(action_id, [(flow.source, flow.target)])
                )
    for check in checks:
        if check.is_live and check.environment:
            hashes[scope_of(check.action), check.environment].add(_hash(check.code))
    return {key: _checksum(members) for key, members in hashes.items()}


def _ends(trace: Trace) -> Iterator[tuple[End, End]]:
    for edge in trace.table_edges:
        yield End(*edge.source), End(*edge.target)
    for source, target in trace.column_edges:
        yield End(*source.table, source.name), End(*target.table, target.name)


def _flow_hashes(action_id: str, ends: Iterable[tuple[End, End]]) -> Iterator[int]:
    """Systems are left out: a steward may rename one, and two projects that share one get no flow."""
    for source, target in ends:
        if (source.schema, source.name) != (target.schema, target.name):
            yield _hash(action_id, *source[1:], *target[1:])


def _hash(*names: str | None) -> int:
    return crc32(fold(".".join(filter(None, names))).encode(errors="replace"))


def _checksum(hashes: set[int]) -> Checksum:
    return Checksum(len(hashes), sum(hashes) % 2**32)
