"""Nested fields, indirect sources and formulas, from the SQL through a catalog to `impact`."""

import json

import pytest

from dataform_catalog.insight.impact.walk import find_impact
from dataform_catalog.project.graph import Node
from dataform_catalog_tests.graphs import declaration, graph, operation, row_conditions, table, write_graph
from dataform_catalog_tests.insight.catalogs import Drawn
from dataform_catalog_tests.insight.on_disk import Answer
from dataform_catalog_tests.world import run_cli

CONTACT = "STRUCT<email STRING, home STRUCT<city STRING, zip STRING>>"
STAGED = table("d.users", "select id, contact, struct(contact.email as mail, id as n) as card from raw.users")
READERS = (
    table("d.mails", "select lower(contact.email) as address from d.users"),
    table("d.homes", "select contact.home from d.users"),
    table("d.cards", "select card.n from d.users where contact.home.zip is not null"),
)
REVENUE = (
    "with paid as (select id, price * 1.19 as gross from raw.sales) select id, sum(gross) + 7 as revenue "
)
REVENUE += "from paid group by id"


def test_a_field_reaches_only_what_uses_it_across_repositories(either):
    either.configure(capabilities={"inferColumns": True})
    either.bigquery.add_table(
        "acme.raw.users", {"id": "INT64", "contact": CONTACT}, policy_tags={"contact.email": "t/1"}
    )
    either.release(declaration("raw.users"), STAGED)
    either.release(declaration("d.users"), *READERS, repository="crm")
    either.settle()

    def impact(*arguments):
        return Answer(json.loads(either.run("impact", "--json", *arguments).stdout))

    found = impact("acme.raw.users.contact.EMAIL")
    assert found.short("fields") == ["d.mails.address", "d.users.card.mail", "d.users.contact.email"]
    assert found.short("columns") == ["d.mails.address", "d.users.card", "d.users.contact"]
    assert found.actions == ["mails", "users"]
    assert impact("--policy-tag", "t/1") == found
    assert impact("acme.raw.*.email") == found
    found = impact("acme.raw.users.contact.home.zip")
    assert found.short("fields") == ["d.homes.home.zip", "d.users.contact.home.zip"]
    assert found.actions == ["cards", "homes", "users"]
    assert impact("acme.raw.users.contact.home.city").actions == ["homes", "users"]
    assert impact("acme.d.cards.n", "--upstream").short("fields") == ["d.users.card.n", "raw.users.id"]


def test_fields_are_followed_without_any_schema(disk):
    disk.release(STAGED, table("d.copy", "select * from d.users"), *READERS)
    disk.sync()
    found = disk.impact("acme.raw.users.contact.home.zip")
    assert found.actions == ["cards", "copy", "homes", "users"]
    assert found.short("fields") == [
        "d.copy.contact.home.zip",
        "d.homes.home.zip",
        "d.users.contact.home.zip",
    ]
    assert "acme.d.copy.card.mail" in disk.impact("*.mail")["matches"]


def test_a_repository_that_copies_a_column_of_unknown_type_keeps_its_fields_apart(disk):
    disk.release(STAGED)
    disk.release(table("d.copy", "select card from d.users"), repository="middle")
    disk.release(table("d.mails", "select card.mail from d.copy"), repository="last")
    disk.sync()
    assert disk.impact("acme.raw.users.id").actions == ["copy", "users"]
    assert disk.impact("acme.d.mails.mail", "--upstream").short("fields") == [
        "d.copy.card.mail",
        "d.users.card.mail",
        "raw.users.contact.email",
    ]


def test_a_field_that_is_not_built_yet_can_be_asked_about(disk):
    disk.table("raw.users", id="INT64", contact=CONTACT)
    for name in ("d.users", "d.copy"):
        disk.table(name, card="STRUCT<n INT64>")
    disk.release(STAGED, table("d.copy", "select card from d.users"))
    disk.sync()
    assert disk.impact("*.mail").short("matches") == ["d.copy.card.mail", "d.users.card.mail"]
    assert disk.impact("acme.d.users.card.mail").short("fields") == ["d.copy.card.mail"]


