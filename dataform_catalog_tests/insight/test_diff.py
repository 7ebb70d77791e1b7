import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dataform_catalog_tests.graphs import (
    assertion,
    declaration,
    graph,
    incremental,
    operation,
    row_conditions,
    table,
    unique_key,
)
from dataform_catalog_tests.world import run_cli

USERS = declaration("raw.users")
WITH_EMAIL = table("d.a", "select id, email from raw.users")
WITHOUT_EMAIL = table("d.a", "select id from raw.users")


def changes(found):
    return found["added"], found["removed"], found["changed"]


def missing_ref(action, name):
    """The two errors that Dataform gives for one `ref()`."""
    reference = json.dumps({"name": name, "includeDependentAssertions": False}, separators=(",", ":"))
    return [
        {"fileName": "index.js", "message": f'Could not resolve "{name}"'},
        {
            "fileName": f"definitions/{action}.sqlx",
            "message": f'Missing dependency detected: Action "acme.d.{action}" depends on "{reference}" '
            "which does not exist",
        },
    ]


def test_it_lists_what_was_added_removed_and_changed_and_writes_nothing(diff, folder):
    found = diff(
        [USERS, table("d.a", "select id, email, age, 1 as k from raw.users"), table("d.gone")],
        [
            USERS,
            table("d.a", "select id as ID, lower(email) as email, 2 as n, id as k from raw.users"),
            table("d.new"),
        ],
    )
    assert changes(found) == (
        ["acme.d.a.n", "acme.d.new"],
        ["acme.d.a.age", "acme.d.gone"],
        ["acme.d.a.email", "acme.d.a.k"],
    )
    assert found["breaking"] == []
    assert sorted(path.name for path in folder.iterdir()) == ["old.json", "shop.json"]


@pytest.mark.parametrize(
    "reader",
    [
        table("d.b", "select email from d.a"),
        table("d.b", "select id from d.a where EMAIL is null"),
        table("d.b", "with c as (select * from d.a) select c.email from c"),
        table("d.b", "select * except (email) from d.a"),
        table("d.b", "select * from d.a where email is null"),
        table("d.b", "select * from d.a union all select 1, 'x'"),
        table("d.b", "select 1 as n from d.a join raw.users using (email)"),
        table("d.b", "select email from d.a, raw.unknown"),
        incremental("d.b", "select id from d.a", "select id from d.a where email > ''"),
        operation("d.b", "delete from d.log where who in (select x.email from d.a x)"),
        operation("d.b", "update d.a t set email = u.mail from raw.users u where t.id = u.id"),
        operation("d.b", "insert d.a (id, email) values (1, 'x')"),
        operation("d.b", "insert d.a values (1, 'x')"),
        operation("d.b", "update d.a set email = null where true"),
        operation("d.b", "update d.a set id = 1 where true", "update d.a set email = null where true"),
        operation("d.b", "merge d.a using raw.users u on false when matched then update set email = ''"),
        operation("d.b", "alter table d.a alter column email set options (description = 'x')"),
        operation("d.b", "alter table d.a drop column email"),
        operation("d.b", "alter table d.a add primary key (id, email) not enforced"),
        operation("d.b", "alter table d.c add constraint k foreign key (m) references d.a(email)"),
        table("d.b", "select 1 as n", postOps=["update d.a set email = null where true"]),
        assertion("d.b", "select * from d.a where email is null"),
        operation(
            "d.b",
            "create procedure d.p(in n int64) begin select email from d.a; end",
        ),
        operation("d.b", "create table function d.f(n int64) as select email from d.a where id = n"),
        operation("d.b", "create function d.f() returns string as ((select max(email) from d.a))"),
    ],
)
def test_a_removed_column_that_is_still_read_breaks(diff, reader):
    found = diff([USERS, WITH_EMAIL, reader], [USERS, WITHOUT_EMAIL, reader])
    assert found["breaking"][0]["actions"] == ["dataform:acme/local/shop:acme.d.b"]
    assert found["breaks"] == {"d.a.email": ["b"]}


