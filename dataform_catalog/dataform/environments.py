"""Which compilation stands for each environment of a hosted repository. The API has no current one."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from dataform_catalog import config
from dataform_catalog.dataform.api import DataformApi, last_segment
from dataform_catalog.dataform.compilation import NoCompilationError, Reading
from dataform_catalog.dataform.connection import Message, NotFoundError
from dataform_catalog.dataform.looks import MAX_COMPILATIONS, MAX_PAGES, Compilations
from dataform_catalog.dataform.matches import Matches, overrides, pipeline_path, suggestions
from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import OutageError
from dataform_catalog.names import RepositoryName, environment_order

DEFAULT = "default"
RECENT_COMPILATIONS = 50
"""Those that are compared to find out whether `default` is ambiguous."""
_BRANCH_WITHOUT_A_REMOTE = "main"
_READS_OF_ONE_ENVIRONMENT = 4
_MATCH = "dataform.environments.match"
_T = TypeVar("_T")


def default_branch(repository: Message) -> str | None:
    remote = repository.git_remote_settings
    return remote.effective_default_branch or remote.default_branch or None


class Environments:
    """Release configurations, the matches that apply, or with neither the default branch."""

    def __init__(
        self,
        api: DataformApi,
        repository: RepositoryName,
        settings: config.Environments,
        branch: Callable[[], str | None],
        max_pages: int = MAX_PAGES,
    ) -> None:
        """`branch` gives the default branch, which few repositories need."""
        self._settings = settings
        self._branch = branch
        listed = {last_segment(release.name): release for release in api.release_configs(repository)}
        self.release_configs = dict(sorted(listed.items()))
        matches = {
            name: match
            for name, match in settings.match.items()
            if (match.names(repository) if match.repositories else not listed)
        }
        self.released = {name: release for name, release in listed.items() if name not in matches}
        """The environments that are release configurations."""
        self._is_default = not (listed or matches)
        if self._is_default:
            matches[DEFAULT] = config.EnvironmentMatch.model_validate({"gitCommitish": self._default_branch})
        self._matches = Matches(matches, listed)
        self.names = [*self.released, *self._matches.names]
        self.compilations = Compilations(api, repository, self._matches.workspaces, max_pages)

    def read_into(self, reading: Reading) -> None:
        if self.release_configs:
            self._warn_of_releases(reading)
        elif not self._has_compilations(reading):
            reading.unread.update(self.names)  # Compilations expire, so their absence is no deletion.
            return
        ambiguous = self._is_default and self._settings.selects(DEFAULT) and self._is_ambiguous(reading)
        reading.read_all(
            self.names,
            self._settings.selects,
            lambda name: replace(self._fetch(name, self.compilations.read), ambiguous=ambiguous),
        )

    def commits(self) -> dict[str, str | None]:
        """Of the compilations that `read_into` would read."""
        commits = {}
        for name in filter(self._settings.selects, self.names):
            with suppress(NoCompilationError):
                commits[name] = self._fetch(name, self.compilations.get).resolved_git_commit_sha or None
        return commits

    def environment_of(self, result: Message) -> str | None:
        id_ = last_segment(result.name)
        # A compilation that was made from a Git reference can be made live by hand.
        releases = [
            name
            for name, release in self.released.items()
            if name == last_segment(result.release_config)
            or (result.git_commitish and id_ == last_segment(release.release_compilation_result))
        ]
        return min((*releases, *self._matches.environments_of(result)), key=environment_order, default=None)

    @cached_property
    def _default_branch(self) -> str:
        return self._branch() or _BRANCH_WITHOUT_A_REMOTE

    def _fetch(self, name: str, fetch: Callable[[str], _T]) -> _T:
        """A compilation can expire or be replaced at any moment, so a 404 starts the search again."""
        compilations, missed = self.compilations, list[str]()
        for _ in range(_READS_OF_ONE_ENVIRONMENT):
            # One that is named again after a 404 gets a second chance, and no third.
            id_ = next((id_ for id_ in self._candidates(name) if missed.count(id_) < 2), None)
            if id_ is None:
                raise NoCompilationError(self._why_none(name))
            try:
                return fetch(id_)
            except NotFoundError:
                missed.append(id_)
                compilations.look.restart()
                if name in self.released:
                    self.released[name] = compilations.api.release_config(compilations.repository, name)
        raise OutageError(f"The compilation of {name} kept disappearing while it was read. Try again later.")

    def _candidates(self, name: str) -> Iterator[str]:
        if name not in self.released:
            matching = (one for one in self.compilations.newest_first() if self._is_matched(one, name))
            yield from (last_segment(result.name) for result in matching)
            return
        release = self.released[name]
        if release.release_compilation_result:
            yield last_segment(release.release_compilation_result)
        for result in self.compilations.newest_first():
            if last_segment(result.release_config) == name and pipeline_path(result) == pipeline_path(
                release
            ):
                yield last_segment(result.name)
        for record in release.recent_scheduled_release_records:
            if record.compilation_result:
                yield last_segment(record.compilation_result)

    def _is_matched(self, result: Message, name: str) -> bool:
        return name in self._matches.environments_of(result)

    def _why_none(self, name: str) -> str:
        if name in self.released:
            return f"It has no compilation. {self._bound()}Create one from its release configuration."
        return (
            f"No recent compilation has its settings. {self._bound()}Check {_MATCH}.{name}.{self._others()}"
        )

    def _bound(self) -> str:
        if not self.compilations.look.hides(MAX_COMPILATIONS):
            return ""
        return f"The search stopped at its bound of {MAX_COMPILATIONS:,} compilations or {MAX_PAGES} pages. "

    def _others(self) -> str:
        found = suggestions((*self.compilations.newest_first(), *self.compilations.drafts.values()))
        return found and f" A match of {found} would find a compilation."

    def _warn_of_releases(self, reading: Reading) -> None:
        for name, release in self.release_configs.items():
            records = release.recent_scheduled_release_records
            if self._settings.selects(name) and records and records[0].HasField("error_status"):
                reading.warn(
                    Code.RELEASE_FAILING,
                    name,
                    f"The latest scheduled release of {name} failed "
                    f"({excerpt(records[0].error_status.message)}), so the catalog may be behind Git.",
                    "Mend the release in Dataform.",
                )
        general = [name for name, match in self._settings.match.items() if not match.repositories]
        if idle := ", ".join(filter(self._settings.selects, general)):
            repository = self.compilations.repository
            reading.warn(
                Code.MATCH_NOT_USED,
                str(repository),
                f"It has release configurations, so {_MATCH} does not apply to it ({idle}).",
                f"Give each match `repositories`, and list {repository.id} there only if it should apply.",
            )

    def _has_compilations(self, reading: Reading) -> bool:
        recent = list(self.compilations.newest_first(RECENT_COMPILATIONS))
        self._confirm_that_nothing_is_released(recent)
        if recent and (not self._is_default or any(self._candidates(DEFAULT))):
            return True
        of_what = f" of all of {self._default_branch}" if self._is_default else ""
        reading.warn(
            Code.NO_ENVIRONMENT,
            str(self.compilations.repository),
            f"It has no release configuration and no recent compilation{of_what}. {self._bound()}".rstrip(),
            f"Create a release configuration, or name its environments in {_MATCH}.{self._others()}",
        )
        return False

    def _is_ambiguous(self, reading: Reading) -> bool:
        recent = list(self.compilations.newest_first(RECENT_COMPILATIONS))
        if (
            len({overrides(one.code_compilation_config) for one in recent if self._is_matched(one, DEFAULT)})
            > 1
        ):
            doubt = "differ in their overrides"
        elif len(recent) < RECENT_COMPILATIONS and self.compilations.look.hides(RECENT_COMPILATIONS):
            doubt = f"may differ in their overrides, beyond {MAX_PAGES} pages of drafts"
        else:
            return False
        reading.warn(
            Code.AMBIGUOUS_ENVIRONMENT,
            DEFAULT,
            f"Recent compilations of {self._default_branch} {doubt}, so the newest was read and nothing is "
            "removed.",
            f"Name each environment in {_MATCH}.",
        )
        return True

    def _confirm_that_nothing_is_released(self, recent: list[Message]) -> None:
        """A listing that is empty by accident would make every environment look deleted."""
        repository = self.compilations.repository
        for id_ in sorted({last_segment(result.release_config) for result in recent} - {""}):
            try:
                self.compilations.api.release_config(repository, id_)
            except NotFoundError:
                continue
            raise OutageError(
                f"Dataform listed no release configuration for {repository}, although {id_} exists. "
                "Nothing was changed. Try again later."
            )
