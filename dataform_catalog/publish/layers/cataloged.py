"""The stored entities and fields that flows and checks link to."""

from collections.abc import Mapping
from dataclasses import dataclass

from dataform_catalog.catalog.objects import Entity, EntityKey, Field
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.names import TableName
from dataform_catalog.publish.layers.fields import StoredFields
from dataform_catalog.publish.plan import Plan


@dataclass(frozen=True)
class Cataloged:
    systems: SystemMap
    entities: Mapping[EntityKey, Entity]
    fields: StoredFields

    def entity(self, plan: Plan, table: TableName) -> EntityKey | None:
        """None, noted in the plan, if the catalog lacks it."""
        if (key := self.systems.key(table)) in self.entities:
            return key
        plan.lacks("entities", key)
        return None

    def fields_of(self, table: TableName) -> Mapping[str, Field]:
        return self.fields.get(self.systems.key(table), {})
