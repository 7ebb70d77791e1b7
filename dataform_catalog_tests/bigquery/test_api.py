import subprocess
import sys
from dataclasses import replace

import pytest
from google.cloud.bigquery import Client
from google.oauth2.credentials import Credentials

from dataform_catalog.bigquery.metadata import ColumnMetadata, Reason, RoutineMetadata, TableMetadata
from dataform_catalog.bigquery.sources import make_client, open_metadata
from dataform_catalog.config import parse_config
from dataform_catalog.errors import OutageError, SyncError
from dataform_catalog.gcp import CONCURRENCY
from dataform_catalog.names import TableName
from dataform_catalog_tests.bigquery.support import QUICK, api, api_config, names, read
from dataform_catalog_tests.standins.bigquery import BigQueryStandIn
from dataform_catalog_tests.standins.server import DRIP, RESET, STALL, Answer


def add_tables(bigquery, count):
    tables = names(*(f"p.d.t{number}" for number in range(count)))
    for table in tables:
        bigquery.add_table(table, {"id": "INT64"})
    return tables


def test_a_table_is_read_with_one_get(bigquery):
    bigquery.add_table(
        "p.d.t",
        {"id": "INT64"},
        type="VIEW",
        description="All.",
        labels={"a": "b"},
        descriptions={"id": "Key."},
    )

    assert read(api(bigquery), "p.d.t") == TableMetadata(
        TableName("p", "d", "t"), "VIEW", (ColumnMetadata("id", "INT64", "Key."),), "All.", (("a", "b"),)
    )
    assert [call.method for call in bigquery.calls] == ["GET"]


@pytest.mark.parametrize("name", ["example.com:p.d.t", "p.d.Ventes été-2024"])
def test_unusual_names_reach_their_table(bigquery, name):
    bigquery.add_table(name)

    assert str(read(api(bigquery), name).name) == name


def test_a_case_insensitive_dataset_gives_the_stored_spelling(bigquery):
    bigquery.add_table("p.Sales.Orders")
    source = api(bigquery)
    assert read(source, "p.sales.orders").reason is Reason.NOT_FOUND

    bigquery.case_insensitive.add("p.Sales")
    assert read(source, "p.sales.orders").name == ("p", "Sales", "Orders")


@pytest.mark.parametrize(
    "parts",
    [("p", "d", name) for name in ("t#x", "t?x", "t/data", "..", "t%41", "", "t\ud800", "a*b", "t" * 1025)]
    + [("p", "d/tables/t#", "x"), ("p#", "d", "t"), ("..", "d", "t"), ("p", "d#", "t*")],
    ids=lambda parts: ascii(parts)[:30],
)
def test_a_name_that_would_change_the_url_is_never_sent(bigquery, parts):
    name, source = TableName(*parts), api(bigquery)

    assert source.tables([name])[name].reason is Reason.UNREADABLE
    assert source.routines([name])[name].reason is Reason.UNREADABLE
    assert bigquery.calls == []


@pytest.mark.parametrize(
    ("kind", "expected"),
    [("PROCEDURE", "PROCEDURE"), ("SCALAR_FUNCTION", "FUNCTION"), ("TABLE_VALUED_FUNCTION", "FUNCTION")],
)
def test_a_routine_is_a_procedure_or_a_function(bigquery, kind, expected):
    bigquery.add_routine("p.d.r", "x + 1", type=kind, description="Adds one.")
    known, unknown = names("p.d.r", "p.d.R")

    answers = api(bigquery).routines([known, unknown])

    assert replace(answers[known], statement=None) == RoutineMetadata(expected, "x + 1", "Adds one.")
    assert answers[unknown].reason is Reason.NOT_FOUND


def test_a_denied_table_names_the_permission_and_role_and_is_not_retried(bigquery):
    bigquery.deny("p.d")

    answer = read(api(bigquery), "p.d.t")

    assert answer.reason is Reason.UNREADABLE
    assert "bigquery.tables.get" in answer.message
    assert "roles/bigquery.metadataViewer" in answer.message
    assert len(bigquery.calls) == 1


def test_a_refusal_that_no_role_mends_gives_bigquerys_reason(bigquery):
    bigquery.fail(bigquery.error(403, "Billing is off.", reason="billingNotEnabled"))

    message = read(api(bigquery), "p.d.t").message

    assert "HTTP 403 billingNotEnabled" in message
    assert "Billing is off." in message
    assert "roles/" not in message


def test_a_refusal_about_the_quota_project_names_that_project(bigquery):
    refusal = bigquery.error(403)
    refusal.body["error"]["details"] = [
        {"reason": "USER_PROJECT_DENIED", "metadata": {"consumer": "projects/q"}}
    ]
    bigquery.fail(refusal)

    assert "serviceUsageConsumer) on q," in read(api(bigquery), "p.d.t").message


def test_a_rate_limit_sent_as_403_is_retried(bigquery):
    bigquery.add_table("p.d.t")
    bigquery.fail(bigquery.error(403, reason="rateLimitExceeded"), times=2)

    assert read(api(bigquery), "p.d.t").type == "TABLE"


