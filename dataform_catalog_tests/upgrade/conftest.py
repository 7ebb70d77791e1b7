import subprocess
import sys
from functools import partial

import pytest

from dataform_catalog_tests.release import ROOT, importing, unpack


def python(code, *arguments, exit_code=0, **environment):
    command = [sys.executable, *map(str, arguments)]
    ran = subprocess.run(command, env=importing(code) | environment, capture_output=True, text=True)
    assert ran.returncode == exit_code, ran.stderr
    return ran.stdout


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """Runs Python on the released code, and returns what it prints."""
    try:
        folder = unpack(tmp_path_factory.mktemp("release"))
    except LookupError as error:
        pytest.skip(str(error))
    assert python(folder, "-c", "import dataform_catalog as d; print(d.__file__)").startswith(str(folder))
    return partial(python, folder)


@pytest.fixture
def current():
    return partial(python, ROOT)