def test_a_check_on_one_field_does_not_rest_on_another(disk):
    disk.release(STAGED, row_conditions("d.users", non_null=["card.n"]))
    disk.sync()
    names = ("d.users.card", "d.users.card.n", "d.users.card.mail")
    assert [len(disk.impact(f"acme.{name}")["qualityChecks"]) for name in names] == [1, 1, 0]


def test_only_a_flow_with_a_nested_end_has_paths_and_a_whole_copy_is_short(disk):
    disk.table("raw.users", id="INT64", contact=CONTACT)
    disk.release(STAGED, declaration("raw.users"))
    disk.sync()
    paths = {name: flow.get("dataformFieldPaths") for name, flow in disk.export().column_flows.items()}
    assert (paths["users.id > users.id"], paths["users.contact > users.contact"]) == (None, "*")
    assert json.loads(paths["users.contact > users.card"])["paths"] == [
        ["contact.email", "card.mail", "IDENTITY"]
    ]


@pytest.mark.parametrize("has_schema", [True, False])
def test_a_field_that_moves_into_or_out_of_a_struct_is_copied_and_its_column_is_not(disk, has_schema):
    if has_schema:
        disk.table("raw.users", id="INT64", contact=CONTACT)
    sql = """with u as (select contact, struct(contact.email as mail) as card from raw.users)
             select contact.email as a, card as b, card.mail as c, lower(card.mail) as d from u"""
    disk.release(table("d.t", sql), declaration("raw.users"))
    disk.sync()
    lines = disk.run("impact", "acme.raw.users.contact.email").splitlines()[1:5]
    assert [line.split()[2] for line in lines] == ["copied", "copied", "copied", "transformed"]
    assert {flow["dataformTransformation"] for flow in disk.export().column_flows.values()} == {
        "TRANSFORMATION"
    }
    assert {step["how"] for step in disk.impact("acme.raw.users")["steps"]} == {"TRANSFORMATION"}


def test_a_table_that_only_takes_a_field_out_of_a_struct_is_transformed_as_its_column_is(disk):
    disk.release(table("d.t", "select contact.email from raw.users"))
    disk.sync()
    assert {step["how"] for step in disk.impact("acme.raw.users")["steps"]} == {"TRANSFORMATION"}


def test_a_step_joins_columns_and_lists_its_fields(disk):
    disk.release(STAGED)
    disk.sync()
    (step,) = disk.impact("acme.d.users.card.mail", "--upstream")["steps"]
    assert (step["from"], step["to"], step["evidence"]) == (
        "acme.raw.users.contact",
        "acme.d.users.card",
        "SQL",
    )
    assert step["fields"] == [{"from": "acme.raw.users.contact.email", "to": "acme.d.users.card.mail"}]


def test_the_tree_has_one_line_for_a_place_and_for_many_fields_that_lead_nowhere(disk):
    fields = ", ".join(
        f"if(contact.email = '', contact.email, contact.home.zip) as {name}" for name in "abcde"
    )
    disk.release(
        table("d.t", f"select struct({fields}) as card from raw.users"),
        operation("d.look", "select card.a from d.t"),
    )
    disk.sync()
    how = "transformed  from contact.{email, home.zip}  definitions/t.sqlx"
    assert disk.run("impact", "acme.raw.users.contact").splitlines()[1:4] == [
        f"├── acme.d.t.card.a  {how}",
        "│   └── operation d.look  read  definitions/look.sqlx",
        f"└── acme.d.t.card.{{b, c, d, e}}  {how}",
    ]


def test_a_flow_without_paths_feeds_every_leaf_from_every_leaf():
    catalog = Drawn()
    catalog.table("a", ["x"], type=CONTACT)
    catalog.table("b", ["x"], type=CONTACT)
    catalog.flow("a.x", "b.x")
    assert find_impact(catalog.graph(), [Node("p.d.a", "x", ("email",))]).reached == {Node("p.d.b", "x")}


def test_copies_that_nest_each_other_come_to_an_end(disk):
    disk.release(
        operation("d.wrap", "insert d.b (x) select struct(x as inner_) from d.a where x.email is null"),
        operation("d.back", "insert d.a (x) select x from d.b"),
    )
    disk.sync()
    assert disk.impact("acme.d.a.x.email").short("columns") == ["d.a.x", "d.b.x"]


