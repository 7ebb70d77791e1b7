"""Learns the keys behind links that hold only a uuid."""

from collections.abc import Collection

from dataform_catalog.catalog.blindata import wire
from dataform_catalog.catalog.blindata.calling.client import Client, RefusedError
from dataform_catalog.catalog.blindata.calling.workers import Workers
from dataform_catalog.catalog.blindata.decode import Row, linked, to_object, to_row
from dataform_catalog.catalog.blindata.directory import Directory
from dataform_catalog.catalog.blindata.reading.pages import Pages, Search, by_dataset
from dataform_catalog.catalog.blindata.wire import RESOURCES, Json
from dataform_catalog.catalog.objects import Entity, Field, System

FEW = 3


class Links:
    def __init__(self, client: Client, workers: Workers, pages: Pages, directory: Directory) -> None:
        self._client = client
        self._workers = workers
        self._pages = pages
        self._directory = directory

    def resolve(self, kind: type, rows: Collection[Row]) -> None:
        for target in dict.fromkeys(RESOURCES[kind].links.values()):
            unknown = self._unknown(kind, rows, target)
            if target is Field and len(unknown) > FEW:
                unknown -= self._learn(target, self._listed(kind, rows, target, unknown))
            if unknown:
                self._read_each(kind, rows, target, unknown)

    def _read_each(self, kind: type, rows: Collection[Row], target: type, uuids: set[str]) -> None:
        refused: set[str] = set()

        def read(uuid: str) -> Json | None:
            try:
                return self._client.read(target, uuid)
            except RefusedError:
                refused.add(uuid)
                return None

        answers = self._workers.map(read, uuids)
        self._learn(target, [to_row(target, raw, self._directory) for _, raw in answers if raw])
        if refused:  # A list may still show them. Without their keys, what links to them would look gone.
            self._learn(target, self._listed(kind, rows, target, refused))

    def _unknown(self, kind: type, rows: Collection[Row], target: type) -> set[str]:
        places = [place for place, to in enumerate(RESOURCES[kind].links.values()) if to is target]
        links = {row.links[place] for place in places for row in rows}
        uuids = {uuid for link in links if link for uuid in ((link,) if isinstance(link, str) else link)}
        return uuids.difference(self._directory.keys[target])

    def _learn(self, kind: type, rows: list[Row]) -> set[str]:
        self.resolve(kind, rows)
        for row in rows:
            if obj := to_object(kind, row, self._directory):
                self._directory.keys[kind][row.uuid] = obj.key
        return {row.uuid for row in rows}

    def _listed(self, kind: type, rows: Collection[Row], target: type, uuids: set[str]) -> list[Row]:
        """Lists them under the parents that the same rows link to, which are likely theirs."""
        keys = self._directory.keys
        linking = [row for row in rows if not uuids.isdisjoint(linked(kind, row, target))]
        if target is Field:
            beside = {uuid for row in linking for uuid in linked(kind, row, Entity)}
            entities = [keys[Entity][uuid] for uuid in beside if uuid in keys[Entity]]
            systems = {name: uuid for uuid, name in keys[System].copy().items()}
            searches = by_dataset(entities, systems, wire.fields_in, wire.fields_of)
        elif target is Entity:
            beside = {uuid for row in linking for uuid in linked(kind, row, System)}
            searches = [Search(wire.in_system(uuid)) for uuid in beside]
        else:
            searches = [Search({})]
        return self._pages.rows(target, searches, lambda row: row.uuid in uuids)
