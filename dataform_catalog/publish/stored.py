"""One sync's view of the catalog. Several layers need the same entities and fields, which are read once."""

from collections.abc import Collection

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    System,
)
from dataform_catalog.catalog.protocol import Catalog, Change
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.config import Config
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.lineage.result import Schema
from dataform_catalog.names import MAX_NAME_LENGTH, RepositoryName, TableName, fold
from dataform_catalog.project.pipeline import process_schema
from dataform_catalog.publish.layers.fields import StoredFields, stored_schema
from dataform_catalog.publish.outcome import Counts, Layer, LayerOutcome, Observer
from dataform_catalog.publish.plan import Plan, table_of

# Suites, results and the marks that the fields layer clears are means, and would blur the counts.
_COUNTED = {Layer.FIELDS: Field, Layer.QUALITY_CHECKS: Check}


class Stored:
    def __init__(self, catalog: Catalog, config: Config, observer: Observer | None = None) -> None:
        self.catalog = catalog
        self._config = config
        self._observer = observer or Observer()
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
        return SystemMap(self._config.systems, self._systems.values())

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

    def process_entities(self, repository: RepositoryName) -> list[Entity]:
        return self.catalog.entities_of(self._config.systems.dataform_system, process_schema(repository))

    def apply(
        self, layer: Layer, plan: Plan, outcome: LayerOutcome, required: Collection[type[CatalogObject]]
    ) -> None:
        """The one place where a plan reaches the catalog. `outcome` stays true if it is interrupted.

        `required` are the kinds that this and later layers may write, so a missing route stops the first.
        """
        planned = sum(map(len, plan.stages.values()))
        outcome.counts = Counts(unchanged=plan.unchanged)
        outcome.warnings += dict.fromkeys(plan.warnings)
        self._observer.planned(layer, planned)
        if planned:
            self.catalog.require(required)
        refused: list[tuple[Change, Diagnostic]] = []

        def on_applied(change: Change, refusal: str | None) -> None:
            if refusal is None:
                self._remember(change)
                self._observer.applied(change)
                if isinstance(change.subject, _COUNTED.get(layer, object)):
                    outcome.counts.count(change)
            else:
                outcome.warnings.append(_refused(change, refusal))
                refused.append((change, outcome.warnings[-1]))

        for _, changes in sorted(plan.stages.items()):
            waiting = {table_of(change.subject) for change, _ in refused if change.operation != "update"}
            ready = [change for change in changes if not waiting or table_of(change.subject) not in waiting]
            self.catalog.apply(ready, on_applied)
        # A refusal costs one object, unless all else needs it or the user may write nothing at all.
        may_write_nothing = layer is Layer.ENTITIES and len(refused) == planned > 1 and not plan.unchanged
        for change, warning in refused:
            if may_write_nothing or (isinstance(change.subject, System) and change.before is None):
                raise SyncError(f"{warning.subject}: {warning.text}")

    def _remember(self, change: Change) -> None:
        match change.after:
            case System() if self._systems is not None:
                self._systems[change.after.name] = change.after
            case Entity():
                self._entities[change.after.key] = change.after
            case Field():
                self._fields[change.after.key.entity][fold(change.after.key.name)] = change.after


def _refused(change: Change, reason: str) -> Diagnostic:
    subject = change.subject
    message = (
        f"The catalog refused to {change.operation} this {subject.kind}: {reason.rstrip('.')}. "
        "Check the user's permissions and team rules; the next sync tries again."
    )
    return Diagnostic(Code.WRITE_REFUSED, message, subject=str(subject.key))
