"""What each action of a snapshot stands for in the catalog."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from dataform_catalog.config import Capabilities, Config
from dataform_catalog.dataform.snapshot import Action, Environment, Kind, Snapshot
from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage import definitions
from dataform_catalog.lineage.result import Definition
from dataform_catalog.names import NO_PROJECT, RepositoryName, TableName
from dataform_catalog.sql.syntax import Path

REPOSITORY_TYPE = "DATAFORM_REPOSITORY"
PROCESS_TYPES = {Kind.OPERATIONS: "DATAFORM_OPERATIONS", Kind.NOTEBOOK: "DATAFORM_NOTEBOOK"}
ROUTINE_TYPES = ("PROCEDURE", "FUNCTION")
DEFAULT_TYPES = {
    Kind.TABLE: "TABLE",
    Kind.INCREMENTAL_TABLE: "TABLE",
    Kind.DATA_PREPARATION: "TABLE",
    Kind.VIEW: "VIEW",
    Kind.ASSERTION: "VIEW",
    Kind.MATERIALIZED_VIEW: "MATERIALIZED_VIEW",
}


class Role(Enum):
    BUILDER = auto()
    DECLARER = auto()
    PROCESS = auto()
    """An operation or notebook with no table of its own."""
    NONE = auto()


@dataclass(frozen=True, eq=False, slots=True)
class ActionInstance:
    """One action in one environment."""

    action: Action
    environment: Environment
    id: str
    role: Role
    entity: TableName
    definitions: tuple[Definition, ...]

    @property
    def has_table(self) -> bool:
        return self.role in (Role.BUILDER, Role.DECLARER)

    @property
    def moves_data(self) -> bool:
        return self.action.kind not in (Kind.DECLARATION, Kind.ASSERTION, Kind.UNIT_TEST)

    def table_named(self, path: Path) -> TableName | None:
        """What a name in its SQL means. None for one with no dataset, such as a temp table's."""
        try:
            return TableName.parse(".".join(path.parts), self.environment.default_project)
        except ValueError:
            return None

    @property
    def models(self) -> list[TableName]:
        """The models and property graphs that it creates."""
        return [one.name for one in self.definitions if one.name and one.type not in ROUTINE_TYPES]


def is_skipped_notebook(kind: Kind, capabilities: Capabilities) -> bool:
    return kind is Kind.NOTEBOOK and not capabilities.notebook_lineage


def repository_entity(repository: RepositoryName) -> TableName:
    return TableName(NO_PROJECT, repository.project, repository.id)


def process_schema(repository: RepositoryName) -> str:
    return f"{repository.project}.{repository.id}"


class Pipeline:
    def __init__(self, snapshot: Snapshot, config: Config) -> None:
        self.snapshot = snapshot
        self.repository = snapshot.repository
        self.config = config
        self.instances = [
            self._instance(action, environment)
            for environment in snapshot.environments
            for action in environment.actions
        ]
        """Instances of the winning environment come first."""
        self.tables = {instance.entity for instance in self.instances if instance.has_table}
        self._by_target = {
            (instance.environment.name, instance.action.target): instance for instance in self.instances
        }

    @property
    def environments_with_errors(self) -> set[str]:
        return {environment.name for environment in self.snapshot.environments if environment.errors}

    @property
    def has_unknown_actions(self) -> bool:
        """Whether some were left out as not supported."""
        subjects = {one.subject for one in self.snapshot.warnings if one.code is Code.ACTION_NOT_SUPPORTED}
        return bool(subjects and subjects - {str(one.action.target) for one in self.instances})

    def find(self, environment: Environment, target: TableName) -> ActionInstance | None:
        return self._by_target.get((environment.name, target))

    def dependencies(self, instance: ActionInstance) -> Iterator[ActionInstance]:
        return filter(None, (self.find(instance.environment, name) for name in instance.action.dependencies))

    @cached_property
    def in_running_order(self) -> list[ActionInstance]:
        return inputs_first(self.instances, self.dependencies)

    def input_tables(self, instance: ActionInstance) -> list[TableName]:
        """The instance's dependencies, less those that only order the work, such as assertions."""
        return [
            other.entity
            for other in self.dependencies(instance)
            if other.has_table and other.action.kind != Kind.ASSERTION
        ]

    def _instance(self, action: Action, environment: Environment) -> ActionInstance:
        created = tuple(
            definition
            for script in action.scripts[:1]
            for sql in (*script.before, *script.after)
            for definition in definitions(
                sql,
                default_project=environment.default_project,
                max_sql_bytes=self.config.limits.max_sql_bytes,
            )
        )
        role = self._role(action, created)
        canonical = action.canonical_target
        entity = action.target
        if role is Role.PROCESS:
            name = ".".join(filter(None, canonical[1:]))  # An action with no output needs no dataset.
            entity = TableName(NO_PROJECT, process_schema(self.repository), name)
        return ActionInstance(
            action, environment, self.repository.action_id(canonical), role, entity, created
        )

    def _role(self, action: Action, created: tuple[Definition, ...]) -> Role:
        match action.kind:
            case Kind.DECLARATION:
                return Role.DECLARER
            case Kind.NOTEBOOK:
                return Role.PROCESS
            case Kind.UNIT_TEST:
                return Role.NONE
            case Kind.ASSERTION if not self.config.capabilities.assertion_views:
                return Role.NONE
            case Kind.OPERATIONS if not action.has_output or _outputs_no_table(action, created):
                return Role.PROCESS
        return Role.BUILDER


def _outputs_no_table(action: Action, created: tuple[Definition, ...]) -> bool:
    """`hasOutput` is also how an operation lets others `ref()` its routine or model."""
    names = {definition.name for definition in created if definition.name}
    if action.target in names or action.canonical_target in names:
        return True
    names_its_target = any(action.target.name in sql for script in action.scripts for sql in script.before)
    return bool(names) and not names_its_target


def created_routines(pipeline: Pipeline) -> dict[TableName, tuple[ActionInstance, Definition]]:
    routines: dict[TableName, tuple[ActionInstance, Definition]] = {}
    for instance in pipeline.instances:
        for definition in instance.definitions:
            if definition.name and definition.type in ROUTINE_TYPES:
                routines.setdefault(definition.name, (instance, definition))
    return routines


def inputs_first(
    instances: list[ActionInstance], inputs: Callable[[ActionInstance], Iterator[ActionInstance]]
) -> list[ActionInstance]:
    """A topological order that, unlike graphlib's, tolerates cycles: scripts often feed each other."""
    ordered: list[ActionInstance] = []
    seen: set[ActionInstance] = set()
    stack: list[tuple[ActionInstance | None, Iterator[ActionInstance]]] = [(None, iter(instances))]
    while stack:
        instance, pending = stack[-1]
        if unseen := next((other for other in pending if other not in seen), None):
            seen.add(unseen)
            stack.append((unseen, inputs(unseen)))
        else:
            stack.pop()
            if instance:
                ordered.append(instance)
    return ordered
