"""From catalog keys to `project.dataset.table` and back: a System's name need not be its project's id."""

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity, EntityKey
from dataform_catalog.catalog.systems import SystemMap
from dataform_catalog.names import TableName


def split_action_id(action: str) -> tuple[str, str]:
    """Its repository's scope and its canonical target. A domain-scoped project puts a colon in either."""
    start, slash, rest = action.partition("/")
    end, _, target = rest.partition(":")
    return f"{start}{slash}{end}", target


def scope_of(action_id: str) -> str:
    return split_action_id(action_id)[0]


def repository_id(name: str) -> str:
    """The last part of a scope or resource name."""
    return name.rpartition("/")[2]


class TableNames:
    def __init__(self, systems: SystemMap, entities: list[Entity]) -> None:
        self._systems = systems
        self._projects = {
            system.name: min(carried)
            for system in systems.stored.values()
            if (carried := properties.split(system.properties, properties.PROJECT_ID))
        }
        for project, system in sorted(systems.settings.project_systems.items(), reverse=True):
            self._projects[system] = project
        self._names: dict[EntityKey, str] = {}
        for entity in entities:
            # Where projects share a System, only a table's action tells which of them it is in.
            target = split_action_id(entity.properties.get(properties.ACTION_ID, ""))[1]
            project = _project_of(target)
            if project and self._systems.name(project) == entity.key.system:
                self._names[entity.key] = _dotted(project, entity.key)

    def of(self, key: EntityKey) -> str:
        if key not in self._names:
            self._names[key] = _dotted(self._projects.get(key.system, key.system), key)
        return self._names[key]

    def spell(self, dotted: str) -> str:
        """The name of the entity that a sync would store this BigQuery table as."""
        try:
            return self.of(self._systems.key(TableName.parse(dotted)))
        except ValueError:
            return dotted


def _project_of(dotted: str) -> str:
    try:
        return TableName.parse(dotted).project
    except ValueError:
        return ""


def _dotted(project: str, key: EntityKey) -> str:
    return ".".join(filter(None, (project, key.schema, key.name)))
