"""Which System a table belongs to."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import EntityKey, System
from dataform_catalog.catalog.protocol import Catalog
from dataform_catalog.config import Config, Systems
from dataform_catalog.names import NO_PROJECT, TableName

DATAFORM_SUBTYPE, DATAFORM_TECHNOLOGY = "SERVICE", "Google Dataform"


class SystemMap:
    """The System that each project has, or would get."""

    def __init__(
        self, settings: Systems, stored: Iterable[System], dataform_system: str | None = None
    ) -> None:
        self.settings = settings
        self.dataform_system = dataform_system or settings.dataform_system
        self.stored = {system.name: system for system in stored}
        self._carriers: defaultdict[str, list[str]] = defaultdict(list)
        for name, system in sorted(self.stored.items()):
            for project in properties.split(system.properties, properties.PROJECT_ID):
                self._carriers[project].append(name)

    def carriers(self, project: str) -> list[str]:
        return self._carriers.get(project, [])

    def name(self, project: str) -> str:
        if project == NO_PROJECT:
            return self.dataform_system
        if pinned := self.settings.project_systems.get(project):
            return pinned
        if carriers := self.carriers(project):
            return carriers[0]
        return self._by_pattern(project)

    def renamed(self) -> dict[str, str]:
        """The present name of each System that no longer has the one it would be created with."""
        names = {self._by_pattern(project): self.name(project) for project in self._carriers}
        names[self.settings.dataform_system] = self.dataform_system
        return {old: new for old, new in names.items() if old not in self.stored and new in self.stored}

    def _by_pattern(self, project: str) -> str:
        return self.settings.project_system_name_pattern.replace("{projectId}", project)

    def key(self, table: TableName) -> EntityKey:
        return EntityKey(self.name(table.project), table.dataset, table.name)


def find_dataform_system(catalog: Catalog, systems: Collection[System], config: Config) -> str:
    """The System of process entities. One that was renamed is known by the repositories that it holds."""
    name = config.systems.dataform_system
    if any(system.name == name for system in systems):
        return name
    alike = [
        system
        for system in systems
        if system.technology == DATAFORM_TECHNOLOGY
        or (system.subtype == DATAFORM_SUBTYPE and config.capabilities.process_layer)
    ]
    # A configuration that names its own System does not move in with another's repositories.
    takes_any = name == Systems().dataform_system
    for system in sorted(alike, key=lambda one: (one.technology != DATAFORM_TECHNOLOGY, one.name)):
        for entity in catalog.entities_of(system.name):
            for held in properties.repositories(entity.properties, properties.REPOSITORY):
                is_its_entity = entity.key[1:] == (held.project, held.id)
                if is_its_entity and (takes_any or config.dataform.selects(held)):
                    return system.name
    return name
