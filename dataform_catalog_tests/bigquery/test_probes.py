import json

from dataform_catalog.bigquery.probes import checks
from dataform_catalog.config import parse_config
from dataform_catalog.verdicts import Status
from dataform_catalog_tests.bigquery.support import QUICK, api_config, names
from dataform_catalog_tests.standins.bigquery import table_resource


def test_each_permission_is_probed_on_each_dataset_that_needs_it(bigquery):
    bigquery.add_table("p.open.b")
    bigquery.add_routine("p.open.r")
    bigquery.deny("p.shut")
    tables = names("p.open.a", "p.open.b", "p.open.e_*", "p.shut.t", "p.shut.e_*", "p.unbuilt.t")

    verdicts = list(checks(api_config(bigquery), tables, names("p.open.r", "p.shut.r"), QUICK))

    assert {verdict.subject: verdict.status for verdict in verdicts} == {
        "bigquery.tables.get on p.open": Status.PASS,
        "bigquery.tables.get on p.shut": Status.FAIL,
        "bigquery.tables.get on p.unbuilt": Status.UNKNOWN,
        "bigquery.tables.list on p.open": Status.PASS,
        "bigquery.tables.list on p.shut": Status.FAIL,
        "bigquery.routines.get on p.open": Status.PASS,
        "bigquery.routines.get on p.shut": Status.FAIL,
    }
    for failure in (verdict for verdict in verdicts if verdict.status is Status.FAIL):
        assert failure.subject.split()[0] in failure.detail
        assert "roles/bigquery.metadataViewer" in failure.detail
    assert bigquery.writes == []


def test_a_large_dataset_costs_a_few_calls(bigquery):
    list(checks(api_config(bigquery), names(*(f"p.d.t{number}" for number in range(100))), [], QUICK))

    assert len(bigquery.calls) == 3


def test_refused_credentials_are_one_failure(bigquery):
    bigquery.fail(401)

    [verdict] = checks(api_config(bigquery), names("p.a.t", "p.b.t"), names("p.a.r"), QUICK)

    assert verdict.status is Status.FAIL
    assert "credentials" in verdict.detail


def test_nothing_is_checked_while_metadata_is_off(bigquery):
    config = api_config(bigquery, capabilities={"bigQueryMetadata": False})

    assert list(checks(config, names("p.d.t"), [], QUICK)) == []


def test_a_tables_file_is_checked_in_place_of_the_api(tmp_path):
    config = parse_config({"bigquery": {"tablesFile": "tables.json"}}, tmp_path)
    tables = names("p.d.t", "p.d.absent")
    assert [verdict.status for verdict in checks(config, tables, [], QUICK)] == [Status.FAIL]

    (tmp_path / "tables.json").write_text(json.dumps([table_resource("p.d.t")]))
    readable, missing = checks(config, tables, [], QUICK)

    assert (readable.status, readable.detail) == (Status.PASS, "It has 1 of 2 tables.")
    assert missing.status is Status.UNKNOWN
    assert "p.d.absent" in missing.detail
