"""Lists the hosted repositories of every project and location."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from dataform_catalog.config import Dataform
from dataform_catalog.dataform.api import DataformApi, last_segment
from dataform_catalog.dataform.snapshot import Listing
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import SyncError
from dataform_catalog.names import RepositoryName

_SINGLE_FILE_LABEL = "single-file-asset-type"
_CONCURRENCY = 10
"""The size of the client's connection pool."""


@dataclass
class _Found:
    """What one location holds, or what kept a whole project from being listed."""

    project: str
    repositories: list[RepositoryName] = field(default_factory=list)
    single_files: list[RepositoryName] = field(default_factory=list)
    unreachable: set[str] = field(default_factory=set)
    error: SyncError | None = None


def list_hosted(api: DataformApi, settings: Dataform) -> Listing:
    """`selected` is not filtered yet."""
    projects = sorted(set(settings.projects))
    found: list[_Found] = []
    with ThreadPoolExecutor(_CONCURRENCY) as pool:
        located = [pool.submit(lambda p: settings.locations or api.locations(p), each) for each in projects]
        listings = []
        for project, locations in zip(projects, located, strict=True):
            try:
                listings += [
                    pool.submit(_list, api, project, each) for each in sorted(set(locations.result()))
                ]
            except SyncError as error:
                found.append(_Found(project, error=error))
        found += [listing.result() for listing in listings]

    complete, failures, warnings = {}, dict[str, Exception](), list[Diagnostic]()
    for project in projects:
        own = [each for each in found if each.project == project]
        is_empty = not any(each.repositories or each.single_files for each in own)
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
        failures=failures,
        warnings=tuple(warnings),
    )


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
