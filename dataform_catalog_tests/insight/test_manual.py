"""The examples of the pages on impact, diff and the explorer run on the bundled project."""

import re
import shlex
import shutil
from pathlib import Path

from dataform_catalog_tests.world import run_cli

ROOT = Path(__file__).parents[2]
MANUAL = "".join((ROOT / "docs" / f"{page}.md").read_text("utf-8") for page in ("impact", "gate", "explorer"))


def test_the_impact_examples_find_something_and_print_what_is_shown(folder):
    shutil.copy(ROOT / "catalog.yaml", folder)
    shutil.copytree(ROOT / "dataform_catalog" / "example", folder / "dataform_catalog" / "example")
    run_cli("sync")
    sessions = re.findall(r"(?ms)^\$ dataform-catalog (impact .*?)\n(.*?)^```", MANUAL)
    assert sessions
    for command, shown in sessions:
        assert run_cli(*shlex.split(command)).stdout == shown
    examples = re.findall(r"(?m)^dataform-catalog (impact .*)", MANUAL)
    assert examples
    for example in examples:
        assert run_cli(*shlex.split(example, comments=True)).exit_code == 0, example
