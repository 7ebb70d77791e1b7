import pytest
from google.api_core import exceptions
from google.auth.credentials import AnonymousCredentials

from dataform_catalog import gcp
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.patience import Patience
from dataform_catalog_tests.dataform.support import SHOP, hosted
from dataform_catalog_tests.standins import QUICK
from dataform_catalog_tests.standins.server import DRIP, HANG, LOST_ANSWER, RESET, STALL, Answer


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
    assert gcp.passing(exceptions.Forbidden("", errors=[{"reason": "rateLimitExceeded"}])).throttled
    assert not gcp.passing(exceptions.Forbidden("", errors=[{"reason": "accessDenied"}]))


def test_a_429_with_no_retry_after_outlasts_the_tries_of_other_faults(dataform):
    dataform.fail(429, times=8)
    assert hosted(dataform, Patience(attempts=2, backoff=0.001)).read(SHOP).repository == SHOP


def test_a_quota_that_stays_used_up_names_its_project(dataform):
    dataform.fail(dataform.error(429, reason="RATE_LIMIT_EXCEEDED", consumer="projects/42"))
    with pytest.raises(OutageError, match=r"quota of dataform\.googleapis\.com in 42"):
        hosted(dataform, QUICK).read(SHOP)


@pytest.mark.parametrize("fault", [DRIP, HANG])
def test_an_answer_that_never_ends_is_an_outage(dataform, fault):
    dataform.fail(fault)
    repositories = hosted(dataform, Patience(timeout=0.1, attempts=1))
    assert "no answer in time" in str(repositories.discover().failures["acme"])
    with pytest.raises(OutageError):
        repositories.read(SHOP)
