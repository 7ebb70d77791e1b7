"""Repositories on disk: project folders and compiled graphs."""

import hashlib
import os
import re
import unicodedata
from pathlib import Path

from dataform_catalog.config import Config, LocalEnvironment, LocalRepository
from dataform_catalog.dataform.compilation import Reading
from dataform_catalog.dataform.compiler import compile_folder, override_arguments, project_settings
from dataform_catalog.dataform.graph_actions import translate_graph
from dataform_catalog.dataform.graph_file import Graph, parse_graph
from dataform_catalog.dataform.snapshot import Snapshot
from dataform_catalog.errors import InputError
from dataform_catalog.files import read_bytes
from dataform_catalog.names import LOCAL, RepositoryName, environment_order

_DEFAULT_PROJECT_KEYS = ("defaultProject", "defaultDatabase", "gcloudProjectId")
"""As cores 3, 2 and the earliest name it."""
_MAX_BYTES_KEPT = 10_000_000


class ParsedGraphs:
    """Naming a repository parses its graph. This keeps the first few for their read, which comes later."""

    def __init__(self) -> None:
        self._graphs: dict[bytes, Graph] = {}
        self._bytes_kept = 0

    def parse(self, content: bytes, path: Path, *, keep: bool = False) -> Graph:
        key = hashlib.sha256(content).digest()  # The file may have changed since.
        graph = self._graphs.pop(key, None) or parse_graph(content, str(path))
        if keep and self._bytes_kept < _MAX_BYTES_KEPT:
            self._graphs[key] = graph
            self._bytes_kept += len(content)
        return graph


def repository_id(path: Path) -> str:
    """A valid id from a folder's name, or a file's without its extension."""
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that the user gave)
    name = path.name if is_folder(path) else path.stem
    # macOS stores accents apart from their letters.
    return re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", name)).strip("-") or "repository"


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (Path.is_dir raises for a path that cannot be reached)


def local_name(
    repository: LocalRepository, config: Config, parsed: ParsedGraphs | None = None
) -> RepositoryName:
    """Never compiles."""
    if "/" in repository.name:
        return RepositoryName.parse(repository.name)
    # Always the same environment, even if it is filtered out or unreadable. Another may have
    # another project, and a repository that changed its name would be cataloged twice.
    environment = repository.environments[min(repository.environments, key=environment_order)]
    project = _default_project(environment, config.limits.max_file_bytes, parsed or ParsedGraphs())
    if not isinstance(project, str) or not re.fullmatch(r"[^/|]+", project):
        raise InputError(
            f"{environment.path} names no valid default project. Set defaultProject in "
            "workflow_settings.yaml or defaultDatabase in dataform.json, give --default-database, or name "
            f"the repository projects/PROJECT/locations/{LOCAL}/repositories/{repository.name} in the "
            "configuration."
        )
    return RepositoryName(project.lower(), LOCAL, repository.name)


def _default_project(environment: LocalEnvironment, max_bytes: int, parsed: ParsedGraphs) -> object:
    if is_folder(environment.path):
        if environment.default_database:
            return environment.default_database
        settings = project_settings(environment.path)
        return next(filter(None, map(settings.get, _DEFAULT_PROJECT_KEYS)), None)
    graph = parsed.parse(_graph_file(environment, max_bytes), environment.path, keep=True)
    built = (*graph.tables, *graph.operations, *graph.data_preparations, *graph.assertions, *graph.notebooks)
    projects = (node.target.database for node in built)
    return graph.project_config.default_database or next(filter(None, projects), None)


def read_graph(environment: LocalEnvironment, max_bytes: int, parsed: ParsedGraphs | None = None) -> Graph:
    if is_folder(environment.path):
        graph = compile_folder(environment, max_bytes)
    else:
        graph = (parsed or ParsedGraphs()).parse(_graph_file(environment, max_bytes), environment.path)
    if (warehouse := graph.project_config.warehouse) not in ("", "bigquery"):
        raise InputError(f"{environment.path} is for {warehouse!r}. Only projects for BigQuery can be read.")
    return graph


def _graph_file(environment: LocalEnvironment, max_bytes: int) -> bytes:
    content = read_bytes(environment.path, max_bytes)
    if overrides := [argument.partition("=")[0] for argument in override_arguments(environment)]:
        raise InputError(
            f"{environment.path} is already compiled, so it cannot take overrides ({', '.join(overrides)}). "
            "Give them to `dataform compile`, or name the project's folder instead."
        )
    return content


def read_local(
    name: RepositoryName, repository: LocalRepository, config: Config, parsed: ParsedGraphs | None = None
) -> Snapshot:
    reading = Reading()
    reading.read_all(
        list(repository.environments),
        config.dataform.environments.selects,
        lambda environment: translate_graph(
            read_graph(repository.environments[environment], config.limits.max_file_bytes, parsed),
            name.project,
        ),
    )
    return Snapshot(
        repository=name,
        environments=tuple(reading.environments),
        unread=frozenset(reading.unread),
        warnings=tuple(sorted(reading.warnings)),
    )