@pytest.mark.parametrize(
    "answer",
    [
        Answer(404, b"<html>"),
        Answer(200, b"<html>"),
        Answer(200),
        Answer(200, {}),
        Answer(400, {"error": "x"}),
    ],
)
def test_a_proxys_answer_is_unreadable_and_never_a_missing_table(bigquery, answer):
    bigquery.fail(answer)
    source = api(bigquery)

    assert read(source, "p.d.t").reason is Reason.UNREADABLE
    assert source.routines(names("p.d.r"))[("p", "d", "r")].reason is Reason.UNREADABLE


def test_faults_that_pass_change_nothing(bigquery):
    asked = [*add_tables(bigquery, 60), TableName("p", "d", "t*")]
    clean = api(bigquery).tables(asked)
    bigquery.stall_seconds = 0.01
    bigquery.fail_at_random(0.1, seed=7)

    assert api(bigquery, replace(QUICK, attempts=8)).tables(asked) == clean


def test_tables_that_keep_failing_cost_only_themselves_even_in_a_row(bigquery):
    tables = add_tables(bigquery, 8)
    bigquery.fail(500, when=lambda call: not call.path.endswith("/t0"))
    source = api(bigquery)
    assert read(source, "p.d.t0").type == "TABLE"

    answers = source.tables(tables[1:])

    assert {answer.reason for answer in answers.values()} == {Reason.UNREADABLE}
    assert read(source, "p.d.t0").type == "TABLE"


def test_one_table_failing_again_and_again_is_no_outage(bigquery):
    bigquery.fail(503)
    source = api(bigquery)

    assert {read(source, "p.d.t").reason for _ in range(5)} == {Reason.UNREADABLE}


@pytest.mark.parametrize("fault", [503, RESET, STALL, DRIP])
@pytest.mark.parametrize("was_up", [False, True])
def test_an_outage_is_raised_after_one_round_of_retries_and_later_calls_send_nothing(bigquery, fault, was_up):
    tables = add_tables(bigquery, 200)
    source = api(bigquery, replace(QUICK, timeout=0.2, attempts=2))
    if was_up:
        source.tables(tables[:1])
    bigquery.fail(fault)

    with pytest.raises(OutageError, match="run again later"):
        source.tables(tables)
    with pytest.raises(OutageError, match="run again later"):
        read(source, "p.later.t")

    assert len({call.path for call in bigquery.calls}) <= 2 * CONCURRENCY
    assert not any("later" in call.path for call in bigquery.calls)


def test_refused_credentials_fail_the_read_with_every_remedy(bigquery):
    bigquery.fail(401)

    with pytest.raises(SyncError, match=r"gcloud auth.*bigQueryMetadata.*tablesFile") as raised:
        read(api(bigquery), "p.d.t")
    assert not isinstance(raised.value, OutageError)


def test_missing_credentials_fail_only_at_the_first_read_and_are_sought_once(bigquery):
    tries = []

    def no_credentials():
        tries.append(1)
        raise SyncError("There are no Google credentials.")

    source = open_metadata(api_config(bigquery), QUICK, client=no_credentials)
    assert (source.tables([]), tries) == ({}, [])

    for _ in range(2):
        with pytest.raises(SyncError, match=r"no Google credentials.*bigQueryMetadata.*tablesFile"):
            read(source, "p.d.t")
    assert tries == [1]


def test_a_supplied_client_is_used(bigquery, tmp_path):
    bigquery.add_table("p.d.t")
    source = open_metadata(
        parse_config({}, tmp_path), QUICK, client=lambda: make_client(bigquery.url, "mine")
    )

    assert read(source, "p.d.t").type == "TABLE"


def test_every_call_carries_the_clients_token_and_quota_project(bigquery):
    credentials = Credentials("made-up", quota_project_id="payer")
    client = Client("p", credentials, client_options={"api_endpoint": bigquery.url})
    source = open_metadata(api_config(bigquery), QUICK, client=lambda: client)

    source.tables(names("p.d.t", "p.d.t*"))

    sent = [(call.headers["Authorization"], call.headers["x-goog-user-project"]) for call in bigquery.calls]
    assert sent == [("Bearer made-up", "payer")] * 2


def test_tables_are_read_through_the_environments_proxy(bigquery, monkeypatch):
    with BigQueryStandIn() as proxy:
        proxy.add_table("p.d.t")
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")

        assert read(api(bigquery), "p.d.t").type == "TABLE"
    assert bigquery.calls == []


def test_concurrent_reads_fit_the_connection_pool(bigquery, caplog):
    tables = add_tables(bigquery, 40)
    bigquery.latency = 0.02

    assert [table.name for table in api(bigquery).tables(tables).values()] == tables
    assert "pool is full" not in caplog.text


def test_switched_off_it_sends_nothing(bigquery):
    source = api(bigquery, capabilities={"bigQueryMetadata": False})

    assert read(source, "p.d.t").reason is Reason.SWITCHED_OFF
    assert source.routines(names("p.d.r"))[("p", "d", "r")].reason is Reason.SWITCHED_OFF
    assert bigquery.calls == []


def test_opening_the_source_imports_no_google_client():
    code = """
import pathlib, sys
from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.config import parse_config
open_metadata(parse_config({}, pathlib.Path())).tables([])
print([name for name in ("google.cloud.bigquery", "google.auth") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
