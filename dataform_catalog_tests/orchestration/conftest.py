from contextlib import ExitStack

import pytest
from dagster import DagsterInstance

from dataform_catalog_tests.orchestration.support import Location


@pytest.fixture
def new_location():
    with ExitStack() as stack:
        yield lambda world: Location(world, stack.enter_context(DagsterInstance.ephemeral()))


@pytest.fixture
def location(new_location, world):
    return new_location(world)
