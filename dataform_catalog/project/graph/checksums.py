"""Whether a catalog holds the flows and checks that a sync found.

A sync stores their checksums before it writes them. So a sync that stops halfway is found out by whoever
reads the catalog, and one that ends well needs no further write to say so. Left out are the flows of
notebooks and those whose evidence is not SQL, which a sync keeps without finding them again.
"""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import NamedTuple
from zlib import crc32

from dataform_catalog.catalog import objects, properties
from dataform_catalog.catalog.objects import EntityKey
from dataform_catalog.config import Capabilities
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.lineage.result import Trace
from dataform_catalog.names import TableName, fold
from dataform_catalog.project.assertions import checks_of
from dataform_catalog.project.graph.records import Check, Evidence
from dataform_catalog.project.graph.table_names import scope_of
from dataform_catalog.project.model import Project

_Table = TableName | EntityKey


class Checksum(NamedTuple):
    size: int = 0
    total: int = 0

    def lacks_some_of(self, found: "Checksum") -> bool:
        """A catalog that holds more proves nothing, since a sync keeps what it may have missed."""
        return self.size < found.size or (self.size == found.size and self.total != found.total)


class Checksums(NamedTuple):
    """Of one environment."""

    table_flows: Checksum = Checksum()
    column_flows: Checksum = Checksum()
    checks: Checksum = Checksum()

    def lack_some_of(self, found: "Checksums") -> bool:
        return any(map(Checksum.lacks_some_of, self, found))

    def keeping(self, stored: "Checksums", capabilities: Capabilities) -> "Checksums":
        """What a switched-off capability leaves out stays in the catalog, and so does its checksum."""
        return Checksums(
            self.table_flows,
            self.column_flows if capabilities.column_lineage else stored.column_flows,
            self.checks if capabilities.quality_checks else stored.checks,
        )


class _Hashes:
    def __init__(self) -> None:
        self._table_flows: set[int] = set()
        self._column_flows: set[int] = set()
        self._checks: set[int] = set()

    def add_flow(self, action_id: str, source: _Table, target: _Table, columns: str = "") -> None:
        """Without Systems, since a steward may rename one. So tables that may be one entity are skipped."""
        (_, source_schema, source_name), (_, target_schema, target_name) = source, target
        if source_name != target_name or source_schema != target_schema:
            text = f"{action_id} {source_schema}.{source_name} {target_schema}.{target_name} {columns}"
            (self._column_flows if columns else self._table_flows).add(_hash(text))

    def add_trace(self, action_id: str, trace: Trace) -> None:
        for edge in trace.table_edges:
            self.add_flow(action_id, edge.source, edge.target)
        for source, target in trace.column_edges:
            self.add_flow(action_id, source.table, target.table, f"{source.name} {target.name}")

    def add_check(self, code: str) -> None:
        self._checks.add(_hash(code))

    def checksums(self) -> Checksums:
        kinds = self._table_flows, self._column_flows, self._checks
        return Checksums(*(Checksum(len(hashes), sum(hashes) % 2**32) for hashes in kinds))


def checksums_of_project(project: Project) -> dict[str, Checksums]:
    """By environment, for those that have actions."""
    found = {one.name: _Hashes() for one in project.pipeline.snapshot.environments if one.actions}
    for instance, lineage in project.lineage.items():
        if instance.moves_data and instance.action.kind is not Kind.NOTEBOOK:
            found[instance.environment.name].add_trace(instance.id, lineage.trace)
    if project.pipeline.config.capabilities.quality_checks:
        for code, (_, assertion) in checks_of(project).items():
            if not assertion.instance.action.disabled:
                found[assertion.instance.environment.name].add_check(code)
    return {environment: hashes.checksums() for environment, hashes in found.items()}


def checksums_of_catalog(
    flows: Iterable[objects.Flow], checks: Iterable[Check], notebook_ids: Container[str]
) -> dict[tuple[str, str], Checksums]:
    """By a repository's scope and environment."""
    stored: defaultdict[tuple[str, str], _Hashes] = defaultdict(_Hashes)
    for flow in flows:
        action_id = flow.properties.get(properties.ACTION_ID, "")
        if flow.properties.get(properties.EVIDENCE) == Evidence.SQL.name and action_id not in notebook_ids:
            source, target = flow.source, flow.target
            columns = f"{source.field} {target.field}" if target.field else ""
            for environment in properties.split(flow.properties, properties.ENVIRONMENTS):
                hashes = stored[scope_of(action_id), environment]
                hashes.add_flow(action_id, source.entity, target.entity, columns)
    for check in checks:
        if check.is_live and check.environment:
            stored[scope_of(check.action), check.environment].add_check(check.code)
    return {key: hashes.checksums() for key, hashes in stored.items()}


def _hash(text: str) -> int:
    return crc32(fold(text).encode(errors="replace"))