@pytest.mark.parametrize(
    "reader",
    [
        table("d.b", "select * from d.a"),
        table("d.b", "select u.email from d.a join raw.users u using (id)"),
        operation("d.b", "alter table d.a drop column if exists email, add primary key (id) not enforced"),
        operation("d.b", "insert d.a select * from d.a"),
        table("d.b", "select email from d.a", disabled=True),
        assertion("d.b", "select * from d.a where id is null"),
        operation("d.b", "create table function d.f() as (select * from d.a)"),
        operation("d.b", "create table function d.f(email string) as select id, email from d.a"),
        operation("d.b", "create function d.f() returns string language js as 'select email from d.a'"),
        assertion("d.b", "select * from d.a where email is null", disabled=True),
    ],
)
def test_what_does_not_need_the_column_does_not_break(diff, reader):
    assert diff([USERS, WITH_EMAIL, reader], [USERS, WITHOUT_EMAIL, reader])["breaks"] == {}


def test_a_rename_that_its_readers_follow_does_not_break(diff):
    found = diff(
        [WITH_EMAIL, table("d.b", "select email from d.a")],
        [
            table("d.a", "select id, email as mail from raw.users"),
            table("d.b", "select mail as email from d.a"),
        ],
    )
    assert changes(found) == (["acme.d.a.mail"], ["acme.d.a.email"], ["acme.d.b.email"])
    assert found["breaks"] == {}


@pytest.mark.parametrize(
    ("edited", "breaks"),
    [
        ("select email, 1 as n from d.a join raw.x using (id)", True),
        ("select *, 1 as n from d.a join raw.x using (id) where email > ''", True),
        ("select x.email from d.a join raw.x x using (id)", False),
        ("select email from d.a join raw.x using (id) join raw.just_joined using (id)", False),
        ("select email from d.a join raw.just_joined using (id)", False),
        ("select email from raw.x", False),
    ],
)
def test_an_edited_reader_breaks_unless_its_bare_name_has_a_new_home(diff, edited, breaks):
    reader = table("d.b", "select email from d.a join raw.x using (id)")
    found = diff([WITH_EMAIL, reader], [WITHOUT_EMAIL, table("d.b", edited)])
    assert found["breaks"] == ({"d.a.email": ["b"]} if breaks else {})


def test_a_column_that_moves_to_a_joined_table_does_not_break(diff):
    reader = table("d.b", "select email from d.a join d.c using (id)")
    old = [WITH_EMAIL, table("d.c"), reader]
    assert diff(old, [WITHOUT_EMAIL, table("d.c", "select 1 as id, '' as email"), reader])["breaks"] == {}


@pytest.mark.parametrize("source", ["raw.users", "d.built"])
def test_an_incremental_table_needs_its_own_watermark(diff, source):
    old, new = (
        [
            table("d.built", "select 1 as id, 2 as ts"),
            incremental("d.a", query, f"{query} where ts > (select max(ts) from d.a)"),
        ]
        for query in (f"select id, ts from {source}", f"select id from {source}")
    )
    assert diff(old, new)["breaks"] == {"d.a.ts": ["a"]}


@pytest.mark.parametrize(
    ("head", "breaks"),
    [
        ("partition by date_trunc(day, month) cluster by ts", True),
        ("cluster by ts, `day` options (description = 'x')", True),
        ("partition by timestamp_trunc(ts, day) options (description = 'cluster by day')", False),
    ],
)
def test_a_scripts_partition_and_cluster_need_their_columns(diff, head, breaks):
    old, new = (
        [operation("d.make", f"create or replace table `acme.d.a`\n{head} as select {names} from raw.users")]
        for names in ("ts, day", "ts")
    )
    assert diff(old, new)["breaks"] == ({"d.a.day": ["make"]} if breaks else {})


def test_a_primary_key_in_the_tables_own_post_operations_breaks(diff):
    keyed = {"postOps": ["alter table d.a add primary key (email) not enforced"]}
    found = diff([table("d.a", "select 1 as id, 2 as email", **keyed)], [table("d.a", **keyed)])
    assert found["breaks"] == {"d.a.email": ["a"]}


