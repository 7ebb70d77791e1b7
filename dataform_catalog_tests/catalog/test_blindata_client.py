"""Signing in, retries, outages and routes."""

import time
import traceback

import pytest

from dataform_catalog.catalog.export import export
from dataform_catalog.catalog.objects import Flow, Routine, System
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.errors import InputError, OutageError, SyncError
from dataform_catalog.patience import Patience
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.standins.blindata import API_KEY, TENANT, TOKEN_PATH, BlindataStandIn
from dataform_catalog_tests.standins.server import RESET, STALL, Answer

SYSTEMS = [System(f"s{number}") for number in range(200)]


def tokens(blindata):
    return sum(call.path == TOKEN_PATH for call in blindata.calls)


def test_opening_makes_no_call(blindata, connect):
    connect(oauth=True)
    assert blindata.calls == []


@pytest.mark.parametrize("variable", ["BLINDATA_API_KEY", "BLINDATA_CLIENT_SECRET"])
def test_a_missing_secret_is_an_input_error(connect, monkeypatch, variable):
    monkeypatch.delenv(variable)
    with pytest.raises(InputError, match=variable):
        connect(oauth="SECRET" in variable)


def test_a_key_may_end_in_a_line_break_but_not_hold_one(connect, monkeypatch):
    monkeypatch.setenv("BLINDATA_API_KEY", f"{API_KEY}\r\n")
    assert connect().systems() == []
    monkeypatch.setenv("BLINDATA_API_KEY", "first\nsecond")
    with pytest.raises(InputError) as raised:
        connect()
    assert "second" not in str(raised.value)


@pytest.mark.parametrize("variable", ["BLINDATA_API_KEY", "BLINDATA_CLIENT_SECRET"])
def test_refused_credentials_are_not_retried(blindata, connect, monkeypatch, variable):
    monkeypatch.setenv(variable, "wrong")
    catalog = connect(oauth="SECRET" in variable)
    for _ in range(2):
        with pytest.raises(SyncError, match=variable) as raised:
            catalog.systems()
        assert not isinstance(raised.value, OutageError)
    assert len(blindata.calls) == 1


def test_a_token_that_blindata_never_takes_is_renewed_once(blindata, connect):
    blindata.fail(401, when=lambda call: call.path != TOKEN_PATH)
    with pytest.raises(SyncError, match=r"oauth\.scope"):
        connect(oauth=True).systems()
    assert tokens(blindata) == 2


def test_threads_share_the_renewal_of_an_expired_token(blindata, connect):
    blindata.token_uses = 60
    assert s.create(connect(oauth=True), *SYSTEMS) == {}
    assert (tokens(blindata), len(blindata.all("systems"))) == (4, 200)
    assert {call.headers["X-BD-Tenant"] for call in blindata.writes} == {TENANT}


def test_an_echoed_secret_is_masked(blindata, connect):
    blindata.fail(blindata.error(401, f"Unknown key {API_KEY}\x1b[0m"))
    with pytest.raises(SyncError, match=r"Unknown key \*\*\* \[0m") as raised:
        connect().systems()
    assert API_KEY not in "".join(traceback.format_exception(raised.value))


@pytest.mark.parametrize("oauth", [False, True])
def test_a_redirect_is_not_followed(blindata, connect, oauth):
    with BlindataStandIn() as elsewhere:
        blindata.fail(Answer(307, None, {"Location": f"{elsewhere.url}/login?code=1"}))
        with pytest.raises(SyncError, match="307"):
            connect(oauth=oauth).systems()
        assert elsewhere.calls == []


@pytest.mark.parametrize("fault", [429, 500, 503, RESET, STALL, Answer(200, b'{"content": [{"uu')])
def test_a_passing_fault_is_retried(blindata, connect, fault):
    blindata.seed("systems", name="acme")
    blindata.fail(fault, times=3)
    assert connect(oauth=True).systems() == [System("acme")]


def test_a_stall_ends_at_the_timeout(blindata, connect):
    blindata.stall_seconds = 5
    blindata.fail(STALL)
    with pytest.raises(OutageError, match="did not answer in time"):
        connect(Patience(timeout=0.05, attempts=2, backoff=0)).systems()


def test_retry_after_is_waited_for_up_to_the_longest_wait(blindata, connect):
    blindata.fail(Answer(429, None, {"Retry-After": "3600"}), times=1)
    started = time.monotonic()
    assert connect(Patience(backoff=0, max_wait=0.2)).systems() == []
    assert time.monotonic() - started >= 0.2


def test_an_outage_fails_the_rest_at_once_and_tells_what_was_made(blindata, connect):
    blindata.fail(503, when=lambda call: len(blindata.objects["systems"]) >= 20)
    catalog, told = connect(), []
    with pytest.raises(OutageError, match="503"):
        catalog.apply([Change(None, system) for system in SYSTEMS], lambda change, _: told.append(change))
    assert sorted(change.after.name for change in told) == sorted(r["name"] for r in blindata.all("systems"))
    calls = len(blindata.calls)
    assert calls <= 20 + 8 * (s.QUICK.attempts + 1)
    with pytest.raises(OutageError):
        catalog.systems()
    assert len(blindata.calls) == calls


def test_a_web_page_is_no_answer_to_a_read_or_a_write(blindata, connect):
    blindata.fail(Answer(200, b"<html>"))
    with pytest.raises(SyncError, match=r"blindata\.url"):
        connect().systems()
    with pytest.raises(SyncError, match="not JSON"):
        s.create(connect(), s.ACME)


def test_the_environments_proxy_is_used(blindata, connect, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with BlindataStandIn() as proxy:
        proxy.seed("systems", name="through the proxy")
        monkeypatch.setenv("http_proxy", proxy.url)
        assert connect().systems() == [System("through the proxy")]
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        assert connect().systems() == []


def test_the_environments_ca_bundle_is_used(blindata, connect, monkeypatch, tmp_path):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "missing.pem"))
    with pytest.raises(SyncError, match="REQUESTS_CA_BUNDLE"):
        connect(url=blindata.url.replace("http", "https")).systems()


def test_the_url_may_end_in_the_apis_prefix(blindata, connect):
    assert connect(url=f"{blindata.url}/api/v1/").systems() == []


@pytest.mark.parametrize("web_app", [False, True])
def test_a_route_spelled_differently_gives_the_line_to_add(blindata, connect, web_app):
    blindata.web_app = web_app
    blindata.routes.update(flows="/data_flows", routines=None)
    for use in (lambda catalog: catalog.require([System, Flow]), export):
        with pytest.raises(SyncError, match="`dataFlows: /data_flows`"):
            use(connect())
    with pytest.raises(SyncError, match=r"blindata\.routes\.systemRoutines"):
        connect().require([Routine])
    connect(routes={"dataFlows": "/data_flows"}).require([System, Flow])
    assert blindata.writes == []


def test_a_server_that_is_gone_is_an_outage(connect):
    with BlindataStandIn() as gone:
        pass
    with pytest.raises(OutageError, match="could not be reached"):
        connect(url=gone.url).systems()