@pytest.mark.parametrize("name", ["acme.d.users.card.mial", "card.mail"])
def test_a_misspelt_or_short_name_of_a_field_gets_the_nearest(folder, name):
    path = write_graph(folder / "shop.json", graph(STAGED))
    result = run_cli("impact", name, "--project", path)
    assert result.exit_code == 2
    assert "Did you mean:\n  acme.d.users.card.mail\n" in result.stderr


def test_what_only_chooses_or_orders_is_indirect_and_carries_no_value(disk):
    sql = """select lower(email) as mail, row_number() over (partition by email) as n,
             if(email = '', null, email) as both_ from raw.users"""
    disk.release(
        table("d.t", sql),
        table("d.u", "select n from d.t"),
        table("d.v", "select 1 as x from d.t where mail = ''"),
    )
    disk.sync()
    marked = [
        name for name, flow in disk.export().column_flows.items() if flow.get("dataformIndirect") == "true"
    ]
    assert marked == ["users.email > t.n"]
    found = disk.impact("acme.raw.users.email")
    assert [step["to"] for step in found["steps"] if step["indirect"]] == ["acme.d.t.n"]
    assert found.actions == ["t", "u", "v"]
    found = disk.impact("acme.raw.users.email", "--values-only")
    assert (found.short("columns"), found.actions) == (["d.t.both_", "d.t.mail"], ["t"])
    assert disk.impact("acme.d.t", "--values-only").short("tables") == ["d.u"]


def test_inferred_columns_keep_their_order_and_certain_types_in_properties(disk):
    disk.table("raw.a", z="INT64")
    disk.release(table("d.t", "select z, cast(z as string) as m, f(z) as a from raw.a"))
    disk.sync()
    fields = disk.export().fields("d.t")
    assert [(name, one["properties"].get("dataformInferredType")) for name, one in fields.items()] == [
        ("z", "INT64"),
        ("m", "STRING"),
        ("a", None),
    ]
    assert {(one["type"], one["position"]) for one in fields.values()} == {(None, None)}
    disk.table("d.t", z="INT64", m="STRING", a="BOOL")
    disk.sync()
    assert [one["properties"] for one in disk.export().fields("d.t").values()] == [{}] * 3


def formulas(disk, name="d.t"):
    return {
        name: one["properties"].get("dataformFormula") for name, one in disk.export().fields(name).items()
    }


def test_formulas_are_kept_only_when_asked_for_and_masked_without_a_configuration(disk, folder):
    disk.release(table("d.t", REVENUE))
    disk.sync()
    assert formulas(disk) == {"id": None, "revenue": None}
    disk.sync("--formulas", "full")
    assert formulas(disk)["revenue"] == "sum(gross) + 7\ngross = price * 1.19"
    (step,) = disk.impact("acme.d.t.revenue", "--upstream", "--formulas", "masked")["steps"]
    assert step["formula"] == "sum(gross) + ?\ngross = price * ?"
    shown = run_cli("impact", "acme.d.t.revenue", "--upstream", "--project", "shop-production.json").stdout
    assert shown.splitlines()[:3] == ["acme.d.t.revenue", "= sum(gross) + ?", "  gross = price * ?"]


@pytest.mark.parametrize(
    "later",
    [
        table("d.t", REVENUE),
        table("d.t", REVENUE, disabled=True),
        table("d.t"),
        table("d.t", "select from from"),
        table("d.u"),
    ],
    ids=["same", "disabled", "column gone", "broken", "deleted"],
)
@pytest.mark.parametrize("setting", ["masked", "none"])
def test_lowering_the_setting_leaves_no_literal(disk, later, setting):
    disk.release(table("d.t", REVENUE))
    disk.sync("--formulas", "full")
    disk.release(later)
    disk.sync("--formulas", setting)
    assert "1.19" not in str(disk.export())
    assert setting == "masked" or "dataformFormula" not in str(disk.export())


def test_scripts_of_two_repositories_agree_on_a_table_that_nobody_claims(disk):
    disk.capabilities["formulas"] = "full"
    for number, repository in enumerate("ba"):
        disk.release(
            operation(f"d.{repository}", f"insert d.t (x) select y + {number} from raw.a"),
            repository=repository,
        )
    disk.release(table("d.u", "select x from d.t"), repository="c")
    disk.sync()
    assert formulas(disk) == {"x": "y + 0"}
