"""Syncs one repository, a layer at a time."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from functools import cached_property

from dataform_catalog.bigquery.metadata import MetadataSource
from dataform_catalog.catalog.objects import (
    CatalogObject,
    Check,
    Entity,
    EntityKey,
    Field,
    Flow,
    Routine,
    Suite,
    System,
)
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.project.analyze import analyze, gap_warnings
from dataform_catalog.project.history import HistorySource
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import Pipeline, created_routines
from dataform_catalog.publish.apply import Publisher
from dataform_catalog.publish.collisions import claim_warnings, find_collisions
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.layers.cataloged import Cataloged
from dataform_catalog.publish.layers.cleanup import plan_process_cleanup
from dataform_catalog.publish.layers.computed import plan_lowering
from dataform_catalog.publish.layers.dataform_system import plan_dataform_system
from dataform_catalog.publish.layers.entities import plan_entities
from dataform_catalog.publish.layers.fields import StoredFields, plan_fields
from dataform_catalog.publish.layers.flows import plan_flows
from dataform_catalog.publish.layers.handover import plan_handover
from dataform_catalog.publish.layers.project_systems import plan_project_systems
from dataform_catalog.publish.layers.quality_checks import plan_quality_checks
from dataform_catalog.publish.layers.routines import plan_routines
from dataform_catalog.publish.outcome import Collision, Layer, LayerOutcome
from dataform_catalog.publish.owners import Owners
from dataform_catalog.publish.plan import Plan
from dataform_catalog.publish.subjects import Subject, entity_keys, find_subjects

SHARED_LAYERS = (Layer.PROJECT_SYSTEMS, Layer.DATAFORM_SYSTEM, Layer.ENTITIES, Layer.ROUTINES)
"""They write what repositories share, so only one run at a time may be in any of them."""


class RepositorySync:
    def __init__(
        self,
        pipeline: Pipeline,
        guard: Guard,
        metadata: MetadataSource,
        publisher: Publisher,
        owners: Callable[[], Owners],
        finished: Iterable[Layer] = (),
        history: HistorySource | None = None,
    ) -> None:
        """`owners` is called by each layer that needs it, and must include this repository's claims.

        `finished` are the layers that an earlier attempt or another process of this run completed.
        """
        self.pipeline = pipeline
        self.outcomes: dict[Layer, LayerOutcome] = {}
        self._metadata = metadata
        self._history = history
        self._guard = guard
        self._publisher = publisher
        self._stored = publisher.stored
        self._owners = owners
        self._finished: set[str] = set(finished)

    @cached_property
    def project(self) -> Project:
        return analyze(self.pipeline, self._metadata, self._stored.schemas, self._history)

    def run(self, layer: Layer) -> LayerOutcome:
        outcome = self.outcomes[layer] = LayerOutcome()
        try:
            plan = self._plan(layer, outcome)
            self._require_parents(layer, plan)
            self._publisher.observer.planned(layer, plan.size)
            self._publisher.apply(plan, outcome, _kinds_written(self.pipeline))
        except Exception:
            self._stored.forget()  # A write may have landed unseen.
            raise
        self._finished.add(layer)
        return outcome

    def collisions(self) -> list[Collision]:
        """What the entities layer reports, found without a write."""
        return find_collisions(self._subjects(self._owners()))

    def claim_warnings(self) -> list[Diagnostic]:
        """Likewise."""
        owners = self._owners()
        return list(claim_warnings(self._subjects(owners), self.pipeline.repository, owners))

    def _plan(self, layer: Layer, outcome: LayerOutcome) -> Plan:
        config, guard, stored, project = self.pipeline.config, self._guard, self._stored, self.project
        capabilities = config.capabilities
        if layer in SHARED_LAYERS and layer is not Layer.ROUTINES:
            stored.forget()  # Another run may have written while this one waited its turn.
        match layer:
            case Layer.PROJECT_SYSTEMS:
                return plan_project_systems(project.cloud_projects, stored.systems())
            case Layer.DATAFORM_SYSTEM if capabilities.process_layer:
                return plan_dataform_system(stored.systems())
            case Layer.ENTITIES:
                subjects = self._subjects(owners := self._owners())
                outcome.collisions = find_collisions(subjects)
                outcome.warnings += claim_warnings(subjects, self.pipeline.repository, owners)
                plan = plan_entities(project, guard, stored.systems(), subjects)
                if capabilities.process_layer and capabilities.lineage:
                    plan_handover(plan, subjects, stored.repository_entity)
                return plan
            case Layer.FIELDS:
                subjects = self._subjects(self._owners())
                plan = plan_fields(project, guard, subjects, self._fields())
                plan_lowering(plan, project, subjects, stored.catalog)
                return plan
            case Layer.ROUTINES:
                return self._plan_routines()
            case Layer.FLOWS if capabilities.lineage:
                outcome.warnings += dict.fromkeys(gap_warnings(project, of_assertions=False))
                flows = stored.catalog.flows(self.pipeline.repository.scope)
                return plan_flows(project, guard, self._cataloged(), flows)
            case Layer.QUALITY_CHECKS if capabilities.quality_checks:
                outcome.warnings += dict.fromkeys(gap_warnings(project, of_assertions=True))
                suites = stored.suites(self.pipeline.repository)
                return plan_quality_checks(project, guard, self._cataloged(), suites)
            case Layer.CLEANUP if config.cleanup.enabled and capabilities.process_layer:
                entities = stored.process_entities(self.pipeline.repository)
                return plan_process_cleanup(
                    self.pipeline, guard, entities, stored.catalog.flows, datetime.now(UTC)
                )
        return Plan()

    def _plan_routines(self) -> Plan:
        systems = self._stored.systems()
        keys = {name: systems.key(name) for name in created_routines(self.pipeline)}
        if not keys:
            return Plan()
        present = {routine.key for routine in self._stored.catalog.routines(set(keys.values()))}
        metadata = self._metadata.routines([name for name, key in keys.items() if key not in present])
        return plan_routines(self.pipeline, systems, present, metadata)

    def _entities(self) -> dict[EntityKey, Entity]:
        return self._stored.entities(entity_keys(self.project, self._stored.systems()).values())

    def _fields(self) -> StoredFields:
        systems = self._stored.systems()
        tables = {systems.key(self.project.spell(name)) for name in self.project.tables}
        return self._stored.fields(self._stored.entities(tables))

    def _cataloged(self) -> Cataloged:
        return Cataloged(self._stored.systems(), self._entities(), self._fields())

    def _subjects(self, owners: Owners) -> list[Subject]:
        return find_subjects(self.project, self._guard, self._stored.systems(), self._entities(), owners)

    def _require_parents(self, layer: Layer, plan: Plan) -> None:
        """A parent that is missing although its layer ran was refused, and that has been reported."""
        for parent_layer in Layer:
            if parent_layer in plan.missing_parents and parent_layer not in self._finished:
                raise SyncError(
                    f"{layer} needs {plan.missing_parents[parent_layer]}, which is not in the catalog. "
                    f"Materialize {parent_layer} first."
                )


def _kinds_written(pipeline: Pipeline) -> list[type[CatalogObject]]:
    capabilities = pipeline.config.capabilities
    kinds: list[type[CatalogObject]] = [System, Entity, Field]
    if created_routines(pipeline):
        kinds.append(Routine)
    if capabilities.lineage:
        kinds.append(Flow)
    if capabilities.quality_checks:
        kinds += [Suite, Check]
    return kinds
