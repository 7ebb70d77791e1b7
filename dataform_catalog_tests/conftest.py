import os
from contextlib import ExitStack

import pytest
from hypothesis import settings

from dataform_catalog_tests.standins.openlineage import ConsumerStandIn
from dataform_catalog_tests.world import World

os.environ["DAGSTER_DISABLE_TELEMETRY"] = "1"
os.environ.pop("DATAFORM_CATALOG_CONFIG", None)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def new_world(tmp_path_factory):
    """Makes worlds that share nothing, for tests that compare two histories."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(World(tmp_path_factory.mktemp("world"), **options))


@pytest.fixture
def world(new_world):
    return new_world()


@pytest.fixture
def consumer(monkeypatch, tmp_path):
    """The only place that the OpenLineage client can send to."""
    for name in [name for name in os.environ if name.startswith("OPENLINEAGE")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))  # It would read ~/.openlineage.
    with ConsumerStandIn() as stand_in:
        for name, value in stand_in.environment().items():
            monkeypatch.setenv(name, value)
        yield stand_in
