"""Which System a table belongs to."""

from collections import defaultdict
from collections.abc import Iterable

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import EntityKey, System
from dataform_catalog.config import Systems
from dataform_catalog.names import NO_PROJECT, TableName


class SystemMap:
    """The System that each project has, or would get."""

    def __init__(self, settings: Systems, stored: Iterable[System]) -> None:
        self.settings = settings
        self.stored = {system.name: system for system in stored}
        self._carriers: defaultdict[str, list[str]] = defaultdict(list)
        for name, system in sorted(self.stored.items()):
            for project in properties.split(system.properties, properties.PROJECT_ID):
                self._carriers[project].append(name)

    def carriers(self, project: str) -> list[str]:
        return self._carriers.get(project, [])

    def name(self, project: str) -> str:
        if project == NO_PROJECT:
            return self.settings.dataform_system
        if pinned := self.settings.project_systems.get(project):
            return pinned
        if carriers := self.carriers(project):
            return carriers[0]
        return self.settings.project_system_name_pattern.replace("{projectId}", project)

    def key(self, table: TableName) -> EntityKey:
        return EntityKey(self.name(table.project), table.dataset, table.name)
