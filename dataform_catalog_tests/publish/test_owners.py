from itertools import permutations

import pytest

from dataform_catalog_tests.graphs import assertion, declaration, table, view
from dataform_catalog_tests.world import resource_name

A, B, C = map(resource_name, "abc")


@pytest.fixture(autouse=True)
def tables(world):
    world.tables("d.t", "raw.a", "raw.b")


def build(world, repository, **keys):
    shared = table(
        "d.t", f"select id from raw.{repository}", description=repository, columns={"id": repository}, **keys
    )
    world.release(shared, repository=repository)


def owner(export):
    entity = export.entity("d.t")
    assert entity["fields"][0]["description"] == entity["description"]
    assert entity["properties"]["dataformRepository"].endswith(f"/{entity['description']}")
    return entity["description"]


def test_of_two_builders_the_last_wins_and_each_publishes_its_flows(world):
    build(world, "a", tags=["a"]), build(world, "b")
    export = world.settle()
    assert owner(export) == "b"
    assert "dataformTags" not in export.properties("d.t")
    assert set(export.column_flows) == {"a.id > t.id", "b.id > t.id"}
    assert world.report["targetCollisions"] == [{"table": "acme.d.t", "repositories": [A, B], "winner": B}]


def test_an_enabled_builder_beats_a_disabled_one_which_beats_a_declarer(world):
    build(world, "b", disabled=True)
    world.release(declaration("d.t", description="c"), repository="c")
    assert owner(world.settle()) == "b"
    build(world, "a")
    export = world.settle()
    assert (owner(export), export.properties("d.t")["dataformDeclaredBy"]) == ("a", C)


@pytest.mark.parametrize("readable", [True, False])
def test_one_sweep_gives_the_owners_columns_although_a_declarer_creates_the_table(world, readable):
    world.configure(capabilities={"bigQueryMetadata": readable})
    world.release(declaration("d.t"), repository="a")
    build(world, "b")
    export = world.settle()
    assert (owner(export), export.entity("d.t")["type"]) == ("b", "TABLE")
    assert "dataformColumnsPending" not in export.properties("d.t")


def test_the_catalog_is_the_same_in_any_order(new_world):
    exports = []
    for order in [[()], *permutations([("a",), ("b",), ("c",)])]:
        world = new_world(embedded=True)
        world.tables("d.t", "d.u", "raw.a", "raw.b")
        build(world, "a", tags=["a"])
        world.release(view("d.t", description="b", columns={"id": "b"}), declaration("raw.a"), repository="b")
        world.release(
            declaration("d.t"), declaration("raw.a"), table("d.u", "select * from d.t"), repository="c"
        )
        for repositories in order:
            world.sync(*repositories)
        exports.append(world.export())
    assert exports[0].properties("raw.a")["dataformDeclaredBy"] == f"{B}, {C}"
    assert exports == [exports[0]] * 7


def drop_the_table(world):
    world.release(table("d.other"), repository="b")


def delete_the_repository(world):
    world.dataform.delete_repository(B)


@pytest.mark.parametrize("leave", [drop_the_table, delete_the_repository])
def test_the_runner_up_takes_over_when_the_owner_leaves(world, leave):
    build(world, "a"), build(world, "b")
    world.sync()
    leave(world)
    assert owner(world.settle()) == "a"
    assert world.report["targetCollisions"] == []


@pytest.mark.parametrize("leave", [drop_the_table, delete_the_repository])
def test_a_declarer_that_leaves_is_dropped_from_the_list(world, leave):
    for repository in "ab":
        world.release(declaration("d.t"), repository=repository)
    world.sync()
    leave(world)
    assert world.settle().properties("d.t")["dataformDeclaredBy"] == A


def fail_to_read(world):
    world.dataform.fail(403, lambda call: "/repositories/b" in call.path)


def break_the_compilation(world):
    world.release(repository="b", errors=["definitions/t.sqlx"])


def filter_it_out(world):
    world.configure(dataform={"repositories": {"exclude": ["b"]}})


@pytest.mark.parametrize("miss", [fail_to_read, break_the_compilation, filter_it_out])
def test_an_owner_that_is_not_read_keeps_its_tables_and_declarations(world, miss):
    for repository in "ab":
        world.release(
            table("d.t", description=repository),
            declaration("raw.a", description=repository),
            repository=repository,
        )
    before = world.settle()
    miss(world)
    assert world.settle(may_fail=True) == before


def test_a_table_that_another_repository_owns_is_left_alone_by_one_that_mentions_it(world):
    build(world, "a")
    before = world.settle().entity("d.t")
    world.release(table("raw.b", "select id from d.t"), repository="b")
    assert world.settle("b").entity("d.t") == before


def test_a_shared_table_is_read_from_bigquery_once(world):
    for repository in "abc":
        world.release(declaration("raw.a"), repository=repository)
    world.sync()
    assert len(world.bigquery.calls) == 1


def test_a_sync_of_one_repository_learns_that_the_owner_dropped_the_table(world):
    build(world, "a"), build(world, "b")
    world.release(table("d.unrelated"), repository="c")
    world.sync()
    drop_the_table(world)
    assert owner(world.settle("a")) == "a"
    assert not [call for call in world.dataform.calls if "/repositories/c" in call.path]


def test_a_builder_ranks_as_its_winning_environment_whether_or_not_it_is_read(world):
    build(world, "a"), build(world, "b", disabled=True)
    world.release(table("d.t"), repository="b", environment="dev")
    assert owner(world.settle()) == "a"
    fail_to_read(world)
    assert owner(world.settle(may_fail=True)) == "a"


def test_a_field_that_a_later_repository_creates_causes_no_second_write(world):
    world.release(
        declaration("d.new"),
        assertion("checks.c", "select ID from d.new"),
        table("d.t", "select ID from d.new"),
        repository="a",
    )
    world.release(table("d.new", columns={"id": "The key"}), repository="b")
    assert list(world.settle().fields("d.new")) == ["id"]
