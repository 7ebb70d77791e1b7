"""One System per BigQuery project."""

from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import System
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.config import Systems
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import SyncError
from dataform_catalog.publish.plan import Plan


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
        plan.warn(Code.AMBIGUOUS_PROJECT_SYSTEM, project, message, remedy)
    elif not carriers:
        other = system.properties[properties.PROJECT_ID]
        message = f"The System {system.name} is used for its name, but carries the project id {other}."
        plan.warn(Code.SYSTEM_PROJECT_MISMATCH, project, message, remedy)
