"""Compiles a project folder with the Dataform CLI, which runs the project's JavaScript."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import yaml

from dataform_catalog.config import LocalEnvironment, Overrides
from dataform_catalog.config.file import how_to_mend
from dataform_catalog.dataform.graph_file import Graph, parse_graph
from dataform_catalog.dataform.programs import COMPILE_ELSEWHERE, cli_command, has_legacy_core, printed, run
from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.files import read_bytes, scratch_folder

COMPILE_SECONDS = 120
SETTINGS_FILES = ("workflow_settings.yaml", "dataform.json")

_LEGACY_FLAGS = ("--schema-suffix=", "--vars=")
_READ_AS_A_NUMBER = re.compile(r"0|[1-9]\d*(e\d+)?|0x[\da-fA-F]+")
_NOISE = re.compile(
    r"^npm (warn|notice|error A complete log).*"
    # The CLI prints a message's first line, then the whole message at the head of its stack.
    r"|Dataform encountered an error: .*\n\S*Error( \[\w+\])?: ",
    re.MULTILINE,
)
_REGISTRY_OUTAGE = re.compile(r"\b(ENOTFOUND|EAI_AGAIN|ECONN[A-Z]+|ETIMEDOUT|ENETUNREACH|E429|E50[0234])\b")


def project_settings(folder: Path) -> dict[str, Any]:
    """The folder's `workflow_settings.yaml`, else its `dataform.json`."""
    for file in (folder / name for name in SETTINGS_FILES):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises in a folder that cannot be entered)
            return _settings_in(file)
    raise InputError(
        f"{folder} is not a Dataform project: it has no readable workflow_settings.yaml or dataform.json. "
        "Name the folder that holds one."
    )


def _settings_in(file: Path) -> dict[str, Any]:
    content, remedy = read_bytes(file), "It must hold keys and values, in UTF-8."
    try:
        settings = json.loads(content) if file.suffix == ".json" else yaml.load(content, yaml.BaseLoader)
        if isinstance(settings, dict):
            return settings
    except json.JSONDecodeError as error:
        remedy = f"Mend line {error.lineno}: {error.msg}."
    except yaml.MarkedYAMLError as error:
        remedy = how_to_mend(error)
    except (yaml.YAMLError, ValueError, RecursionError):
        pass
    raise InputError(f"{file} is not valid {file.suffix[1:].upper()} settings. {remedy}")


def override_arguments(environment: LocalEnvironment) -> list[str]:
    """Each is one `--flag=value`, so that no value can pass for a flag."""
    arguments = ["--disable-assertions"] if environment.disable_assertions else []
    for name in Overrides.model_fields:
        if name != "vars" and (value := getattr(environment, name)):
            if _READ_AS_A_NUMBER.fullmatch(value):
                raise InputError(
                    f"The Dataform CLI takes the {name.replace('_', ' ')} {value} for a number, and fails or "
                    "ignores it. Set it in workflow_settings.yaml instead, or add a letter."
                )
            arguments.append(f"--{name.replace('_', '-')}={value}")
    for name, value in environment.vars.items():
        if not name or set(name + value) & set(",="):
            raise InputError(
                f"The Dataform CLI would cut the variable {name!r} at its comma or equals sign. "
                "Set it under `vars` in workflow_settings.yaml instead."
            )
    if environment.vars:
        arguments.append("--vars=" + ",".join(f"{name}={value}" for name, value in environment.vars.items()))
    if any("\0" in argument for argument in arguments):
        raise InputError(f"An override for {environment.path} holds a null character. Remove it.")
    return arguments


def compile_folder(environment: LocalEnvironment, max_bytes: int) -> Graph:
    folder = environment.path
    settings = project_settings(folder)
    arguments = override_arguments(environment)
    with scratch_folder() as scratch:
        # The CLI copies the project, and would copy a link to it as a link.
        project = folder.resolve()
        if not settings.get("dataformCoreVersion") and _needs_install(folder):
            project = _copy(folder, scratch / "project")
            if run([*cli_command(legacy=has_legacy_core(project)), "install", str(project)], scratch):
                raise _failure(folder, scratch, "install the packages of")
        # Asked again, since only an install tells what a range such as `latest` means.
        if legacy := not settings.get("dataformCoreVersion") and has_legacy_core(project):
            arguments = [one for one in arguments if one.startswith(_LEGACY_FLAGS)]
            project = _with_legacy_overrides(project, environment, settings, scratch / "project")
        command = [*cli_command(legacy=legacy), "compile", str(project)]
        status = run([*command, "--json", f"--timeout={COMPILE_SECONDS}s", *arguments], scratch)
        output = read_bytes(scratch / "stdout", max_bytes)
        try:
            graph = parse_graph(output, f"What the Dataform CLI printed for {folder}")
        except InputError:
            if not status:
                raise
        else:
            # Errors in files end with status 1 too, after the whole graph.
            if not status or graph.graph_errors.compilation_errors:
                return graph
        raise _failure(folder, scratch, "compile")


def _needs_install(folder: Path) -> bool:
    return (folder / "package.json").exists() and not (folder / "node_modules/@dataform/core").exists()


def _with_legacy_overrides(
    project: Path, environment: LocalEnvironment, settings: dict[str, Any], copy: Path
) -> Path:
    """CLI 2 has flags for two overrides. The others go into the `dataform.json` of a copy."""
    if environment.disable_assertions:
        raise InputError(
            f"Disabling assertions needs Dataform core 3, and {environment.path} has an older one."
        )
    names = Overrides.model_fields.keys() - {"schema_suffix", "vars"}
    overrides = environment.model_dump(include=names, by_alias=True, exclude_none=True)
    # Early projects leave out the warehouse, which CLI 2 insists on.
    wanted = {"warehouse": "bigquery", **settings, **overrides}
    if wanted == settings:
        return project
    if project != copy:
        _copy(project, copy, with_packages=True)
    (copy / "dataform.json").write_text(json.dumps(wanted), encoding="utf-8")
    return copy


def _copy(folder: Path, copy: Path, *, with_packages: bool = False) -> Path:
    """Nothing is ever written into the user's project."""
    left_out = (".git", ".venv", ".df-credentials.json", *(() if with_packages else ("node_modules",)))
    try:
        shutil.copytree(
            folder,
            copy,
            ignore=shutil.ignore_patterns(*left_out),
            copy_function=shutil.copyfile,
            ignore_dangling_symlinks=True,
        )
        # A project on a read-only volume passes its folders' modes on.
        copy.chmod(0o700)
    except OSError:
        raise InputError(
            f"{folder} is compiled in a copy, and some of its files cannot be copied. "
            f"Run `dataform install` in it, {COMPILE_ELSEWHERE}."
        ) from None
    return copy


def _failure(folder: Path, scratch: Path, step: str) -> SyncError:
    said = printed(scratch / "stderr").replace(str(scratch / "project"), str(folder))
    said = "\n".join(dict.fromkeys(_NOISE.sub("", said).splitlines()))
    cause = f"The Dataform CLI could not {step} {folder}: {excerpt(said) or 'it gave no reason'}."
    if _REGISTRY_OUTAGE.search(said):
        return OutageError(f"{cause} Check that npm reaches its registry, {COMPILE_ELSEWHERE}.")
    if not shutil.which("node"):
        return InputError(f"{cause} Check that Node.js is installed, {COMPILE_ELSEWHERE}.")
    return InputError(f"{cause} Mend the project until `dataform compile` passes.")
