"""What Dataform's own compiler found, and which actions it left whole."""

from collections.abc import Iterator

from dataform_catalog.dataform.snapshot import CompilationError, Kind
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance

_ENTRY_POINT = "index.js"


def compilation_findings(project: Project) -> Iterator[Diagnostic]:
    errors = project.compilation_errors
    # Dataform reports a `ref()` to nothing twice, and blames its own entry point for one of the two.
    placed = {error.unresolved.name for error in errors if error.unresolved and error.file != _ENTRY_POINT}
    once: dict[object, CompilationError] = {}
    for error in errors:
        name = error.unresolved and error.unresolved.name
        if not (error.file == _ENTRY_POINT and name in placed):
            once.setdefault((error.file, name or error.message), error)
    for error in once.values():
        name = error.unresolved and ".".join(filter(None, error.unresolved))
        yield Diagnostic(
            Code.COMPILATION_ERRORS,
            f"It refers to `{name}`, which no action builds or declares." if name else f"{error.message}.",
            subject=str(error.target or ""),
            file=error.file,
            name=error.unresolved.name if error.unresolved else None,
        )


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
