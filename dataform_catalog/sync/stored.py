"""One sync's view of the catalog. Several layers need the same entities and fields, which are read once."""

from collections.abc import Collection, Iterable

from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Result,
    Routine,
    Suite,
    System,
)
from dataform_catalog.catalog.protocol import Catalog, Change
from dataform_catalog.config import Config
from dataform_catalog.errors import SyncError
from dataform_catalog.layers import properties
from dataform_catalog.layers.fields import StoredFields, stored_schema
from dataform_catalog.layers.pipeline import process_schema
from dataform_catalog.layers.plan import Plan
from dataform_catalog.layers.project_systems import SystemMap
from dataform_catalog.lineage.result import Schema
from dataform_catalog.names import MAX_NAME_LENGTH, RepositoryName, TableName, fold
from dataform_catalog.report import Code, RunWarning
from dataform_catalog.sync.outcome import Counts, Layer, LayerOutcome, Observer

# Suites, results and the marks that the fields layer clears are means, and would blur the counts.
_COUNTED = {Layer.FIELDS: Field, Layer.QUALITY_CHECKS: Check}


class Stored:
    def __init__(self, catalog: Catalog, config: Config, observer: Observer | None = None) -> None:
        self.catalog = catalog
        self._config = config
        self._observer = observer or Observer()
        self._routes_checked = False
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

    def apply(self, layer: Layer, plan: Plan, outcome: LayerOutcome) -> None:
        """The one place where a plan reaches the catalog. `outcome` stays true if it is interrupted."""
        outcome.counts = Counts(unchanged=plan.unchanged)
        outcome.warnings += dict.fromkeys(plan.warnings)
        self._observer.planned(layer, sum(map(len, plan.stages.values())))
        if plan.stages and not self._routes_checked:
            self.catalog.require(_kinds_written(self._config))
            self._routes_checked = True

        def on_applied(change: Change, refusal: str | None) -> None:
            if refusal is None:
                self._remember(change)
                self._observer.applied(change)
                if isinstance(change.subject, _COUNTED.get(layer, object)):
                    outcome.counts.count(change)
            else:
                outcome.warnings.append(_refused(change, refusal))

        for _, changes in sorted(plan.stages.items()):
            self.catalog.apply(changes, on_applied)
        self._require_systems(plan, outcome.warnings)

    def _remember(self, change: Change) -> None:
        match change.after:
            case System() if self._systems is not None:
                self._systems[change.after.name] = change.after
            case Entity():
                self._entities[change.after.key] = change.after
            case Field():
                self._fields[change.after.key.entity][fold(change.after.key.name)] = change.after

    def _require_systems(self, plan: Plan, warnings: Iterable[RunWarning]) -> None:
        """Any other refusal costs one object, but nothing can be written without its System."""
        for change in plan.stages.get(0, ()):
            if isinstance(change.after, System) and change.after.name not in (self._systems or ()):
                name = change.after.name
                raise SyncError(
                    next(f"{name}: {one.message}" for one in warnings if one.code is Code.WRITE_REFUSED)
                )


def _refused(change: Change, reason: str) -> RunWarning:
    subject = change.subject
    message = (
        f"The catalog refused to {change.operation} this {subject.kind}: {reason.rstrip('.')}. "
        "Check the user's permissions and team rules; the next sync tries again."
    )
    return RunWarning(Code.WRITE_REFUSED, str(subject.key), message)


def _kinds_written(config: Config) -> list[type[CatalogObject]]:
    capabilities = config.capabilities
    kinds: list[type[CatalogObject]] = [System, Entity, Field, Routine]
    if capabilities.lineage:
        kinds.append(Flow)
    if capabilities.quality_checks:
        kinds += [Suite, Check, Result] if capabilities.run_metadata else [Suite, Check]
    return kinds
