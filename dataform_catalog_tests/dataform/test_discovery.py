import pytest

from dataform_catalog import gcp
from dataform_catalog.errors import InputError, OutageError
from dataform_catalog_tests.dataform.support import SHOP, codes, hosted, on, repository
from dataform_catalog_tests.standins.server import Answer

GONE = repository("gone")


def test_every_page_of_every_location_is_listed_with_no_call_per_repository(dataform):
    names = [repository(f"r{n}", location=f"place{n % 5}") for n in range(20)]
    for name in names:
        dataform.add_repository(name)
    listing = hosted(dataform).discover()
    assert listing.selected == tuple(sorted([SHOP, *names], key=str))
    assert listing.is_gone(GONE)
    assert all(call.path.endswith(("/locations", "/repositories")) for call in dataform.calls)


def test_configured_locations_are_all_that_a_listing_covers(dataform):
    listing = hosted(dataform, locations=["europe-west1"]).discover()
    assert listing.is_gone(GONE)
    assert not listing.is_gone(repository("gone", location="us-central1"))
    assert len(dataform.calls) == 1


def test_single_files_and_filtered_repositories_are_present_but_not_selected(dataform):
    dataform.add_repository(repository("query"), labels={"single-file-asset-type": "sql"})
    dataform.add_repository(repository("old"))
    dataform.add_repository(repository("far", location="us-central1"))
    listing = hosted(dataform, repositories={"exclude": ["ol?", "*/us-central1/*"]}).discover()
    assert (listing.selected, len(listing.present)) == ((SHOP,), 4)


@pytest.mark.parametrize("fault", ["unreachable", 403, 503])
def test_one_failing_location_costs_only_itself_and_nothing_is_gone(dataform, fault):
    if fault == "unreachable":
        dataform.unreachable.add("us-central1")
    else:
        dataform.fail(fault, on("us-central1"))
    listing = hosted(dataform).discover()
    assert (listing.selected, codes(listing), listing.failures) == ((SHOP,), ["LISTING_INCOMPLETE"], {})
    assert not listing.is_gone(GONE)


def test_one_failing_project_costs_only_itself(dataform):
    dataform.fail(503, on("projects/other"))
    listing = hosted(dataform, projects=["other", "acme"]).discover()
    assert (listing.selected, list(listing.complete)) == ((SHOP,), ["acme"])
    assert isinstance(listing.failures["other"], OutageError)


def test_an_empty_listing_is_reported_and_nothing_is_gone(dataform):
    dataform.delete_repository(SHOP)
    listing = hosted(dataform).discover()
    assert (codes(listing), listing.is_gone(SHOP)) == (["LISTING_INCOMPLETE"], False)


def test_a_location_may_have_fields_that_the_client_does_not_know(dataform):
    location = {"locationId": "europe-west1", "new": 1, "metadata": {"@type": "type.googleapis.com/New"}}
    dataform.fail(Answer(body={"locations": [location]}), lambda call: call.path.endswith("/locations"))
    assert hosted(dataform).discover().selected == (SHOP,)


def test_the_project_is_the_configured_one_even_if_names_hold_its_number(dataform):
    dataform.resource(SHOP)["name"] = str(repository("shop", project="123"))
    assert hosted(dataform).discover().selected == (SHOP,)


def test_a_domain_scoped_project_is_listed_and_read(dataform):
    name = repository("shop", project="example.com:acme")
    dataform.add_repository(name)
    repositories = hosted(dataform, projects=[name.project])
    assert repositories.read(*repositories.discover().selected).repository == name


def test_pages_that_never_end_are_an_outage(dataform):
    dataform.fail(Answer(body={"nextPageToken": "again"}))
    assert "do not end" in str(hosted(dataform).discover().failures["acme"])


@pytest.mark.parametrize(
    ("status", "reason", "remedy"),
    [
        (403, None, "roles/dataform.viewer"),
        (403, "SERVICE_DISABLED", "Enable dataform.googleapis.com in acme"),
        (401, None, "gcloud auth"),
    ],
)
def test_a_refusal_names_its_remedy_and_is_not_retried(dataform, status, reason, remedy):
    dataform.fail(dataform.error(status, reason=reason))
    failure = hosted(dataform).discover().failures["acme"]
    assert remedy in str(failure)
    assert (isinstance(failure, OutageError), len(dataform.calls)) == (False, 1)


def test_missing_credentials_fail_each_project_and_raise_nothing(dataform, monkeypatch, tmp_path):
    monkeypatch.setenv(gcp.KEY_FILE_VARIABLE, str(tmp_path / "missing.json"))
    listing = hosted(dataform, endpoint=None).discover()
    assert gcp.KEY_FILE_VARIABLE in str(listing.failures["acme"])


@pytest.mark.parametrize(
    ("reason", "remedy"),
    [
        ("SERVICE_DISABLED", "Enable dataform.googleapis.com in 42,"),
        ("USER_PROJECT_DENIED", "serviceusage.services.use (roles/serviceusage.serviceUsageConsumer) on 42,"),
    ],
)
def test_a_refusal_about_the_quota_project_names_that_project(dataform, reason, remedy):
    dataform.fail(dataform.error(403, reason=reason, consumer="projects/42"))
    failure = str(hosted(dataform).discover().failures["acme"])
    assert (remedy in failure, "dataform.viewer" in failure) == (True, False)


def test_a_forbidden_location_is_incomplete_only_if_a_repository_is_known_there(dataform):
    dataform.fail(dataform.error(403, reason="LOCATION_POLICY_VIOLATED"), on("us-central1"))
    there = repository("far", location="us-central1")
    listing = hosted(dataform).discover().knowing([SHOP, GONE])
    assert (codes(listing), listing.is_gone(GONE), listing.is_gone(there)) == ([], True, False)
    listing = listing.knowing([there])
    assert (codes(listing), listing.is_gone(GONE)) == (["LISTING_INCOMPLETE"], False)


def test_a_project_whose_every_location_is_forbidden_fails(dataform):
    dataform.fail(dataform.error(403, reason="LOCATION_POLICY_VIOLATED"), on("/repositories"))
    assert "regional dataform.endpoint" in str(hosted(dataform).discover().failures["acme"])


def test_each_location_has_its_own_endpoint(dataform):
    dataform.is_regional = True
    far = repository("far", location="us-central1")
    dataform.add_repository(far)
    endpoint = f"{dataform.url}/{{location}}"
    repositories = hosted(dataform, endpoint=endpoint, locations=dataform.locations)
    assert [repositories.read(name).repository for name in repositories.discover().selected] == [SHOP, far]
    with pytest.raises(InputError, match="not a location"):
        repositories.read(repository("shop", location="a.b"))
    with pytest.raises(InputError, match=r"Set dataform\.locations"):
        hosted(dataform, endpoint=endpoint)
