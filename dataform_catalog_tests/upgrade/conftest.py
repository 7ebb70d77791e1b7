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
def release(tmp_path_factory):
    try:
        return unpack(tmp_path_factory.mktemp("release"))
    except LookupError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def released(release):
    """Runs Python on the released code, and returns what it prints."""
    assert python(release, "-c", "import dataform_catalog as d; print(d.__file__)").startswith(str(release))
    return partial(python, release)


@pytest.fixture
def current():
    return partial(python, ROOT)
