"""Every repository that the configuration names, hosted or on disk."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from dataform_catalog.config import Config, LocalRepository
from dataform_catalog.dataform.local import ParsedGraphs, local_name, read_local, repository_id
from dataform_catalog.dataform.snapshot import ActionKey, Listing, Snapshot, Window
from dataform_catalog.diagnostics import Code, Diagnostic
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.names import RepositoryName
from dataform_catalog.patience import PATIENCE, Patience

# Google's client takes seconds to import, so the modules that use it wait for a hosted repository.
if TYPE_CHECKING:
    from dataform_catalog.dataform.api import DataformApi

__all__ = ["Repositories", "repository_id"]


class Repositories:
    def __init__(self, config: Config, patience: Patience = PATIENCE) -> None:
        self._config = config
        self._patience = patience
        self._local: dict[RepositoryName, LocalRepository] = {}
        self._parsed = ParsedGraphs()

    def discover(self) -> Listing:
        """Compiles nothing and makes no call per repository. What fails is in the listing, not raised."""
        hosted = self._list_hosted()
        self._local, failures = self._name_local(self._config.dataform.local)
        globs = self._config.dataform.repositories
        names = {*hosted.selected, *self._local}
        selected = tuple(sorted((name for name in names if globs.selects_repository(name)), key=str))
        warnings = hosted.warnings
        if names and not selected and not failures:
            message = f"It leaves out every repository, such as {min(names).id}. Mend its globs."
            warnings += (Diagnostic(Code.NO_REPOSITORY, message, subject="dataform.repositories"),)
        return replace(
            hosted,
            selected=selected,
            present=hosted.present | names,
            failures=hosted.failures | {id_: failures[id_] for id_ in failures if globs.may_select(id_)},
            warnings=warnings,
        )

    def read(self, name: RepositoryName) -> Snapshot:
        """Raises SyncError when the repository, or every environment that was tried, cannot be read."""
        if repository := self._local.get(name) or self._find_local(name):
            return read_local(name, repository, self._config, self._parsed)
        from dataform_catalog.dataform.hosted import read_hosted

        return read_hosted(self._api, name, self._config)

    def commits(self, name: RepositoryName) -> dict[str, str | None]:
        """The commit that `read` would give each environment of a hosted repository, in a few calls."""
        from dataform_catalog.dataform.hosted import read_commits

        return read_commits(self._api, name, self._config)

    def windows(self, name: RepositoryName, actions: Collection[ActionKey]) -> dict[ActionKey, Window]:
        """The recent runs of these actions of a hosted repository. What fails is in a window, not raised."""
        from dataform_catalog.dataform.hosted import read_run_windows

        return read_run_windows(self._api, name, actions, self._config)

    @cached_property
    def _api(self) -> "DataformApi":
        from dataform_catalog.dataform.api import DataformApi

        return DataformApi(self._config.dataform.endpoint, self._patience)

    def _list_hosted(self) -> Listing:
        if not self._config.dataform.projects:
            return Listing()
        from dataform_catalog.dataform.discovery import list_hosted

        try:
            api = self._api
        except SyncError as error:
            return Listing(failures=dict.fromkeys(self._config.dataform.projects, error))
        return list_hosted(api, self._config.dataform)

    def _name_local(
        self, repositories: tuple[LocalRepository, ...]
    ) -> tuple[dict[RepositoryName, LocalRepository], dict[str, Exception]]:
        named: dict[RepositoryName, LocalRepository] = {}
        failures: dict[str, Exception] = {}
        for repository in repositories:
            try:
                name = local_name(repository, self._config, self._parsed)
                if named.setdefault(name, repository) is not repository:
                    raise InputError(f"Two entries of dataform.local are {name}. Rename one, or merge them.")
            except SyncError as error:
                failures[repository.name] = error
        return named, failures

    def _find_local(self, name: RepositoryName) -> LocalRepository | None:
        spellings = {str(name), name.id} if name.is_local else {str(name)}
        named, failures = self._name_local(
            tuple(repository for repository in self._config.dataform.local if repository.name in spellings)
        )
        if name.is_local and name not in named:
            unknown = InputError(f"No entry of dataform.local is {name}. Check its name and default project.")
            raise failures.get(name.id, unknown)
        return named.get(name)
