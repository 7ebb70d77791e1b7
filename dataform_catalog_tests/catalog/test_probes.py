"""`doctor`'s checks of a catalog."""

from dataclasses import replace

import pytest
import yaml

from dataform_catalog.catalog.backends import check_catalog
from dataform_catalog.catalog.objects import Result
from dataform_catalog.config import parse_config
from dataform_catalog.verdicts import Status
from dataform_catalog_tests.catalog import samples as s
from dataform_catalog_tests.standins.server import Answer


@pytest.fixture
def examine(blindata, tmp_path):
    def examine(capabilities=None, **settings):
        blindata.calls.clear()
        given = {"blindata": blindata.settings(**settings), "capabilities": capabilities}
        verdicts = list(check_catalog(parse_config(given, tmp_path), s.QUICK))
        assert blindata.writes == []
        return {verdict.subject.removeprefix("Blindata "): verdict for verdict in verdicts}

    return examine


@pytest.fixture
def stocked(blindata, connect):
    twin = replace(s.TABLE_FLOW, name="another action")
    s.populate(connect(), [*s.LAYERS, [twin, Result(s.UNIQUE.code, s.NOON, True)]])
    return blindata


def having(status, verdicts):
    return {subject: verdict.detail for subject, verdict in verdicts.items() if verdict.status is status}


@pytest.mark.parametrize("oauth", [False, True])
def test_a_stocked_tenant_settles_every_assumption(stocked, examine, oauth):
    verdicts = examine({"runMetadata": True}, oauth=oauth)
    assert len(having(Status.PASS, verdicts)) == len(verdicts) == 18


def test_an_empty_tenant_without_a_document_fails_nothing(blindata, examine):
    blindata.has_openapi, blindata.omit_empty = False, True
    verdicts = examine()
    assert having(Status.FAIL, verdicts) == {}
    assert {"OpenAPI document", "filters", "paging", "scores"} <= having(Status.UNKNOWN, verdicts).keys()


def test_what_the_client_copes_with_is_no_failure(stocked, examine):
    vars(stocked).update(ignore_filters=True, lists_omit_properties=True, bare_links=True, omit_empty=True)
    stocked.fail(401, when=lambda call: "api-docs" in call.path)
    verdicts = examine()
    assert having(Status.FAIL, verdicts) == {}
    assert "Ignored: systemUuid" in verdicts["filters"].detail
    assert "omit them" in verdicts["properties in lists"].detail


@pytest.mark.parametrize("route", ["/data_flows", "/lineage/flows"])
def test_another_spelling_gives_the_line_to_add(blindata, examine, route):
    blindata.routes["flows"], blindata.web_app = route, True
    assert f"`dataFlows: {route}`" in having(Status.FAIL, examine())["data flows"]
    assert having(Status.FAIL, examine(routes={"dataFlows": route})) == {}


def test_the_upload_route_is_found_in_the_document(blindata, examine):
    blindata.routes["results"] = "/upload/results"
    assert (
        "`qualityResultsUpload: /upload/results`" in examine({"runMetadata": True})["quality results"].detail
    )


def test_routes_of_switched_off_capabilities_are_not_required(blindata, examine):
    blindata.routes.update(flows=None, suites=None, checks=None)
    assert having(Status.FAIL, examine()).keys() == {"data flows", "quality suites", "quality checks"}
    assert having(Status.FAIL, examine({"lineage": False, "qualityChecks": False})) == {}


@pytest.mark.parametrize("key", ["", "wrong"])
def test_bad_credentials_are_one_failure(examine, monkeypatch, key):
    monkeypatch.setenv("BLINDATA_API_KEY", key)
    (verdict,) = examine().values()
    assert verdict.status is Status.FAIL
    assert "BLINDATA_API_KEY" in verdict.detail


def test_a_document_with_other_verbs_or_names_fails(blindata, examine):
    document = blindata.openapi()
    del document["paths"]["/api/v1/physical_fields/{uuid}"]["put"]
    del document["components"]["schemas"]["flows"]["properties"]["toSystem"]
    blindata.openapi = lambda: document
    failures = having(Status.FAIL, examine())
    assert "no PUT /physical_fields/{uuid}" in failures["OpenAPI document"]
    assert "/dataflows takes no toSystem" in failures["attribute names"]


def test_flows_with_other_attribute_names_fail(blindata, examine):
    blindata.seed("flows", name="a", origin={"uuid": "1"})
    assert "origin" in having(Status.FAIL, examine())["data flows"]


def test_a_get_that_lacks_what_the_list_shows_fails(blindata, examine):
    system = blindata.seed("systems", name="acme", team={"code": "sales"})
    blindata.fail(Answer(200, {"uuid": system["uuid"]}), when=lambda call: system["uuid"] in call.path)
    assert "leaves out team" in having(Status.FAIL, examine())["whole objects"]


def test_a_search_that_misses_a_stored_table_fails(stocked, examine):
    stocked.fail(Answer(200, {"totalElements": 0}), when=lambda call: call.param("search", "").endswith("."))
    assert having(Status.FAIL, examine()).keys() == {"name matching"}


def test_a_full_score_that_is_not_green_fails(stocked, examine):
    stocked.edit("checks", stocked.one("checks"), lastSemaphore="YELLOW")
    assert having(Status.FAIL, examine()).keys() == {"scores"}


def test_the_embedded_catalog_is_checked_without_creating_it(tmp_path):
    config = parse_config({}, tmp_path)
    assert [verdict.status for verdict in check_catalog(config)] == [Status.PASS]
    assert list(tmp_path.iterdir()) == []
    config.catalog.path.parent.write_text("a file in the folder's place")
    assert [verdict.status for verdict in check_catalog(config)] == [Status.FAIL]


def line_to_add(verdict):
    return yaml.safe_load(verdict.detail.partition("Add this line under blindata: ")[2].strip("`"))


def test_other_names_in_the_document_give_the_line_to_add(blindata, examine):
    blindata.renamed = s.RENAMED
    line = line_to_add(examine()["attribute names"])
    assert line == {"attributes": s.ATTRIBUTES}
    assert having(Status.FAIL, examine(**line)) == {}


def test_without_a_document_stored_flows_give_the_line_to_add(stocked, examine):
    ends = {"fromPhysicalEntity": "sourceEntity", "toPhysicalEntity": "destinationTable"}
    stocked.has_openapi, stocked.renamed = False, {"flows": ends}
    line = line_to_add(examine()["data flows"])
    assert line == {"attributes": {"dataFlows": ends}}
    assert having(Status.FAIL, examine(**line)) == {}


def test_flows_that_a_sync_left_without_a_scope_fail(stocked, examine):
    stocked.has_openapi = False
    stocked.edit("flows", stocked.one("flows", name="another action"), name="a [dataform:x]", scope=None)
    assert "no scope" in having(Status.FAIL, examine())["data flows"]


def test_flows_without_properties_are_no_failure(stocked, examine):
    stocked.ignored = {"flows": ["additionalProperties"]}
    assert "marked lines" in having(Status.PASS, examine())["attribute names"]
