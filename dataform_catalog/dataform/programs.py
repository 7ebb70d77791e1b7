"""Finds a Dataform CLI that fits a project's core, and runs it without secrets and within a time limit."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dataform_catalog.dataform.redaction import excerpt
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.files import scratch_folder

PINNED_CLI = "@dataform/cli@3.0.69"
LEGACY_CLI = "@dataform/cli@2"
"""For cores 1 and 2, which CLI 3 refuses. That line gets no more releases."""
COMMAND_SECONDS = 300
"""The CLI's own timeout leaves out its downloads."""
COMPILE_ELSEWHERE = "or give the file that `dataform compile --json` writes"

# What Node and npm need to start and to reach a registry. All else may be a secret.
_PASSED_ON = re.compile(
    r"PATH|HOME|USER|LANG|LC_\w+|TZ|(HTTPS?|NO|ALL)_PROXY|SSL_CERT_(FILE|DIR)|NODE_EXTRA_CA_CERTS"
    r"|NODE_OPTIONS|NPM_CONFIG_.+|VOLTA_HOME|ASDF_(DATA_)?DIR"
    r"|SYSTEMROOT|COMSPEC|PATHEXT|USERPROFILE|(LOCAL)?APPDATA",
    re.IGNORECASE,
)
_LEGACY_VERSION = re.compile(r"[\s^~=v]*[012](\.|$)")


def has_legacy_core(project: Path) -> bool:
    """By the core that is installed, else by the one that `package.json` asks for."""
    match _package(project / "node_modules/@dataform/core") or _package(project):
        case {"name": "@dataform/core", "version": str(version)} | {
            "dependencies": {"@dataform/core": str(version)}
        }:
            return bool(_LEGACY_VERSION.match(version))
    return False


def cli_command(*, legacy: bool) -> list[str]:
    dataform, npx = shutil.which("dataform"), shutil.which("npx")
    if dataform and (not npx or _is_legacy_cli(dataform) == legacy):
        return [os.path.abspath(dataform)]  # noqa: PTH100 (a shim needs its own name, so links stay)
    if npx:
        return [os.path.abspath(npx), "--yes", LEGACY_CLI if legacy else PINNED_CLI]  # noqa: PTH100
    raise SyncError(
        "Compiling a folder needs Node.js, and neither `dataform` nor `npx` is on the PATH. "
        f"Install Node.js 20 or later, {COMPILE_ELSEWHERE}."
    )


def version_of(program: str) -> str:
    with scratch_folder() as scratch:
        if run([program, "--version"], scratch):
            raise SyncError(f"{program} does not run: {excerpt(printed(scratch / 'stderr'))}. Reinstall it.")
        return excerpt(printed(scratch / "stdout"))


def _is_legacy_cli(program: str) -> bool:
    """Asking the program would take a second at each compile. npm links it to a file of its package."""
    match _package(Path(program).resolve().parent):
        case {"name": "@dataform/cli", "version": str(version)}:
            return bool(_LEGACY_VERSION.match(version))
    return False


def _package(folder: Path) -> Any:
    with suppress(OSError, ValueError, RecursionError):  # npm reports a broken one.
        return json.loads((folder / "package.json").read_bytes())
    return None


def run(command: Sequence[str], scratch: Path) -> int:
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
            f"Check that npm reaches its registry, {COMPILE_ELSEWHERE}."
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


def printed(file: Path) -> str:
    return file.read_text(encoding="utf-8", errors="replace")
