"""The first release, taken from Git, for what must hold beside it."""

import io
import os
import subprocess
import zipfile
from pathlib import Path

COMMIT = "d6ab728"
ROOT = Path(__file__).parents[1]


def unpack(folder):
    """Raises LookupError in a copy without that commit, such as a shallow clone."""
    command = ["git", "archive", "--format=zip", COMMIT, "dataform_catalog", "catalog.yaml"]
    archive = subprocess.run(command, cwd=ROOT, capture_output=True)
    if archive.returncode:
        raise LookupError(f"Git has no commit {COMMIT} here. Run `git fetch --unshallow`.")
    zipfile.ZipFile(io.BytesIO(archive.stdout)).extractall(folder)
    return folder


def importing(code):
    """The environment of a process that imports the package from that folder, and not from where it runs."""
    return os.environ | {"PYTHONPATH": str(code), "PYTHONSAFEPATH": "1"}
