import pytest

from dataform_catalog.catalog.objects import EntityKey
from dataform_catalog.names import RepositoryName
from dataform_catalog.publish.collisions import claim_warnings
from dataform_catalog.publish.subjects import Case
from dataform_catalog_tests.graphs import (
    assertion,
    data_preparation,
    declaration,
    graph,
    incremental,
    notebook,
    operation,
    table,
    view,
)
from dataform_catalog_tests.publish.layers.planning import (
    SHOP,
    Planning,
    T,
    codes,
    crawled,
    in_bigquery,
    snapshot,
)

ZOO = RepositoryName("acme", "eu", "zoo")
READER = table("d.reader", "select id from d.t")
IN_PRODUCTION = {"dataformActionId": f"{SHOP.scope}:{T}", "dataformEnvironments": "production"}


def rival(repository=ZOO, **keys):
    return [snapshot(repository, production=graph(table("d.t", description="Theirs", **keys)))]


@pytest.mark.parametrize(
    ("case", "actions", "given"),
    [
        (Case.OWNED, [table("d.t")], {"stored": crawled()}),
        (Case.OWNED, [declaration("d.t")], {}),
        (Case.OWNED, [declaration("d.t")], {"stored": crawled(), "bigquery": [in_bigquery()]}),
        (Case.UNREADABLE_DECLARATION, [declaration("d.t")], {"stored": crawled()}),
        (Case.UNREADABLE_DECLARATION, [READER], {"stored": crawled()}),
        (Case.MENTIONED, [READER], {}),
        (Case.OWNED_ELSEWHERE, [table("d.t")], {"rivals": rival()}),
        (Case.OWNED_ELSEWHERE, [READER], {"rivals": rival()}),
        (
            Case.WINNER_UNREAD,
            [],
            {
                "read": snapshot(dev=graph(table("d.t")), unread=["production"]),
                "stored": crawled(properties=IN_PRODUCTION),
            },
        ),
    ],
)
def test_which_case_applies(case, actions, given):
    assert [one.case for one in Planning(*actions, **given).subjects() if one.key == T] == [case]


@pytest.mark.parametrize(
    ("action", "relation_type", "default_type"),
    [
        (table("d.t"), "TABLE", "TABLE"),
        (incremental("d.t"), "INCREMENTAL_TABLE", "TABLE"),
        (view("d.t"), "VIEW", "VIEW"),
        (view("d.t", materialized=True), "MATERIALIZED_VIEW", "MATERIALIZED_VIEW"),
        (operation("d.t", "create table d.t (id int64)", has_output=True), "OPERATIONS", None),
        (data_preparation("d.t", "select 1 as id"), "DATA_PREPARATION", "TABLE"),
        (declaration("d.t"), "DECLARATION", None),
    ],
)
def test_the_type_is_bigquerys_else_the_kinds_default(action, relation_type, default_type):
    unreadable = Planning(action)
    entity = unreadable.entities[T]
    assert (entity.type, entity.properties["dataformRelationType"]) == (default_type, relation_type)
    assert codes(unreadable.plan_entities()) == {"METADATA_UNAVAILABLE"}
    assert (
        Planning(action, stored=[entity], bigquery=[in_bigquery(type="EXTERNAL")]).entities[T].type
        == "EXTERNAL"
    )


def test_a_stored_type_is_never_replaced_by_a_default():
    assert Planning(view("d.t"), stored=crawled(type="SNAPSHOT")).entities[T].type == "SNAPSHOT"


def test_assertion_views_are_entities_only_on_request():
    assert T not in Planning(assertion("d.t")).entities
    entity = Planning(assertion("d.t"), capabilities={"assertionViews": True}).entities[T]
    assert (entity.type, entity.properties["dataformRelationType"]) == ("VIEW", "ASSERTION")


def test_a_data_preparation_carries_its_load_mode():
    planning = Planning(data_preparation("d.t", "select 1 as id", load={"append": {}}))
    assert planning.entities[T].properties["dataformLoadMode"] == "APPEND"