def test_built_in_assertions_break(diff):
    checks = [unique_key("d.a", "email"), row_conditions("d.a", non_null=["email"])]
    assert diff([WITH_EMAIL, *checks], [WITHOUT_EMAIL, *checks])["breaks"] == {
        "d.a.email": ["d_a_assertions_rowConditions", "d_a_assertions_uniqueKey_0"]
    }


@pytest.mark.parametrize(
    ("setting", "breaks"),
    [
        ({"uniqueKey": ["ts", "Day"]}, True),
        ({"bigquery": {"clusterBy": ["`day`"]}}, True),
        ({"bigquery": {"partitionBy": "DATE_TRUNC(day, MONTH)"}}, True),
        ({"bigquery": {"partitionBy": "TIMESTAMP_TRUNC(ts, DAY)"}}, False),
    ],
)
def test_keys_partitions_and_clusters_need_their_columns(diff, setting, breaks):
    old, new = (
        [incremental("d.a", f"select {names} from raw.users", **setting)] for names in ("ts, day", "ts")
    )
    assert diff(old, new)["breaks"] == ({"d.a.day": ["a"]} if breaks else {})


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select id, email from raw.users", "select id from raw.users"),
        ("select *, lower(mail) as email from raw.users", "select *, lower(mail) as address from raw.users"),
        ("select * from raw.users", "select * except (email) from raw.users"),
        ("select * from raw.users", "select id from raw.users"),
    ],
)
def test_a_column_is_lost_through_stars_and_breaks_who_names_it(diff, before, after):
    rest = [
        table("d.b", "select * from d.a", dependencies=["d.a"]),
        table("d.c", "select email from d.b", dependencies=["d.b"]),
    ]
    found = diff([table("d.a", before), *rest], [table("d.a", after), *rest])
    assert found["removed"] == ["acme.d.a.email", "acme.d.b.email"]
    assert found["breaks"] == {"d.b.email": ["c"]}


@pytest.mark.parametrize(
    "after",
    [
        table("d.a", "select * from raw.users"),
        table("d.a", "select id, from from"),
        table("d.a", "select id, email from raw.users", disabled=True),
    ],
)
def test_columns_that_became_unknown_are_not_removed(diff, after):
    reader = table("d.b", "select email from d.a")
    found = diff([WITH_EMAIL, reader], [after, reader])
    assert (found["removed"], found["breaks"]) == ([], {})
    assert ("new", "NOT_COMPARED") in found["codes"]


def test_a_source_column_that_is_no_longer_read_is_not_removed(diff):
    star = table("d.a", "select * from raw.users")
    found = diff(
        [USERS, star, table("d.b", "select id from d.a where age > 1")],
        [USERS, star, table("d.b", "select id from d.a where size > 1")],
    )
    assert changes(found) == ([], [], [])


def test_a_removed_table_breaks_its_refs_and_hard_coded_readers(diff):
    kept = [table("d.c", "select id from d.a"), table("d.idle")]
    found = diff(
        [WITH_EMAIL, table("d.b", "select id from d.a", dependencies=["d.a"]), *kept],
        graph(table("d.b", "select id from "), *kept, errors=missing_ref("b", "a")),
    )
    assert (found["removed"], found["breaks"]) == (["acme.d.a"], {"d.a": ["b", "c"]})


def test_a_removed_declaration_breaks_only_refs(diff):
    reader = table("d.a", "select id from raw.users", dependencies=["raw.users"])
    assert diff([USERS, reader], [WITHOUT_EMAIL])["breaks"] == {}
    with_hole = graph(table("d.a", "select id from "), errors=missing_ref("a", "users"))
    assert diff([USERS, reader], with_hole)["breaks"] == {"raw.users": ["a"]}


