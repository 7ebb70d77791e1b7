import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.stack
def test_the_installed_package_works_outside_the_checkout(tmp_path):
    installed, work = tmp_path / "installed", tmp_path / "équipe data"
    work.mkdir()
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", installed, ROOT]
    subprocess.run(pip, check=True, capture_output=True)

    def run(*arguments):
        environment = os.environ | {"PYTHONPATH": str(installed)}
        ran = subprocess.run(
            [sys.executable, *arguments], cwd=work, env=environment, capture_output=True, text=True
        )
        assert ran.returncode == 0, ran.stderr
        return ran.stdout

    command = installed / "bin" / "dataform-catalog"
    run(command, "sync", installed / "dataform_catalog" / "example" / "graph.json")
    run(command, "explore")
    run(command, "init")
    assert "stg_customers" in (work / "catalog.html").read_text("utf-8")
    assert run("-c", "import dataform_catalog.definitions as d; print(d.__file__)").startswith(str(installed))
