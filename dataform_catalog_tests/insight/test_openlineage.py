import json
from uuid import UUID

import pytest

from dataform_catalog_tests.graphs import (
    declaration,
    graph,
    incremental,
    operation,
    table,
    unique_key,
    write_graph,
)
from dataform_catalog_tests.standins.openlineage import API_KEY
from dataform_catalog_tests.standins.server import RESET, Answer
from dataform_catalog_tests.world import run_cli

USERS = "select id, if(vip, upper(name), 'secret') as name from raw.users where active"
EXPORT = ("export", "--format", "openlineage")


@pytest.fixture
def shop(either):
    either.tables("raw.users", id="INT64", name="STRING", vip="BOOL", active="BOOL")
    either.tables("d.users", id="INT64", name="STRING")
    either.tables("d.counts", n="INT64")
    either.release(
        declaration("raw.users"),
        table("d.users", USERS, description="People.", columns={"id": "The key."}),
        table("d.counts", "select count(id) n from d.users group by name"),
        unique_key("d.users", "id"),
        table("d.off", "select id from raw.users", disabled=True),
    )
    return either


def parsed(result):
    """By the action's bare name and its environment."""
    assert result.exit_code == 0, result.output
    return by_job(map(json.loads, result.stdout.splitlines()))


def by_job(events):
    return {event["job"]["name"].rpartition(".")[2]: event for event in events}


def of_project(folder, *actions, flags=()):
    return parsed(run_cli(*EXPORT, "--project", write_graph(folder / "shop.json", graph(*actions)), *flags))


def names(datasets):
    assert {dataset["namespace"] for dataset in datasets} <= {"bigquery"}
    return [dataset["name"] for dataset in datasets]


def lineage(event):
    facet = event["outputs"][0]["facets"]["columnLineage"]
    inputs = {name: field["inputFields"] for name, field in facet["fields"].items()} | {"*": facet["dataset"]}
    return {
        f"{source['field']} > {name} {way['type']} {way['subtype']}": way.get("description")
        for name, sources in inputs.items()
        for source in sources
        for way in source["transformations"]
    }


def test_each_action_that_moves_data_has_its_schemas_documentation_and_column_lineage(shop):
    shop.sync()
    events = parsed(shop.run(*EXPORT))
    assert events.keys() == {"users@production", "counts@production"}
    users = events["users@production"]
    assert users["schemaURL"].endswith("JobEvent")
    assert (names(users["inputs"]), names(users["outputs"])) == (["acme.raw.users"], ["acme.d.users"])
    facets = users["outputs"][0]["facets"]
    assert facets["documentation"]["description"] == "People."
    assert facets["schema"]["fields"] == [
        {"name": "id", "type": "INT64", "description": "The key.", "ordinal_position": 1},
        {"name": "name", "type": "STRING", "ordinal_position": 2},
    ]
    assert lineage(users) == {
        "id > id DIRECT IDENTITY": None,
        "name > name DIRECT TRANSFORMATION": None,
        "vip > name INDIRECT CONDITIONAL": None,
        "active > * INDIRECT FILTER": None,
    }
    assert lineage(events["counts@production"]).keys() == {
        "id > n DIRECT AGGREGATION",
        "name > * INDIRECT GROUP_BY",
    }


def test_formulas_go_only_as_far_as_the_setting_now_allows(shop):
    shop.configure(capabilities={"formulas": "full"})
    shop.sync()
    for setting, formula in (
        ("full", "if(vip, upper(name), 'secret')"),
        ("masked", "if(vip, upper(name), ?)"),
        ("none", None),
    ):
        shop.configure(capabilities={"formulas": setting})
        result = shop.run(*EXPORT)
        assert lineage(parsed(result)["users@production"])["name > name DIRECT TRANSFORMATION"] == formula
        assert ("secret" in result.stdout) == (setting == "full")


def test_each_environment_has_its_own_event_and_tables(either):
    for environment, suffix in (("production", ""), ("dev", "_dev")):
        built = table(f"d{suffix}.t", f"select id from raw{suffix}.a", canonical="d.t")
        either.tables(f"raw{suffix}.a", f"d{suffix}.t")
        either.release(built, environment=environment)
    either.sync()
    assert {name: names(e["inputs"] + e["outputs"]) for name, e in parsed(either.run(*EXPORT)).items()} == {
        "t@production": ["acme.raw.a", "acme.d.t"],
        "t@dev": ["acme.raw_dev.a", "acme.d_dev.t"],
    }


def test_a_script_has_every_table_that_it_reads_and_writes_and_names_its_gaps(folder):
    script = """
        insert d.a (id) select id from raw.x; insert d.b (id) select id from raw.y;
        select 1 from raw.z; call d.p()
    """
    event = of_project(folder, operation("d.load", script))["load@default"]
    assert names(event["inputs"]) == ["acme.raw.x", "acme.raw.y", "acme.raw.z"]
    assert names(event["outputs"]) == ["acme.d.a", "acme.d.b"]
    tags = {tag["key"]: tag["value"] for tag in event["job"]["facets"]["tags"]["tags"]}
    assert "ROUTINE_NOT_ANALYZED" in tags["dataformLineageGaps"]


def test_an_incremental_table_is_not_its_own_input(folder):
    newer = "select id from raw.a where id > (select max(id) from d.t)"
    event = of_project(folder, incremental("d.t", "select id from raw.a", newer))["t@default"]
    assert names(event["inputs"]) == ["acme.raw.a"]


