"""Catalogs of any shape or size, for what a sync would take too long to write or cannot write."""

from dataform_catalog.catalog.objects import End, Entity, EntityKey, Field, FieldKey, Flow, System
from dataform_catalog.config import Config
from dataform_catalog.project.graph.from_catalog import load_graph


class Drawn:
    """The reading half of a catalog. Names are `table` or `table.column`, all in p.d."""

    def __init__(self):
        self._entities, self._fields, self._flows = {}, {}, []

    def table(self, name, columns=(), description=None, type="STRING", **properties):
        key = EntityKey("p", "d", name)
        self._entities[key] = Entity(key, "TABLE", description, properties)
        for position, column in enumerate(columns, start=1):
            field = FieldKey(key, column)
            self._fields[field] = Field(field, type, position, description)

    def flow(self, source, target, how="IDENTITY", **properties):
        ends = [End("p", "d", *name.split(".")) for name in (source, target)]
        self._flows.append(Flow("", None, *ends, properties={"dataformTransformation": how, **properties}))

    def graph(self):
        return load_graph(self, Config())

    def systems(self):
        return [System("p")]

    def entities_of(self, system):
        return list(self._entities.values())

    def fields(self, entities):
        return list(self._fields.values())

    def flows(self):
        return self._flows

    def suites(self):
        return []


def large(tables, columns, hub):
    """`t0` feeds `hub` tables, and each later table is fed by the one `hub` before it."""
    catalog, names = Drawn(), [f"c{index}" for index in range(columns)]
    for index in range(tables):
        catalog.table(f"t{index}", names)
        for name in names if index else ():
            catalog.flow(f"t{max(0, index - hub)}.{name}", f"t{index}.{name}")
    return catalog