@pytest.mark.parametrize(
    "gone", [operation("d.f", "create function d.f() as (1)", has_output=True), assertion("d.f")]
)
def test_a_removed_action_with_no_table_breaks_its_refs(diff, gone):
    old = [gone, table("d.b", dependencies=["d.f"])]
    assert diff(old, graph(table("d.b"), errors=missing_ref("b", "f")))["breaks"] == {"d.f": ["b"]}
    assert diff(old, [table("d.b")])["breaks"] == {}


def test_a_removed_table_breaks_a_routine_that_reads_it(diff):
    routine = operation("d.b", "create table function d.f() as (select * from d.a)")
    assert diff([WITH_EMAIL, routine], [routine])["breaks"] == {"d.a": ["b"]}


def test_a_table_that_is_now_declared_is_not_removed(diff):
    reader = table("d.b", "select email from d.a")
    found = diff([WITH_EMAIL, reader], [declaration("d.a"), reader])
    assert (found["removed"], found["breaks"]) == ([], {})


def test_a_file_that_does_not_compile_removes_nothing_and_is_named(diff, run_diff):
    versions = [WITH_EMAIL], graph(table("d.other"), errors=["definitions/a.sqlx"])
    assert diff(*versions)["removed"] == []
    output = run_diff(*versions).stdout
    assert "definitions/a.sqlx" in output
    assert output.endswith("The new version has compilation errors.\n")


@pytest.mark.parametrize(
    ("kept", "broken"),
    [
        ([unique_key("d.a", "id")], "definitions/a.sqlx"),
        ([], "includes/tools.js"),
        ([], "definitions/moved/a.sqlx"),
    ],
)
def test_what_an_error_can_hide_is_not_removed(diff, kept, broken):
    reader = table("d.b", "select email from d.a")
    found = diff([WITH_EMAIL, reader, *kept], graph(reader, *kept, errors=[broken]))
    assert (found["removed"], found["breaks"]) == ([], {})
    assert ("new", "NOT_COMPARED") in found["codes"]


def test_an_error_that_was_already_there_hides_no_removal(diff):
    reader, errors = table("d.b", "select email from d.a"), ["definitions/draft.sqlx"]
    found = diff(graph(WITH_EMAIL, reader, errors=errors), graph(reader, errors=errors))
    assert found["breaks"] == {"d.a": ["b"]}


def test_the_file_at_fault_is_listed_before_those_that_refer_to_it(diff):
    errors = [*missing_ref("b", "z"), "definitions/z.sqlx"]
    found = diff([table("d.z"), table("d.b")], graph(table("d.b"), errors=errors))
    assert found["warnings"][0]["subject"] == "definitions/z.sqlx"


def test_a_script_creates_a_table_even_from_unknown_columns(diff):
    reader = table("d.b", "select email from d.a")
    script = operation("d.make", "create or replace table d.a as select * from raw.users")
    assert diff([WITH_EMAIL, reader], [script, reader])["breaks"] == {}
    assert diff([script, reader], [reader])["breaks"] == {"d.a": ["b"]}


def test_tables_that_scripts_create_are_compared(diff):
    reader = table("d.b", "select email from d.made")
    old, new = (
        [operation("d.make", f"create or replace table d.made as select {names} from raw.users"), reader]
        for names in ("id, email", "id")
    )
    assert diff(old, new)["breaks"] == {"d.made.email": ["b"]}
    assert diff(old, [reader])["breaks"] == {"d.made": ["b"]}


def test_bigquery_gives_the_sources_but_never_a_built_table(diff, world):
    world.tables("raw.users", "d.a", "d.made", id="INT64", email="STRING", age="INT64")
    old, new = (
        [
            table("d.a", f"select * {rest} from raw.users"),
            operation("d.make", f"create table d.made as select * {rest} from raw.users"),
        ]
        for rest in ("", "except (age)")
    )
    assert diff(old, new, "--config", world.write_config())["removed"] == ["acme.d.a.age", "acme.d.made.age"]
    assert world.blindata.calls == world.dataform.calls == []


