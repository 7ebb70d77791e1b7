"""The definitions of the stored routines that a project's actions call."""

from dataform_catalog.bigquery.metadata import MetadataSource, RoutineMetadata
from dataform_catalog.names import TableName
from dataform_catalog.project.pipeline import ROUTINE_TYPES, Pipeline


class KnownRoutines:
    """Looking a routine up reads nothing: `load_called` then reads all the new ones at once."""

    def __init__(self, pipeline: Pipeline, metadata: MetadataSource) -> None:
        self._metadata = metadata
        self._own = {
            (instance.environment.name, definition.name): definition.statement
            for instance in reversed(pipeline.instances)
            for definition in instance.definitions
            if definition.type in ROUTINE_TYPES and not instance.action.disabled
        }
        self._read: dict[TableName, str | None] = {}
        self._called: set[TableName] = set()

    def look_up(self, environment: str, name: TableName) -> str | None:
        """The CREATE statement that this environment has, else BigQuery's."""
        if statement := self._own.get((environment, name)):
            return statement
        if name not in self._read:
            self._called.add(name)
        return self._read.get(name)

    def load_called(self) -> bool:
        """Reads the routines that were looked up since the last time. Tells if there were any."""
        called, self._called = self._called, set()
        for name, answer in self._metadata.routines(sorted(called)).items() if called else ():
            self._read[name] = answer.statement if isinstance(answer, RoutineMetadata) else None
        return bool(called)
