"""The bundled example, through the Dataform API."""

import json
from importlib.resources import files

import pytest

EXAMPLE = files("dataform_catalog") / "example"
REPOSITORY = "projects/acme-analytics/locations/eu/repositories/ecommerce-demo"
ONLY_THE_API_KNOWS = {
    "dataformDefaultBranch",
    "dataformGitCommit",
    "dataformGitUrl",
    "dataformLastCompiledCommit",
    "dataformReleaseConfigs",
    "dataformRepositoryUrl",
    "dataformWorkflowConfigs",
}


def deploy(world):
    world.dataform.add_repository(REPOSITORY, git_url="https://git.example/acme/ecommerce-demo.git")
    compiled = json.loads((EXAMPLE / "graph.json").read_bytes())
    world.dataform.release(REPOSITORY, "production", compiled, cronSchedule="0 6 * * *")
    world.dataform.add_workflow(REPOSITORY, "daily", "production", cronSchedule="0 7 * * *")
    world.bigquery.load(json.loads((EXAMPLE / "tables.json").read_bytes()))
    world.configure(dataform={"projects": ["acme-analytics"]})
    return world


def test_the_example_gives_its_documented_result(world):
    export = deploy(world).settle()
    assert world.report["status"] == "ok"
    assert [one["name"] for one in export["systems"]] == [
        "Google Dataform",
        "acme-analytics",
        "bigquery-public-data",
    ]
    assert len(export["entities"]) == len(export.names) == 11

    users = export.entity("bigquery-public-data.thelook_ecommerce.users")
    assert (users["type"], users["properties"]["dataformDeclaredBy"]) == ("TABLE", REPOSITORY)
    customers = export.entity("acme-analytics.staging.stg_customers")
    assert (customers["type"], bool(customers["description"])) == ("VIEW", True)
    assert (
        customers["properties"].items() >= {"dataformRelationType": "VIEW", "dataformTags": "staging"}.items()
    )
    orders = export.entity("acme-analytics.reporting.customer_orders")
    assert (orders["type"], orders["properties"]["dataformTags"]) == ("TABLE", "daily")
    kinds = [entry.partition(":")[0] for entry in orders["properties"]["dataformAssertions"].split(";")]
    assert kinds == ["rowConditions", "uniqueKey"]
    linked = [
        (check["suite"].rpartition(":")[2], check["entities"][0]["name"]) for check in export["qualityChecks"]
    ]
    assert (len(linked), linked.count(("production", "customer_orders"))) == (3, 2)
    repository = export.entity("Google Dataform.acme-analytics.ecommerce-demo")
    assert repository["type"] == "DATAFORM_REPOSITORY"
    assert repository["properties"].keys() >= {
        "dataformGitUrl",
        "dataformReleaseConfigs",
        "dataformWorkflowConfigs",
    }


@pytest.mark.parametrize(
    "switches",
    [
        {},
        {"ignore_filters": True, "page_cap": 7},
        {"lists_omit_properties": True},
        {"omit_empty": True, "bare_links": True},
    ],
)
def test_the_export_is_the_same_from_both_catalogs(new_world, switches):
    assert deploy(new_world(**switches)).settle() == deploy(new_world(embedded=True)).settle()


def test_the_compiled_graph_lacks_only_what_the_api_alone_knows(new_world):
    hosted = deploy(new_world(embedded=True)).settle()
    for entity in hosted["entities"]:
        entity["properties"] = {k: v for k, v in entity["properties"].items() if k not in ONLY_THE_API_KNOWS}
    world = new_world(embedded=True)
    local = {"name": REPOSITORY, "environments": {"production": {"path": str(EXAMPLE / "graph.json")}}}
    world.settings = {
        "dataform": {"local": [local]},
        "bigquery": {"tablesFile": str(EXAMPLE / "tables.json")},
    }
    assert world.settle() == hosted
