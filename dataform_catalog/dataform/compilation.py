"""From what a reader found in compilations to the environments of a snapshot, with their warnings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from dataform_catalog.dataform.compilation_errors import errors_warning
from dataform_catalog.dataform.snapshot import Action, CompilationError, Environment, Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.names import TableName, environment_order

_WITHOUT_SQL = frozenset({Kind.DECLARATION, Kind.NOTEBOOK, Kind.UNIT_TEST})


@dataclass(frozen=True)
class UnknownAction:
    """An action of a kind that Dataform added after this was written."""

    target: TableName
    file_path: str | None


@dataclass(frozen=True)
class Compilation:
    actions: Sequence[Action | UnknownAction]
    default_project: str
    errors: Sequence[CompilationError] = ()
    core_version: str | None = None
    commit: str | None = None
    compiled_at: datetime | None = None
    ambiguous: bool = False
    """Whether it may belong to another environment than the one it was read for."""


class NoCompilationError(SyncError):
    """The environment has nothing to read, which is no fault of the repository."""


@dataclass
class Reading:
    """The environments of one repository, as they are read."""

    environments: list[Environment] = field(default_factory=list)
    unread: set[str] = field(default_factory=set)
    warnings: set[Diagnostic] = field(default_factory=set)

    def warn(self, code: Code, subject: str, message: str, remedy: str = "") -> None:
        self.warnings.add(Diagnostic(code, message, remedy, subject=subject))

    def read_all(
        self, names: Sequence[str], selects: Callable[[str], bool], read: Callable[[str], Compilation]
    ) -> None:
        """An unreadable environment costs only itself, unless errors leave nothing to sync."""
        errors: list[SyncError] = []
        self.unread.update(names)
        if names and not any(map(selects, names)):
            message = f"It leaves out every environment: {', '.join(sorted(names))}."
            self.warn(Code.NO_ENVIRONMENT, "dataform.environments", message, "Mend its globs.")
        for name in sorted(filter(selects, names), key=environment_order):
            try:
                self._add(name, read(name))
            except SyncError as error:
                self.warn(Code.COMPILATION_UNAVAILABLE, name, f"Environment {name} was not read. {error}")
                if not isinstance(error, NoCompilationError):
                    errors.append(error)
        if errors and not self.environments:
            raise next((error for error in errors if isinstance(error, OutageError)), errors[0])

    def _add(self, name: str, compilation: Compilation) -> None:
        actions = []
        for action in compilation.actions:
            if isinstance(action, UnknownAction):
                self._unsupported(action, "is of an unknown kind and was left out. Upgrade dataform-catalog")
            elif _names_a_table(action) and not all(action.target):
                self._unsupported(action, "has no dataset or no name, and was left out. Give it both")
            else:
                actions.append(action)
                if not (action.scripts or action.contents or action.kind in _WITHOUT_SQL):
                    remedy = "To trace it, use SQLX or capabilities.runtimeLineage"
                    self._unsupported(action, f"has no compiled SQL, as with jitCode. {remedy}")
        if compilation.errors:
            self.warnings.add(errors_warning(name, compilation.errors))
        self.unread.discard(name)
        self.environments.append(
            Environment(
                name=name,
                actions=tuple(sorted(actions, key=lambda action: (action.target, action.kind))),
                default_project=compilation.default_project.lower(),
                commit=compilation.commit,
                core_version=compilation.core_version,
                compiled_at=compilation.compiled_at,
                whole=not (compilation.errors or compilation.ambiguous),
                errors=tuple(compilation.errors),
            )
        )

    def _unsupported(self, action: Action | UnknownAction, problem: str) -> None:
        message = f"The action in {action.file_path or 'an unnamed file'} {problem}."
        self.warn(Code.ACTION_NOT_SUPPORTED, str(action.target), message)


def _names_a_table(action: Action) -> bool:
    """Other actions need no dataset, and have none in a project without a default one."""
    return action.has_output or action.kind not in (Kind.OPERATIONS, Kind.NOTEBOOK, Kind.UNIT_TEST)
