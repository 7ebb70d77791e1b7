"""Which compilation stands for each environment of a hosted repository. The API has no current one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count, islice

from dataform_catalog.config import EnvironmentMatch, Environments, Overrides
from dataform_catalog.dataform.api import DataformApi, Message, NotFoundError, last_segment
from dataform_catalog.dataform.api_actions import translate_result
from dataform_catalog.dataform.compilation import Compilation, NoCompilationError, Reading
from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.diagnostics import Code
from dataform_catalog.errors import OutageError
from dataform_catalog.names import RepositoryName, environment_order

DEFAULT = "default"
MAX_COMPILATIONS_LISTED = 1000
"""How far back a search goes. Drafts count, and every edit in a workspace makes one."""
RECENT_COMPILATIONS = 50
"""Those, drafts aside, that are compared to find out whether `default` is ambiguous."""
_READS_OF_ONE_ENVIRONMENT = 4


class Compilations:
    """The compilations of one repository, listed only as far as they are asked for."""

    def __init__(self, api: DataformApi, repository: RepositoryName) -> None:
        self.api = api
        self.repository = repository
        self._by_id: dict[str, Message] = {}
        self.forget_listing()

    def forget_listing(self) -> None:
        self._listed: list[Message] = []
        self._rest = islice(self.api.compilations(self.repository), MAX_COMPILATIONS_LISTED)

    def newest_first(self) -> Iterator[Message]:
        """Without the drafts of workspaces."""
        for index in count():
            if index == len(self._listed) and not self._list_one_more():
                return
            if not self._listed[index].workspace:
                yield self._listed[index]

    def get(self, id_: str) -> Message:
        if id_ not in self._by_id:
            self._by_id[id_] = self.api.compilation(self.repository, id_)
        return self._by_id[id_]

    def read(self, id_: str) -> Compilation:
        # Fetched even if it was listed: nothing promises that a listing carries the errors.
        result = self._by_id[id_] = self.api.compilation(self.repository, id_)
        return translate_result(
            result, self.api.compiled_actions(self.repository, id_), self.repository.project
        )

    def _list_one_more(self) -> bool:
        try:
            result = next(self._rest, None)
        except Exception:
            self.forget_listing()  # A listing that failed must not pass for one that ended.
            raise
        if result is not None:
            self._listed.append(result)
            self._by_id[last_segment(result.name)] = result
        return result is not None


class Released:
    """Environments that are release configurations."""

    def __init__(self, compilations: Compilations, configs: list[Message]) -> None:
        self._compilations = compilations
        self._configs = {last_segment(config.name): config for config in configs}

    def read_into(self, reading: Reading, settings: Environments) -> None:
        for name, config in self._configs.items():
            records = config.recent_scheduled_release_records
            if settings.selects(name) and records and records[0].HasField("error_status"):
                reason = excerpt(records[0].error_status.message)
                reading.warn(
                    Code.RELEASE_FAILING,
                    name,
                    f"The latest scheduled release of {name} failed ({reason}), "
                    "so the catalog may be behind Git. Mend the release in Dataform.",
                )
        reading.read_all(list(self._configs), settings.selects, self._read)

    def environment_of(self, result: Message) -> str | None:
        if result.release_config:
            return last_segment(result.release_config)
        # A compilation that was made from a Git reference can be made live by hand.
        live = {
            last_segment(config.release_compilation_result): name for name, config in self._configs.items()
        }
        return None if result.workspace else live.get(last_segment(result.name))

    def _read(self, name: str) -> Compilation:
        config, missed = self._configs[name], list[str]()
        for _ in range(_READS_OF_ONE_ENVIRONMENT):
            # One that is named again after a 404 gets a second chance, and no third.
            id_ = next((id_ for id_ in self._candidates(name, config) if missed.count(id_) < 2), None)
            if id_ is None:
                raise NoCompilationError("It has no compilation. Create one from its release configuration.")
            try:
                return self._compilations.read(id_)
            except NotFoundError:
                missed.append(id_)
                self._compilations.forget_listing()
                config = self._compilations.api.release_config(self._compilations.repository, name)
        raise _keeps_vanishing(name)

    def _candidates(self, name: str, config: Message) -> Iterator[str]:
        if config.release_compilation_result:
            yield last_segment(config.release_compilation_result)
        for result in self._compilations.newest_first():
            if last_segment(result.release_config) == name:
                yield last_segment(result.name)
        for record in config.recent_scheduled_release_records:
            if record.compilation_result:
                yield last_segment(record.compilation_result)


class Orchestrated:
    """Environments of a repository with no release configuration, told apart by their settings."""

    def __init__(self, compilations: Compilations, default_branch: str, settings: Environments) -> None:
        self._compilations = compilations
        self._default_branch = default_branch
        matches = settings.match or {
            DEFAULT: EnvironmentMatch.model_validate({"gitCommitish": default_branch})
        }
        self._wanted = {name: _wanted_settings(match) for name, match in matches.items()}

    def read_into(self, reading: Reading, settings: Environments) -> None:
        recent = list(islice(self._compilations.newest_first(), RECENT_COMPILATIONS))
        self._confirm_that_nothing_is_released(recent)
        if not recent or not (settings.match or self._newest(DEFAULT)):
            # Compilations expire, so their absence is no deletion.
            reading.unread.update(self._wanted)
            reading.warn(
                Code.NO_ENVIRONMENT,
                str(self._compilations.repository),
                f"It has no release configuration and no recent compilation of {self._default_branch}. "
                "Create a release configuration, or name its environments in dataform.environments.match.",
            )
            return
        variants = {_overrides(result) for result in recent if self._environments_of(result)}
        ambiguous = not settings.match and len(variants) > 1 and settings.selects(DEFAULT)
        if ambiguous:
            reading.warn(
                Code.AMBIGUOUS_ENVIRONMENT,
                DEFAULT,
                f"Recent compilations of {self._default_branch} differ in their overrides, so the newest was "
                "read and nothing is removed. Name each environment in dataform.environments.match.",
            )
        reading.read_all(
            list(self._wanted), settings.selects, lambda name: replace(self._read(name), ambiguous=ambiguous)
        )

    def environment_of(self, result: Message) -> str | None:
        return min(self._environments_of(result), key=environment_order, default=None)

    def _environments_of(self, result: Message) -> list[str]:
        if not result.git_commitish:
            return []
        settings = _overrides(result) | {("git_commitish", _branch(result.git_commitish))}
        matching = {name: wanted for name, wanted in self._wanted.items() if wanted <= settings}
        # `{gitCommitish: main}` leaves to `{gitCommitish: main, schemaSuffix: dev}` what that describes.
        return [name for name, own in matching.items() if not any(own < other for other in matching.values())]

    def _newest(self, name: str) -> str | None:
        results = self._compilations.newest_first()
        return next(
            (last_segment(each.name) for each in results if name in self._environments_of(each)), None
        )

    def _read(self, name: str) -> Compilation:
        for _ in range(_READS_OF_ONE_ENVIRONMENT):
            if (id_ := self._newest(name)) is None:
                raise NoCompilationError(
                    f"No recent compilation has its settings. Check dataform.environments.match.{name}."
                )
            try:
                return self._compilations.read(id_)
            except NotFoundError:
                self._compilations.forget_listing()
        raise _keeps_vanishing(name)

    def _confirm_that_nothing_is_released(self, recent: list[Message]) -> None:
        """A listing that is empty by accident would make every environment look deleted."""
        repository = self._compilations.repository
        for id_ in sorted({last_segment(result.release_config) for result in recent} - {""}):
            try:
                self._compilations.api.release_config(repository, id_)
            except NotFoundError:
                continue
            raise OutageError(
                f"Dataform listed no release configuration for {repository}, although {id_} exists. "
                "Nothing was changed. Try again later."
            )


def _keeps_vanishing(name: str) -> OutageError:
    return OutageError(f"The compilation of {name} kept disappearing while it was read. Try again later.")


def _branch(commitish: str) -> str:
    return commitish.removeprefix("refs/heads/")


def _pairs(source: Overrides | Message) -> frozenset[tuple[str, str]]:
    """The configuration and the API give overrides the same names."""
    values = {name: getattr(source, name) for name in Overrides.model_fields if name != "vars"}
    values |= {f"vars.{name}": value for name, value in source.vars.items()}
    return frozenset((name, value) for name, value in values.items() if value is not None)


def _overrides(result: Message) -> frozenset[tuple[str, str]]:
    return _pairs(result.code_compilation_config)


def _wanted_settings(match: EnvironmentMatch) -> frozenset[tuple[str, str]]:
    commitish = {("git_commitish", _branch(match.git_commitish))} if match.git_commitish else set()
    return _pairs(match) | commitish