@pytest.mark.parametrize(("errors", "tags"), [([], None), (["broken.sqlx"], "daily")])
def test_a_property_that_no_longer_applies_goes_unless_the_read_was_partial(errors, tags):
    stored = crawled(properties=IN_PRODUCTION | {"dataformTags": "daily", "steward": "ann"})
    read = snapshot(production=graph(table("d.t"), errors=errors))
    found = Planning(read=read, stored=stored).entities[T].properties
    assert (found.get("dataformTags"), found["steward"]) == (tags, "ann")


def test_an_unreadable_declaration_never_touches_a_crawled_table():
    stored = crawled({"id": "INT64"}, type="VIEW", description="Crawled")
    planning = Planning(declaration("d.t", description="New", columns={"id": "Key", "x": "X"}), stored=stored)
    assert [planning.entities[T], *planning.fields.values()] == stored


def test_a_readable_declaration_enriches_a_crawled_table():
    planning = Planning(
        declaration("d.t", description="Declared"), stored=crawled(), bigquery=[in_bigquery()]
    )
    entity = planning.entities[T]
    assert (entity.description, entity.properties["dataformDeclaredBy"]) == ("Declared", str(SHOP))
    assert not {"dataformRepository", "dataformEnvironments"} & entity.properties.keys()


def test_a_mentioned_table_gets_bigquerys_facts_alone():
    planning = Planning(READER, bigquery=[in_bigquery(labels=(("a", "b"),))])
    assert (planning.entities[T].properties, list(planning.fields)) == ({"bigqueryLabels": "a=b"}, ["id"])


@pytest.mark.parametrize("sql", ["create function d.t() as (1)", "create model d.t as select 1 as label"])
def test_an_operation_whose_output_is_a_routine_or_model_is_no_table(sql):
    assert Planning(operation("d.t", sql, has_output=True)).entities.keys() == {
        EntityKey("Google Dataform", "acme", "shop"),
        EntityKey("Google Dataform", "acme.shop", "d.t"),
    }


def test_operations_and_notebooks_are_process_entities_under_their_canonical_name():
    entities = Planning(
        table("d.t"),
        operation("ops_dev.grant", "select 1", "select 2", canonical="ops.grant", description="Grants"),
        notebook("nb.report", "x = 1", dependencies=["d.t"]),
    ).entities
    grant, report = (
        entities[EntityKey("Google Dataform", "acme.shop", name)] for name in ("ops.grant", "nb.report")
    )
    assert (grant.type, grant.description) == ("DATAFORM_OPERATIONS", "Grants")
    assert grant.properties["dataformQueryCount"] == "2"
    assert (report.type, report.properties["dataformDependencies"]) == ("DATAFORM_NOTEBOOK", "acme.d.t")


def test_the_loser_of_a_collision_skips_the_table_and_its_fields():
    stored = crawled({"id": "INT64"}, description="Theirs")
    planning = Planning(
        table("d.t", description="Ours"), stored=stored, bigquery=[in_bigquery()], rivals=rival()
    )
    assert planning.entities[T].description == "Theirs"
    plans = planning.plan_entities(), planning.plan_fields()
    assert [(plan.skipped, plan.unchanged) for plan in plans] == [(1, 0), (1, 0)]


@pytest.mark.parametrize(
    ("rivals", "why"),
    [
        (rival(), f"{ZOO} wins, as its resource name sorts last"),
        (rival(disabled=True), "This repository wins, as its action is enabled"),
        (rival(ZOO._replace(location="local")), "This repository wins, as it is hosted"),
    ],
)
def test_a_collision_says_why_its_winner_won(rivals, why):
    planning = Planning(table("d.t"), rivals=rivals, dataform={"projects": ["acme"]})
    (warning,) = claim_warnings(planning.subjects(), SHOP, planning.owners)
    assert (warning.code, warning.subject, why in warning.message) == ("TARGET_COLLISION", "acme.d.t", True)
