"""Finds out whether lists leave properties out, and then reads them object by object."""

from dataform_catalog.catalog.blindata.calling.client import Client, RefusedError
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.decode import Row, to_properties
from dataform_catalog.catalog.blindata.reading.pages import Pages
from dataform_catalog.catalog.objects import UNREADABLE, Check, Entity, Field, Properties, System

SAMPLE_SIZE = 3

_WITNESS: dict[type, type] = {Entity: System, Field: Entity}
"""Kinds that often have no property at all, and the kind whose lists show how theirs behave."""

Fetched = dict[str, Properties | None]


class OmittedProperties:
    def __init__(self, client: Client, workers: Workers, pages: Pages) -> None:
        self._client = client
        self._workers = workers
        self._pages = pages
        self._lists_are_whole: dict[type, bool] = {}

    def of(self, kind: type, rows: list[Row]) -> Fetched:
        """By uuid. A row without properties may have none, or may come from a list that leaves them out."""
        if kind in self._pages.carry_properties or self._lists_are_whole.get(kind):
            return {}
        bare = [row for row in rows if not row.properties]
        sample = bare[:: max(1, len(bare) // SAMPLE_SIZE)][:SAMPLE_SIZE]
        fetched = self._by_uuid(kind, sample)
        if any(fetched[row.uuid] not in (None, row.properties) for row in sample):
            self._lists_are_whole[kind] = False
        rest = [row for row in bare if row.uuid not in fetched]
        if rest and kind not in self._lists_are_whole and self._is_vouched_for(kind, bare):
            self._lists_are_whole[kind] = True
            return fetched
        return fetched | self._by_uuid(kind, rest)

    def _is_vouched_for(self, kind: type, bare: list[Row]) -> bool:
        """Whether, beside a sample that agrees with the list, something says that lists are whole."""
        if kind is System:
            return False  # Missing a project id would duplicate its System, and Systems are few.
        # Checks are the one kind for which `includeProperties` is published.
        if kind is Check or any(row.properties is not None for row in bare):
            return True
        if (witness := _WITNESS.get(kind)) is None or self._lists_are_whole.get(witness) is False:
            return False
        if witness not in self._pages.carry_properties and witness not in self._lists_are_whole:
            self._pages.glance(witness)
        return witness in self._pages.carry_properties or witness in self._lists_are_whole

    def _by_uuid(self, kind: type, rows: list[Row]) -> Fetched:
        def read(row: Row) -> Properties | None:
            try:
                return to_properties(self._client.raw(kind, row.uuid) or {})
            except RefusedError:
                return {UNREADABLE: "true"} if row.properties is None else row.properties

        return {row.uuid: properties for row, properties in self._workers.map(read, rows)}