def test_the_catalog_gives_source_columns_and_other_repositories_readers(diff, either):
    either.configure(capabilities={"inferColumns": True})
    either.tables("raw.users", id="INT64", email="STRING")
    old = [USERS, table("d.a", "select * from raw.users"), table("d.own", "select email from d.a")]
    either.release(*old, repository="warehouse")
    either.release(
        declaration("d.a"),
        table("crm.filtered", "select id from d.a where email is null"),
        table("crm.fine", "select id from d.a"),
        assertion("crm.checked", "select 1 from d.a where email = ''"),
        repository="crm",
    )
    either.sync()
    either.configure(capabilities={"bigQueryMetadata": False})
    either.blindata.calls.clear()
    new = [USERS, table("d.a", "select * except (email) from raw.users")]
    found = diff(old, new, "--with-catalog", "--config", either.write_config())
    assert found["breaks"] == {"d.a.email": ["checked", "filtered"]}
    assert found["breaking"][0]["actions"][0] == "dataform:acme/eu/crm:acme.crm.checked"
    assert either.blindata.writes == []
    assert diff(old, new, "--config", either.write_config())["breaks"] == {}


def test_code_of_another_repository_that_was_not_read_is_no_all_clear(disk, run_diff):
    disk.release(WITH_EMAIL, repository="warehouse")
    disk.release(operation("crm.clean", "call elsewhere.clean()"), repository="crm")
    disk.sync()
    flags = "--with-catalog", "--config", disk.folder / "catalog.yaml"
    assert "No breaks found" in run_diff([WITHOUT_EMAIL], [WITH_EMAIL], *flags).stdout
    printed = run_diff([WITH_EMAIL], [WITHOUT_EMAIL], *flags).stdout
    assert "ROUTINE_NOT_ANALYZED in the catalog" in printed
    assert "Nothing blocks in what could be read" in printed


def test_markdown_keeps_names_as_text_and_fits_a_comment(run_diff):
    odd = table("d.b", "select email from d.a", file="a`b\n\n<img src=x> @all.sqlx")
    many = [table(f"d.{'long' * 20}{index}") for index in range(800)]
    result = run_diff([WITH_EMAIL, odd], [WITHOUT_EMAIL, odd, *many], "--markdown")
    assert result.exit_code == 1
    assert "  - `acme.d.b` reads it (`` a`b <img src=x> @all.sqlx ``)" in result.stdout.splitlines()
    assert "more; `--json` lists all" in result.stdout
    assert len(result.stdout) < 65_536


def test_wrong_usage_exits_with_2(run_diff, folder):
    assert run_diff([], [], "--json", "--markdown").exit_code == 2
    assert "already compiled" in run_diff([], [], "--schema-suffix", "dev").stderr
    assert run_diff([], [], "--with-catalog").exit_code == 2
    result = run_cli("diff", folder / "old.json", folder / "absent")
    assert (result.exit_code, "absent" in result.stderr) == (2, True)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.integers(0, 9), st.sampled_from(["*", "id", "id, x"])), max_size=6), st.booleans()
)
def test_a_drop_breaks_exactly_those_who_name_the_column(diff, picks, is_open):
    has_x, lost, readers, breaks = {0}, {0}, [], {}
    for index, (pick, selected) in enumerate(picks, start=1):
        parent = pick % index
        selected = selected if parent in has_x else "id"
        readers.append(table(f"d.t{index}", f"select {selected} from d.t{parent}"))
        has_x |= {index} if selected != "id" else set()
        lost |= {index} if selected == "*" and parent in lost else set()
        if selected == "id, x" and parent in lost:
            breaks.setdefault(f"d.t{parent}.x", []).append(f"t{index}")
    kept = "*" if is_open else "id"
    old, new = (
        [table("d.t0", f"select {names} from raw.users"), *readers] for names in (f"{kept}, 1 as x", kept)
    )
    found = diff(old, new)
    assert found["removed"] == [f"acme.d.t{index}.x" for index in sorted(lost)]
    assert found["breaks"] == breaks
    assert changes(diff(old, old)) == ([], [], [])
