"""What one sync has read of the catalog. Several layers need the same entities and fields."""

from collections.abc import Collection

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import (
    Check,
    Entity,
    EntityKey,
    Field,
    System,
)
from dataform_catalog.catalog.protocol import Catalog, Change
from dataform_catalog.catalog.systems import SystemMap, find_dataform_system
from dataform_catalog.config import Config
from dataform_catalog.lineage.result import Schema
from dataform_catalog.names import MAX_NAME_LENGTH, RepositoryName, TableName, fold
from dataform_catalog.project.pipeline import process_schema, repository_entity
from dataform_catalog.publish.layers.fields import StoredFields, stored_schema


class Stored:
    def __init__(self, catalog: Catalog, config: Config) -> None:
        self.catalog = catalog
        self._config = config
        self._dataform_system: str | None = None
        self._systems: dict[str, System] | None = None
        self._entities: dict[EntityKey, Entity | None] = {}
        self._fields: dict[EntityKey, dict[str, Field]] = {}

    def forget(self) -> None:
        self._systems = None
        self._entities.clear()
        self._fields.clear()

    def systems(self) -> SystemMap:
        if self._systems is None:
            self._systems = {system.name: system for system in self.catalog.systems()}
        systems = self._systems.values()
        self._dataform_system = self._dataform_system or find_dataform_system(
            self.catalog, systems, self._config
        )
        return SystemMap(self._config.systems, systems, self._dataform_system)

    def entities(self, keys: Collection[EntityKey]) -> dict[EntityKey, Entity]:
        if unread := {key for key in keys if key not in self._entities}:
            found = {entity.key: entity for entity in self.catalog.entities(unread)}
            self._entities.update({key: found.get(key) for key in unread})
        return {key: entity for key in keys if (entity := self._entities[key])}

    def fields(self, keys: Collection[EntityKey]) -> StoredFields:
        unread: dict[EntityKey, dict[str, Field]] = {key: {} for key in keys if key not in self._fields}
        if unread:
            for stored in sorted(self.catalog.fields(list(unread)), key=lambda one: (not one.type, one.key)):
                unread[stored.key.entity].setdefault(fold(stored.key.name), stored)
            self._fields.update(unread)
        return {key: self._fields[key] for key in keys}

    def schemas(self, tables: Collection[TableName]) -> dict[TableName, Schema]:
        """What the catalog knows of the columns of those tables that it holds and that were not inferred."""
        systems = self.systems()
        keys = {table: systems.key(table) for table in tables}
        entities = self.entities(keys.values())
        fields = self.fields(entities)
        schemas = {
            table: stored_schema(fields[key].values()) for table, key in keys.items() if key in entities
        }
        return {
            table: schema
            for table, schema in schemas.items()
            if schema.complete or properties.INFERRED not in entities[keys[table]].properties
        }

    def suites(self, repository: RepositoryName) -> dict[str, list[Check]]:
        prefix = f"{repository.scope}:"[: MAX_NAME_LENGTH - 20]  # A cut code ends in its hash.
        return {suite.code: self.catalog.checks(suite.code) for suite in self.catalog.suites(prefix)}

    def repository_entity(self, repository: RepositoryName) -> Entity | None:
        key = self.systems().key(repository_entity(repository))
        return self.entities([key]).get(key)

    def process_entities(self, repository: RepositoryName) -> list[Entity]:
        return self.catalog.entities_of(self.systems().dataform_system, process_schema(repository))

    def remember(self, change: Change) -> None:
        match change.after:
            case System() if self._systems is not None:
                self._systems[change.after.name] = change.after
            case Entity():
                self._entities[change.after.key] = change.after
            case Field() if change.after.key.entity in self._fields:
                self._fields[change.after.key.entity][fold(change.after.key.name)] = change.after
