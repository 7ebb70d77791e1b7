"""Compiles a project folder with the Dataform CLI, which runs the project's JavaScript."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from dataform_catalog.config import LocalEnvironment, Overrides
from dataform_catalog.dataform.graph_file import Graph, parse_graph
from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.files import read_bytes

PINNED_CLI = "@dataform/cli@3.0.69"
COMPILE_SECONDS = 120
COMMAND_SECONDS = 300
"""The CLI's own timeout leaves out its downloads."""

# What Node and npm need to start and to reach a registry. All else may be a secret.
_PASSED_ON = re.compile(
    r"PATH|HOME|USER|LANG|LC_\w+|TZ|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|NODE_OPTIONS|NPM_CONFIG_.+|VOLTA_HOME|ASDF_(DATA_)?DIR"
    r"|SYSTEMROOT|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA",
    re.IGNORECASE,
)
_READ_AS_A_NUMBER = re.compile(r"0|[1-9]\d*(e\d+)?|0x[\da-fA-F]+")
_NOISE = re.compile(
    r"^npm (warn|notice|error A complete log).*"
    # The CLI prints a message's first line, then the whole message at the head of its stack.
    r"|Dataform encountered an error: .*\n\S*Error( \[\w+\])?: ",
    re.MULTILINE,
)
_REGISTRY_OUTAGE = re.compile(r"\b(ENOTFOUND|EAI_AGAIN|ECONN[A-Z]+|ETIMEDOUT|ENETUNREACH|E429|E50[0234])\b")
_COMPILE_ELSEWHERE = "or give the file that `dataform compile --json` writes"


def project_settings(folder: Path) -> dict[str, Any]:
    """The folder's `workflow_settings.yaml`, else its `dataform.json`."""
    for file in (folder / "workflow_settings.yaml", folder / "dataform.json"):
        if os.path.isfile(file):  # noqa: PTH113 (Path.is_file raises in a folder that cannot be entered)
            content = read_bytes(file)
            try:
                settings = (
                    json.loads(content) if file.suffix == ".json" else yaml.load(content, yaml.BaseLoader)
                )
            except (yaml.YAMLError, ValueError, RecursionError):
                settings = None
            if not isinstance(settings, dict):
                raise InputError(f"{file} is not valid {file.suffix[1:].upper()} settings. Mend the file.")
            return settings
    raise InputError(
        f"{folder} is not a Dataform project: it has no readable workflow_settings.yaml or dataform.json. "
        "Name the folder that holds one."
    )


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


def cli_command() -> list[str]:
    if dataform := shutil.which("dataform"):
        return [os.path.abspath(dataform)]  # noqa: PTH100 (a shim needs its own name, so links stay)
    if npx := shutil.which("npx"):
        return [os.path.abspath(npx), "--yes", PINNED_CLI]  # noqa: PTH100
    raise SyncError(
        "Compiling a folder needs Node.js, and neither `dataform` nor `npx` is on the PATH. "
        f"Install Node.js 20 or later, {_COMPILE_ELSEWHERE}."
    )


def compile_folder(environment: LocalEnvironment, max_bytes: int) -> Graph:
    folder = environment.path
    settings = project_settings(folder)
    arguments = ["--json", f"--timeout={COMPILE_SECONDS}s", *override_arguments(environment)]
    command = cli_command()
    with tempfile.TemporaryDirectory(prefix="dataform-catalog-", ignore_cleanup_errors=True) as name:
        scratch = Path(name)
        # The CLI copies the project, and would copy a link to it as a link.
        project = folder.resolve()
        if not settings.get("dataformCoreVersion") and _needs_install(folder):
            project = _copy(folder, scratch / "project")
            if _run([*command, "install", str(project)], scratch):
                raise _failure(folder, scratch, "install the packages of")
        status = _run([*command, "compile", str(project), *arguments], scratch)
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


def version_of(program: str) -> str:
    with tempfile.TemporaryDirectory(prefix="dataform-catalog-") as name:
        if _run([program, "--version"], Path(name)):
            raise SyncError(f"{program} does not run: {excerpt(_text(Path(name, 'stderr')))}. Reinstall it.")
        return excerpt(_text(Path(name, "stdout")))


def _needs_install(folder: Path) -> bool:
    return (folder / "package.json").exists() and not (folder / "node_modules/@dataform/core").exists()


def _copy(folder: Path, copy: Path) -> Path:
    """An install writes into the project, so it gets a copy."""
    left_out = shutil.ignore_patterns(".git", ".venv", "node_modules", ".df-credentials.json")
    try:
        shutil.copytree(
            folder, copy, ignore=left_out, copy_function=shutil.copyfile, ignore_dangling_symlinks=True
        )
        # A project on a read-only volume passes its folders' modes on.
        copy.chmod(0o700)
    except OSError:
        raise InputError(
            f"The packages of {folder} are not installed, and some of its files cannot be copied to install "
            "them elsewhere. Run `dataform install` in it."
        ) from None
    return copy


def _run(command: Sequence[str], scratch: Path) -> int:
    """Leaves `stdout` and `stderr` in `scratch`, which also takes the copies that a failed CLI abandons."""
    variables = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(scratch))
    with (scratch / "stdout").open("wb") as stdout, (scratch / "stderr").open("wb") as stderr:
        try:
            process = subprocess.Popen(
                command,
                cwd=scratch,
                env=variables,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        except OSError as error:
            raise SyncError(f"Cannot start {command[0]}: {error.strerror}. Reinstall it.") from None
    try:
        return process.wait(COMMAND_SECONDS)
    except subprocess.TimeoutExpired:
        raise OutageError(
            f"The Dataform CLI did not finish in {COMMAND_SECONDS} seconds. "
            f"Check that npm reaches its registry, {_COMPILE_ELSEWHERE}."
        ) from None
    finally:
        if process.returncode is None:
            _kill_with_children(process)


def _kill_with_children(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _text(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")


def _failure(folder: Path, scratch: Path, step: str) -> SyncError:
    said = _text(scratch / "stderr").replace(str(scratch / "project"), str(folder))
    said = "\n".join(dict.fromkeys(_NOISE.sub("", said).splitlines()))
    cause = f"The Dataform CLI could not {step} {folder}: {excerpt(said) or 'it gave no reason'}."
    if _REGISTRY_OUTAGE.search(said):
        return OutageError(f"{cause} Check that npm reaches its registry, {_COMPILE_ELSEWHERE}.")
    if not shutil.which("node"):
        return InputError(f"{cause} Check that Node.js is installed, {_COMPILE_ELSEWHERE}.")
    return InputError(f"{cause} Mend the project until `dataform compile` passes.")
