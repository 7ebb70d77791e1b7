import time

import pytest
import requests
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials

from dataform_catalog import gcp
from dataform_catalog.errors import InputError, SyncError
from dataform_catalog.patience import Patience
from dataform_catalog_tests.dataform.support import SHOP, hosted
from dataform_catalog_tests.standins.server import LOST_ANSWER, RESET, STALL, Answer


@pytest.mark.parametrize("endpoint", ["http://127.0.0.1:9", "localhost:9", "[::1]:9", "https://LOCALHOST"])
def test_a_loopback_endpoint_needs_no_credentials(endpoint, monkeypatch, tmp_path):
    monkeypatch.setenv(gcp.KEY_FILE_VARIABLE, str(tmp_path / "missing.json"))
    assert isinstance(gcp.credentials(endpoint), AnonymousCredentials)


@pytest.mark.parametrize(
    "content", [None, "", "hunter2", "[]", '{"type": "service_account", "private_key": "hunter2"}']
)
def test_a_bad_key_file_names_the_remedy_and_not_the_key(content, monkeypatch, tmp_path):
    key_file = tmp_path / "key.json"
    if content is not None:
        key_file.write_text(content)
    monkeypatch.setenv(gcp.KEY_FILE_VARIABLE, str(key_file))
    with pytest.raises(SyncError, match=gcp.KEY_FILE_VARIABLE) as caught:
        gcp.credentials(None)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        (None, None),
        ("127.0.0.1:9", "http://127.0.0.1:9"),
        ("http://localhost:9/", "http://localhost:9"),
        ("localhost.example.com", "https://localhost.example.com"),
    ],
)
def test_an_endpoint_without_a_scheme_is_http_on_loopback_alone(typed, url):
    assert gcp.api_endpoint(typed) == url


@pytest.mark.parametrize("typed", ["ftp://localhost", "localhost:port", "http://", "http://me:pw@localhost"])
def test_a_malformed_endpoint_is_refused(typed):
    with pytest.raises(InputError):
        gcp.api_endpoint(typed)


ODD_ANSWERS = [Answer(body=b'{"cut off'), Answer(502, b"<html>"), Answer(503, {"error": "A gateway's own."})]


@pytest.mark.parametrize("fault", [429, 500, 502, 503, 504, RESET, STALL, LOST_ANSWER, *ODD_ANSWERS])
def test_a_fault_that_can_pass_is_retried(dataform, fault):
    dataform.fail(fault, times=2)
    patience = Patience(timeout=0.2, attempts=4, backoff=0.001)
    assert hosted(dataform, patience).read(SHOP).repository == SHOP
    assert [call.path for call in dataform.calls[:3]] == [f"/v1/{SHOP}"] * 3


def test_bigquery_throttling_is_transient_and_its_refusal_is_not():
    assert gcp.is_transient(exceptions.Forbidden("", errors=[{"reason": "rateLimitExceeded"}]))
    assert not gcp.is_transient(exceptions.Forbidden("", errors=[{"reason": "accessDenied"}]))


@pytest.mark.parametrize(("retry_after", "waits"), [("3", [3, 3]), ("600", [5, 5]), ("soon", [0, 0])])
def test_retry_after_is_honoured_up_to_the_longest_wait(retry_after, waits, monkeypatch):
    slept, response = [], requests.Response()
    response.headers["Retry-After"] = retry_after
    monkeypatch.setattr(time, "sleep", slept.append)

    @gcp.retry(Patience(attempts=3, backoff=0, max_wait=5))
    def throttled():
        raise exceptions.TooManyRequests("", response=response)

    with pytest.raises(exceptions.TooManyRequests):
        throttled()
    assert slept == waits
