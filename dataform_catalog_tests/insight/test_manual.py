"""The examples of docs/insight.md run on the bundled project."""

import re
import shlex
import shutil
from pathlib import Path

from dataform_catalog_tests.world import run_cli

ROOT = Path(__file__).parents[2]
MANUAL = (ROOT / "docs" / "insight.md").read_text(encoding="utf-8")


def test_the_impact_examples_find_something_and_print_what_is_shown(folder):
    shutil.copy(ROOT / "catalog.yaml", folder)
    shutil.copytree(ROOT / "dataform_catalog" / "example", folder / "dataform_catalog" / "example")
    run_cli("sync")
    ((command, shown),) = re.findall(r"(?ms)^\$ dataform-catalog (.*?)\n(.*?)^```", MANUAL)
    assert run_cli(*shlex.split(command)).stdout == shown
    examples = re.findall(r"(?m)^dataform-catalog (impact .*)", MANUAL)
    assert examples
    for example in examples:
        assert run_cli(*shlex.split(example, comments=True)).exit_code == 0, example
