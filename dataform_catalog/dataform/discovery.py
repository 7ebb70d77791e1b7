"""Lists the hosted repositories of every project and location."""

from dataclasses import dataclass, field
from functools import partial

from dataform_catalog import gcp
from dataform_catalog.config import Dataform
from dataform_catalog.dataform.api import DataformApi, last_segment
from dataform_catalog.dataform.connection import ForbiddenLocationError
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.names import RepositoryName

_SINGLE_FILE_LABEL = "single-file-asset-type"


@dataclass
class _Found:
    """What one location holds, or what kept a whole project from being listed."""

    project: str
    repositories: list[RepositoryName] = field(default_factory=list)
    single_files: list[RepositoryName] = field(default_factory=list)
    unreachable: set[str] = field(default_factory=set)
    error: SyncError | None = None

    @property
    def is_forbidden(self) -> bool:
        return isinstance(self.error, ForbiddenLocationError) and not (self.repositories or self.single_files)


def list_hosted(api: DataformApi, settings: Dataform) -> Listing:
    """`selected` is not filtered yet."""
    projects = sorted(set(settings.projects))
    located = gcp.concurrently(api.calls, partial(_locations, api, settings), projects)
    found = [
        _Found(project, error=error) for project, error in located.items() if isinstance(error, SyncError)
    ]
    places = [
        (project, location)
        for project, locations in located.items()
        if not isinstance(locations, SyncError)
        for location in sorted(set(locations))
    ]
    listed = gcp.concurrently(api.calls, lambda place: _list(api, *place), places)
    found += listed.values()

    complete, failures, warnings = {}, dict[str, Exception](), list[Diagnostic]()
    for project in projects:
        own = [each for each in found if each.project == project]
        is_empty = not any(each.repositories or each.single_files for each in own)
        # A forbidden location is no fault, as long as the project has another.
        own = [each for each in own if not each.is_forbidden] or own
        if is_empty and (errors := [each.error for each in own if each.error]):
            failures[project] = errors[0]
        elif problems := _problems(own, is_empty):
            message = f"{' '.join(problems)} No repository of {project} is taken for deleted."
            warnings.append(Diagnostic(Code.LISTING_INCOMPLETE, message, subject=project))
        else:
            complete[project] = frozenset(settings.locations) or None
    return Listing(
        selected=tuple(name for each in found for name in each.repositories),
        present=frozenset(name for each in found for name in each.repositories + each.single_files),
        complete=complete,
        forbidden=frozenset(place for place, each in listed.items() if each.is_forbidden),
        failures=failures,
        warnings=tuple(warnings),
    )


def _locations(api: DataformApi, settings: Dataform, project: str) -> tuple[str, ...] | SyncError:
    try:
        return settings.locations or api.locations(project)
    except SyncError as error:
        return error


def _list(api: DataformApi, project: str, location: str) -> _Found:
    found = _Found(project)
    try:
        for page in api.repository_pages(project, location):
            found.unreachable.update(map(last_segment, page.unreachable))
            for repository in page.repositories:
                name = RepositoryName(project, location, last_segment(repository.name))
                is_single_file = _SINGLE_FILE_LABEL in repository.labels
                (found.single_files if is_single_file else found.repositories).append(name)
    except SyncError as error:
        found.error = error
    return found


def _problems(found: list[_Found], is_empty: bool) -> list[str]:
    problems = []
    if errors := [each.error for each in found if each.error]:
        problems.append(f"{len(errors)} of {len(found)} locations could not be listed. {errors[0]}")
    if unreachable := sorted({location for each in found for location in each.unreachable}):
        problems.append(f"Dataform could not reach {', '.join(unreachable)}. Try again later.")
    if is_empty and not problems:
        problems.append("Dataform listed no repository. Check dataform.projects and dataform.locations.")
    return problems
