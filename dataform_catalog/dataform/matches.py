"""Tells compilations apart by their source and settings, as `dataform.environments.match` does."""

import posixpath
from collections.abc import Iterable, Mapping

from pydantic.alias_generators import to_camel

from dataform_catalog.config import EnvironmentMatch, Overrides
from dataform_catalog.dataform.api import last_segment
from dataform_catalog.dataform.connection import Message

_MAX_SUGGESTIONS = 5

_Settings = frozenset[tuple[str, str]]


def pipeline_path(source: Message) -> str:
    """Of a compilation or release configuration: the folder or file that it compiles. Empty for all."""
    return _normal(source.code_compilation_config.pipeline_config.path)


def overrides(source: Overrides | Message) -> _Settings:
    """The configuration and the API give overrides the same names."""
    values = {name: getattr(source, name) for name in Overrides.model_fields if name != "vars"}
    values |= {f"vars.{name}": value for name, value in source.vars.items()}
    return frozenset((name, value) for name, value in values.items() if value is not None)


class Matches:
    def __init__(self, matches: Mapping[str, EnvironmentMatch], releases: Mapping[str, Message]) -> None:
        self.names = list(matches)
        self.workspaces = {last_segment(match.workspace) for match in matches.values() if match.workspace}
        self._wanted = {name: _wanted(match, releases) for name, match in matches.items()}

    def environments_of(self, result: Message) -> list[str]:
        settings = overrides(result.code_compilation_config) | _origin(result, pipeline_path(result))
        matching = {name: wanted for name, wanted in self._wanted.items() if wanted <= settings}
        # `{gitCommitish: main}` leaves to `{gitCommitish: main, schemaSuffix: dev}` what that describes.
        return [name for name, own in matching.items() if not any(own < other for other in matching.values())]


def suggestions(results: Iterable[Message]) -> str:
    """Matches that would find these compilations, as they are written in the configuration."""
    found: dict[str, None] = {}
    for result in results:
        pairs = sorted(_origin(result, pipeline_path(result)))
        if keys := ", ".join(
            f"{to_camel(key)}: {value}" for key, value in pairs if value and key != "source"
        ):
            found[f"{{{keys}}}"] = None
    return " or ".join(list(found)[:_MAX_SUGGESTIONS])


def _wanted(match: EnvironmentMatch, releases: Mapping[str, Message]) -> _Settings:
    release = releases.get(last_segment(match.release_config or ""))
    path = match.pipeline_path or ("" if release is None else pipeline_path(release))
    return overrides(match) | _origin(match, _normal(path))


def _origin(source: EnvironmentMatch | Message, path: str) -> _Settings:
    """What is compiled. The path always counts: another folder of one branch holds other actions."""
    if source.workspace:
        key, value = "workspace", last_segment(source.workspace)
    elif source.release_config:
        key, value = "release_config", last_segment(source.release_config)
    else:
        key, value = "git_commitish", (source.git_commitish or "").removeprefix("refs/heads/")
    return frozenset({("source", key), ("pipeline_path", path), *([(key, value)] if value else [])})


def _normal(path: str) -> str:
    return posixpath.normpath(f"/{path.lstrip('/')}")[1:]
