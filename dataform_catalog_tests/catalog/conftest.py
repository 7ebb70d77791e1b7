import signal
from contextlib import ExitStack, closing

import pytest

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.config import parse_config
from dataform_catalog_tests.catalog.samples import QUICK
from dataform_catalog_tests.standins.blindata import BlindataStandIn


@pytest.fixture
def blindata(monkeypatch):
    with BlindataStandIn() as stand_in:
        stand_in.stall_seconds = 0.01
        for name, value in stand_in.environment().items():
            monkeypatch.setenv(name, value)
        yield stand_in


@pytest.fixture
def connect(blindata, tmp_path):
    """Opens a new client of the stand-in, which knows no uuid yet."""
    with ExitStack() as stack:

        def connect(patience=QUICK, **settings):
            config = parse_config({"blindata": blindata.settings(**settings)}, tmp_path)
            return stack.enter_context(closing(open_catalog(config, patience)))

        yield connect


@pytest.fixture
def ctrl_c():
    """A process that was started in the background ignores SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)
