"""What Dataform's own compiler found, and which actions it left whole."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from dataform_catalog.dataform.snapshot import CompilationError, Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.names import TableName
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance

_ENTRY_POINT = "index.js"


def compilation_findings(project: Project) -> Iterator[Diagnostic]:
    errors = project.compilation_errors
    files: defaultdict[TableName | None, list[str | None]] = defaultdict(list)
    for error in errors:
        if error.is_duplicate:
            files[error.target].append(error.file)
    for error in _causes(errors):
        if error.unresolved:
            name = ".".join(filter(None, error.unresolved))
            message = f"It refers to `{name}`, which no action builds or declares."
        elif error.is_duplicate:
            other = next((file for file in files[error.target] if file != error.file), None)
            message = f"{error.target} is defined again in {other or 'this file'}."
        else:
            message = f"{error.message}."
        yield Diagnostic(
            Code.COMPILATION_ERRORS,
            message,
            subject=str(error.target or ""),
            file=error.file,
            name=_referred(error),
        )


def _causes(errors: Sequence[CompilationError]) -> Iterable[CompilationError]:
    """Each mistake once in each file that makes it."""
    # A `ref()` fails through no fault of its own when its action is defined twice, or in a broken file.
    explained = {error.target.name for error in errors if error.target and error.is_duplicate}
    explained |= {
        PurePosixPath(error.file).stem
        for error in errors
        if error.file and error.file.endswith(".sqlx") and not error.target and not _referred(error)
    }
    # Dataform reports a `ref()` that fails twice, and blames its own entry point for one of the two.
    placed = {_referred(error) for error in errors if error.file != _ENTRY_POINT}
    once: dict[object, CompilationError] = {}
    for error in errors:
        if not (name := _referred(error)):
            once.setdefault((error.file, error.is_duplicate or error.message), error)
        elif name not in explained and not (error.file == _ENTRY_POINT and name in placed):
            once.setdefault((error.file, name), error)
    return once.values()


def _referred(error: CompilationError) -> str | None:
    return error.unresolved.name if error.unresolved else error.ambiguous


def whole_actions(project: Project) -> Iterator[ActionInstance]:
    """The enabled actions, less those in whose SQL a compilation error may have left a hole."""
    faulty = {name for error in project.compilation_errors for name in (error.file, error.target) if name}
    for instance in project.lineage:
        action = instance.action
        # Dataform blames its own entry point for a `ref()` to an operation that has no output.
        needed = (
            (one.action for one in project.pipeline.dependencies(instance)) if _ENTRY_POINT in faulty else ()
        )
        has_hole = any(one.kind is Kind.OPERATIONS and not one.has_output for one in needed)
        if not (action.disabled or has_hole) and faulty.isdisjoint((action.file_path, action.target)):
            yield instance
