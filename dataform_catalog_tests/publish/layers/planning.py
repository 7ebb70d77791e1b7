"""Calls the layers as the plain functions they are: no server, no catalog, no file."""

import json
from pathlib import Path

from dataform_catalog.bigquery.metadata import (
    ColumnMetadata,
    Reason,
    TableMetadata,
    Unavailable,
)
from dataform_catalog.catalog.objects import Entity, EntityKey, Field, FieldKey, System
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.config import parse_config
from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.graph_actions import translate_graph
from dataform_catalog.dataform.graph_file import parse_graph
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.names import RepositoryName, TableName, fold
from dataform_catalog.project.analyze import analyze
from dataform_catalog.project.pipeline import Pipeline, created_routines
from dataform_catalog.publish.claims import Claims
from dataform_catalog.publish.gone import Gone
from dataform_catalog.publish.guard import Guard
from dataform_catalog.publish.layers.entities import plan_entities
from dataform_catalog.publish.layers.fields import plan_fields
from dataform_catalog.publish.layers.routines import plan_routines
from dataform_catalog.publish.owners import Owners
from dataform_catalog.publish.subjects import find_subjects
from dataform_catalog_tests.graphs import graph

SHOP = RepositoryName("acme", "eu", "shop")
T = EntityKey("acme", "d", "t")


def configured(**sections):
    return parse_config(sections, Path())


def snapshot(repository=SHOP, unread=(), **graphs):
    """A graph for each environment."""
    reading = Reading()
    reading.read_all(
        [*graphs, *unread],
        graphs.__contains__,
        lambda name: translate_graph(parse_graph(json.dumps(graphs[name]).encode(), name), "acme"),
    )
    return Snapshot(repository, tuple(reading.environments), frozenset(reading.unread))


def in_bigquery(columns=None, name="acme.d.t", type="TABLE", **more):
    typed = tuple(ColumnMetadata(*column) for column in (columns or {"id": "INT64"}).items())
    return TableMetadata(TableName.parse(name), type, typed, **more)


def crawled(columns=None, **values):
    """The entity `acme.d.t` and its fields."""
    typed = enumerate((columns or {}).items(), start=1)
    return [Entity(T, **values), *(Field(FieldKey(T, name), type_, n) for n, (name, type_) in typed)]


def after(plan, stored):
    """The objects by key, with the plan's changes."""
    changes = (change for _, stage in sorted(plan.stages.items()) for change in stage)
    return stored | {change.after.key: change.after for change in changes}


def codes(plan):
    return {warning.code for warning in plan.warnings}


class Planning:
    """One read of `shop`, against `stored` objects. `rivals` are other repositories' reads."""

    def __init__(self, *actions, read=None, bigquery=(), routines=None, stored=(), rivals=(), **sections):
        self.config = configured(**sections)
        self._answers = {table.name: table for table in bigquery} | (routines or {})
        self.stored = {obj.key: obj for obj in stored}
        self.systems = SystemMap(self.config.systems, map(System, ("acme", "other", "Google Dataform")))
        self.pipeline = Pipeline(read or snapshot(production=graph(*actions)), self.config)
        self.guard = Guard(self.pipeline.snapshot, self.config)
        self.project = analyze(self.pipeline, self, lambda names: {})
        claims = {
            one.repository: Claims.of(Pipeline(one, self.config), Guard(one, self.config))
            for one in (self.pipeline.snapshot, *rivals)
        }
        self.owners = Owners(claims, Gone(self.config, lambda name: False))

    def tables(self, names):
        return {name: self._answers.get(name, Unavailable(Reason.UNREADABLE, "Forbidden.")) for name in names}

    routines = tables

    def subjects(self, stored=None):
        entities = {key: obj for key, obj in (stored or self.stored).items() if isinstance(obj, Entity)}
        return find_subjects(self.project, self.guard, self.systems, entities, self.owners)

    def plan_entities(self):
        return plan_entities(self.project, self.guard, self.systems, self.subjects())

    @property
    def entities(self):
        return after(self.plan_entities(), self.stored)

    def plan_fields(self):
        stored = self.entities
        fields = {key: {} for key in stored}
        for field in (obj for obj in stored.values() if isinstance(obj, Field)):
            fields[field.key.entity][fold(field.key.name)] = field
        return plan_fields(self.project, self.guard, self.subjects(stored), fields)

    @property
    def fields(self):
        """Those of `acme.d.t`, by name."""
        found = after(self.plan_fields(), self.stored).values()
        return {obj.key.name: obj for obj in found if isinstance(obj, Field) and obj.key.entity == T}

    @property
    def new_routines(self):
        metadata = self.routines(created_routines(self.pipeline))
        return list(after(plan_routines(self.pipeline, self.systems, self.stored, metadata), {}).values())
