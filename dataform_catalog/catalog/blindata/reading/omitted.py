"""Finds out whether lists leave properties or a check's links out, and then reads object by object."""

from dataclasses import replace

from dataform_catalog.catalog.blindata.calling.client import Client, RefusedError
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.decode import Row, is_bare, to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.pages import Pages
from dataform_catalog.catalog.objects import UNREADABLE, Check, Entity, Field, System

SAMPLE_SIZE = 3

_WITNESS: dict[type, type] = {Entity: System, Field: Entity}
"""Kinds that often have no property at all, and the kind whose lists show how theirs behave."""

_Read = dict[str, Row | None]
"""Whole objects by uuid, and None for those that the tenant will not show."""


class Omitted:
    def __init__(self, client: Client, workers: Workers, pages: Pages, directory: Directory) -> None:
        self._client = client
        self._workers = workers
        self._pages = pages
        self._directory = directory
        self._whole = pages.whole_lists
        self._omitting: set[type] = set()

    def completed(self, kind: type, rows: list[Row]) -> list[Row]:
        """A bare row may have nothing more, or may come from a list that leaves it out."""
        if kind in self._whole:
            return rows
        bare = [row for row in rows if is_bare(kind, row)]
        read = self._by_uuid(kind, bare[:: max(1, len(bare) // SAMPLE_SIZE)][:SAMPLE_SIZE])
        self._judge(kind, read)
        rest = [row for row in bare if row.uuid not in read]
        if rest and kind not in self._omitting and self._is_vouched_for(kind, bare):
            self._whole.add(kind)
        else:
            read |= self._by_uuid(kind, rest)
            self._judge(kind, read)
        return [read.get(row.uuid, row) or self._unreadable(kind, row) for row in rows]

    def _judge(self, kind: type, read: _Read) -> None:
        if any(row and not is_bare(kind, row) for row in read.values()):
            self._omitting.add(kind)

    def _is_vouched_for(self, kind: type, bare: list[Row]) -> bool:
        """Whether, beside a sample that agrees with the list, something says that lists are whole."""
        if kind is System:
            return False  # Missing a project id would duplicate its System, and Systems are few.
        if kind is Check:  # The one kind for which `includeProperties` is published.
            return True
        if self._omitting - {Check}:
            return False
        if any(row.properties is not None for row in bare):
            return True
        if (witness := _WITNESS.get(kind)) and witness not in self._whole:
            self._pages.glance(witness)
        return witness in self._whole

    def _by_uuid(self, kind: type, rows: list[Row]) -> _Read:
        def read(row: Row) -> Row | None:
            try:
                raw = self._client.read(kind, row.uuid)
            except RefusedError:
                return None
            whole = to_row(kind, raw, self._directory) if raw else row
            # One that was renamed meanwhile is no longer what was asked for.
            return whole if whole.key == row.key else row

        return {row.uuid: whole for row, whole in self._workers.map(read, rows)}

    def _unreadable(self, kind: type, row: Row) -> Row:
        has_none = row.properties is not None and kind not in self._omitting
        return row if row.properties or has_none else replace(row, properties={UNREADABLE: "true"})
