"""The deadline, pace and retries that every client shares."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests

from dataform_catalog.calls import Calls, Passing, retry_after
from dataform_catalog.errors import SyncError
from dataform_catalog.patience import PATIENCE, Patience
from dataform_catalog_tests.standins import QUICK
from dataform_catalog_tests.standins.server import DRIP, HANG, Answer, StandIn


class Server(StandIn):
    def serve(self, call):
        return Answer(200, {})

    def error(self, status):
        return Answer(status)

    def get(self):
        requests.get(self.url, timeout=5).raise_for_status()


def passing(error):
    if isinstance(error, requests.HTTPError) and error.response.status_code in (429, 503):
        return Passing(error.response.status_code == 429, retry_after(error.response.headers))
    return None


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.mark.parametrize(("status", "tries"), [(503, QUICK.attempts), (404, 1)])
def test_only_a_passing_fault_is_tried_again(server, status, tries):
    server.fail(status)
    with pytest.raises(requests.HTTPError):
        Calls(QUICK, passing).call(server.get)
    assert len(server.calls) == tries


def test_an_answer_that_drips_ends_at_the_timeout(server):
    server.fail(DRIP)
    with pytest.raises(TimeoutError):
        Calls(Patience(timeout=0.05)).bounded(server.get)


def test_throttling_is_waited_out_beyond_the_tries_but_not_for_ever(server):
    server.fail(429)
    started = time.monotonic()
    with pytest.raises(requests.HTTPError):
        Calls(Patience(attempts=1, backoff=0.001, max_wait=0.1), passing).call(server.get)
    assert time.monotonic() - started >= 0.2
    assert PATIENCE.throttled >= 60


def test_threads_share_a_rate_limit_and_all_finish(server):
    throttled = server.limit_rate(5, seconds=0.1)
    calls = Calls(Patience(attempts=2, max_wait=0.1), passing)
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(calls.call, [server.get] * 40))
    assert len(server.calls) - len(throttled) == 40


def test_giving_up_ends_the_calls_under_way_and_fails_later_ones(server):
    server.fail(HANG)
    calls = Calls(PATIENCE, passing)
    with ThreadPoolExecutor(1) as pool:
        hanging = pool.submit(calls.call, server.get)
        while not server.calls:
            time.sleep(0.005)
        calls.give_up(SyncError("Enough"))
        assert str(hanging.exception()) == "Enough"
    with pytest.raises(SyncError, match="Enough"):
        calls.call(server.get)
    assert len(server.calls) == 1


@pytest.mark.parametrize("value", ["soon", "-1", "Mon, 01 Jan 99999 00:00:00 GMT"])
def test_a_retry_after_that_cannot_be_read_is_ignored(value):
    assert retry_after({"Retry-After": value}) is None
