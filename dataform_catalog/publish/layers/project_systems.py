"""One System per BigQuery project."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import EntityKey, System
from dataform_catalog.config import Systems
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import NO_PROJECT
from dataform_catalog.publish.plan import Plan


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


def plan_project_systems(projects: Iterable[str], systems: SystemMap) -> Plan:
    plan = Plan()
    pins = systems.settings.project_systems
    desired: dict[str, System] = {}
    for project in sorted(projects):
        name = systems.name(project)
        system = systems.stored.get(name) or _new_system(name, project, systems.settings)
        if not system.properties.get(properties.PROJECT_ID):
            # Projects pinned to one System agree on its id, whichever of them syncs first.
            first = min((other for other in pins if pins[other] == name), default=project)
            system = replace(system, properties={**system.properties, properties.PROJECT_ID: first})
        elif project not in pins:
            _warn_of_doubt(plan, project, system, systems.carriers(project))
        desired.setdefault(name, system)
    for name, system in desired.items():
        plan.put(systems.stored.get(name), system)
    return plan


def _new_system(name: str, project: str, settings: Systems) -> System:
    if not any(fnmatchcase(project, glob) for glob in settings.create):
        raise SyncError(
            f"Project {project} has no System, and systems.create does not allow a new one. "
            "Add the project to systems.create, or pin an existing System in systems.projectSystems."
        )
    return System(name, "DATABASE", "Google BigQuery", f"BigQuery project {project}.")


def _warn_of_doubt(plan: Plan, project: str, system: System, carriers: list[str]) -> None:
    remedy = "Pin the right one in systems.projectSystems."
    if len(carriers) > 1:
        message = f"The Systems {', '.join(carriers)} all carry this project id; {system.name} is used."
        plan.warn(Code.AMBIGUOUS_PROJECT_SYSTEM, project, f"{message} {remedy}")
    elif not carriers:
        other = system.properties[properties.PROJECT_ID]
        message = f"The System {system.name} is used for its name, but carries the project id {other}."
        plan.warn(Code.SYSTEM_PROJECT_MISMATCH, project, f"{message} {remedy}")