def test_nested_fields_are_in_the_schema_with_the_types_that_are_certain(folder):
    built = table("d.t", "select struct(email, cast(n as int64) as n) as contact from raw.a")
    (contact,) = of_project(folder, built)["t@default"]["outputs"][0]["facets"]["schema"]["fields"]
    assert "type" not in contact
    assert [(field["name"], field.get("type")) for field in contact["fields"]] == [
        ("email", None),
        ("n", "INT64"),
    ]


def test_the_inferred_columns_of_a_source_have_no_positions(folder):
    event = of_project(folder, table("d.t", "select c, b from raw.a"))["t@default"]
    source, built = (event[side][0]["facets"]["schema"]["fields"] for side in ("inputs", "outputs"))
    assert source == [{"name": "b"}, {"name": "c"}]
    assert built == [{"name": "c", "ordinal_position": 1}, {"name": "b", "ordinal_position": 2}]


def test_a_run_id_follows_the_lineage_and_nothing_else(folder):
    def run_id(sql, **keys):
        event = of_project(folder, table("d.t", sql, **keys), flags=("--events", "run"))["t@default"]
        assert event["eventType"] == "COMPLETE"
        return UUID(event["run"]["runId"])

    first = run_id("select id from raw.a")
    assert first == run_id("SELECT id FROM raw.a", description="New.") != run_id("select id, x from raw.a")


@pytest.mark.parametrize("flag", [("--send",), ("--events", "run")])
def test_the_flags_of_events_need_their_format(flag):
    result = run_cli("export", *flag)
    assert (result.exit_code, "--format openlineage" in result.stderr) == (2, True)


def test_send_delivers_what_export_prints(shop, consumer):
    shop.sync()
    consumer.fail(Answer(429, None, {"Retry-After": "0"}), times=3)
    result = shop.run(*EXPORT, "--send")
    assert (result.exit_code, result.stdout) == (0, "")
    printed = parsed(shop.run(*EXPORT))
    assert [event | {"eventTime": 0} for event in consumer.events] == [
        e | {"eventTime": 0} for e in printed.values()
    ]


@pytest.fixture
def send(folder):
    path = write_graph(folder / "shop.json", graph(table("d.a"), table("d.b")))
    return lambda: run_cli(*EXPORT, "--project", path, "--send")


@pytest.mark.parametrize(
    ("fault", "message"), [(500, "--events run"), (401, "answered 401"), (RESET, "could not be reached")]
)
def test_a_consumer_that_is_down_is_a_message(consumer, send, fault, message):
    consumer.fail(fault)
    result = send()
    assert (result.exit_code, message in result.stderr, API_KEY in result.output) == (1, True, False)


def test_a_redirect_to_a_sign_in_page_is_not_taken_for_sent(consumer, send):
    consumer.fail(Answer(200, b"<html>"), when=lambda call: call.path == "/login")
    consumer.fail(Answer(302, headers={"Location": "/login"}))
    result = send()
    assert (result.exit_code, "answered 302" in result.stderr) == (1, True)


def test_a_refused_event_costs_only_itself(consumer, send):
    consumer.fail(422, times=1)
    result = send()
    assert (result.exit_code, "d.a@default with 422" in result.stderr) == (1, True)
    assert by_job(consumer.events).keys() == {"b@default"}


def test_a_transport_that_only_logs_its_failure_is_not_taken_for_sent(consumer, send, monkeypatch):
    consumer.fail(401)
    monkeypatch.setenv("OPENLINEAGE__TRANSPORT__TYPE", "async_http")
    result = send()
    assert (result.exit_code, "did not deliver" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    "settings", [None, "transport: {type: http, auth: {apiKey: s3cret}}", "transport: [s3cret"]
)
def test_sending_without_a_usable_transport_is_an_input_error(consumer, send, folder, monkeypatch, settings):
    for name in consumer.environment():
        monkeypatch.delenv(name)
    if settings:
        (folder / "openlineage.yml").write_text(settings)
    result = send()
    assert (result.exit_code, "OPENLINEAGE_URL" in result.stderr, "s3cret" in result.output) == (
        2,
        True,
        False,
    )


def test_a_sync_sends_the_same_lineage_but_not_in_a_dry_run(shop, consumer):
    shop.configure(capabilities={"openLineage": True}, openLineage={"events": "run"})
    assert (shop.run("sync", "--dry-run").exit_code, consumer.calls) == (0, [])
    assert shop.run("sync").exit_code == 0
    exported = parsed(shop.run(*EXPORT, "--events", "run"))
    sent = by_job(consumer.events)
    assert sent.keys() == exported.keys()
    for name, event in sent.items():
        assert (event["run"]["runId"], event["outputs"]) == (
            exported[name]["run"]["runId"],
            exported[name]["outputs"],
        )


def test_a_consumer_that_is_down_fails_only_the_sending_and_is_tried_once(world, consumer):
    world.configure(capabilities={"openLineage": True})
    for repository in "abc":
        world.release(table(f"d.{repository}"), repository=repository)
    consumer.fail(401)
    result = world.run("sync", "--report", world.folder / "report.json")
    codes = [one["code"] for one in json.loads((world.folder / "report.json").read_bytes())["warnings"]]
    assert (result.exit_code, codes.count("OPENLINEAGE_NOT_SENT"), len(consumer.calls)) == (0, 3, 1)
    assert {"acme.d.a", "acme.d.c"} <= world.export().names
