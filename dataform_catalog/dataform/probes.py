"""What `doctor` checks about Dataform. It only reads, and compiles nothing."""

import shutil
from collections.abc import Iterator

from dataform_catalog.config import Config, LocalEnvironment, LocalRepository
from dataform_catalog.dataform.compiler import override_arguments, project_settings
from dataform_catalog.dataform.local import is_folder, local_name, read_graph
from dataform_catalog.dataform.programs import cli_command, has_legacy_core, version_of
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog.verdicts import Status, Verdict


def checks(config: Config, patience: Patience = PATIENCE) -> Iterator[Verdict]:
    local = []
    for repository in config.dataform.local:
        is_selected, naming_error = _selection(repository, config)
        if is_selected:
            local.append(repository)
            yield from _local_repository(repository, naming_error, config)
    folders = [
        environment.path
        for each in local
        for name, environment in each.environments.items()
        if is_folder(environment.path) and config.dataform.environments.selects(name)
    ]
    if folders:
        yield _node()
        yield from map(_dataform_cli, sorted(set(map(has_legacy_core, folders))))
    if config.dataform.projects:
        # Google's client takes seconds to import.
        from dataform_catalog.dataform.permissions import permission_checks

        yield from permission_checks(config, patience)


def _selection(repository: LocalRepository, config: Config) -> tuple[bool, SyncError | None]:
    """Whether a sync would take it, and why it cannot be named."""
    globs = config.dataform.repositories
    try:
        return globs.selects_repository(local_name(repository, config)), None
    except SyncError as error:
        return globs.may_select(repository.name), error


def _local_repository(
    repository: LocalRepository, naming_error: SyncError | None, config: Config
) -> Iterator[Verdict]:
    verdicts = [
        _environment(f"Local repository {repository.name}, environment {name}", environment, config)
        for name, environment in repository.environments.items()
        if config.dataform.environments.selects(name)
    ]
    yield from verdicts
    if naming_error and all(verdict.detail != str(naming_error) for verdict in verdicts):
        yield Verdict(Status.FAIL, f"Local repository {repository.name}", str(naming_error))


def _environment(subject: str, environment: LocalEnvironment, config: Config) -> Verdict:
    try:
        if is_folder(environment.path):
            project_settings(environment.path)
            override_arguments(environment)
        else:
            read_graph(environment, config.limits.max_file_bytes)
    except SyncError as error:
        return Verdict(Status.FAIL, subject, str(error))
    return Verdict(Status.PASS, subject, str(environment.path))


def _node() -> Verdict:
    if not (node := shutil.which("node")):
        return Verdict(Status.FAIL, "Node.js", "`node` is not on the PATH. Install Node.js 20 or later.")
    try:
        return Verdict(Status.PASS, "Node.js", version_of(node))
    except SyncError as error:
        return Verdict(Status.FAIL, "Node.js", str(error))


def _dataform_cli(legacy: bool) -> Verdict:
    subject = "Dataform CLI for cores 1 and 2" if legacy else "Dataform CLI"
    try:
        command = cli_command(legacy=legacy)
        if len(command) > 1:
            return Verdict(Status.UNKNOWN, subject, f"It is not installed, so npx will fetch {command[-1]}.")
        return Verdict(Status.PASS, subject, version_of(command[0]))
    except SyncError as error:
        return Verdict(Status.FAIL, subject, str(error))
