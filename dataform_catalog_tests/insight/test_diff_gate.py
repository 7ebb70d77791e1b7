"""New errors, logic, renames and the plan."""

import pytest

from dataform_catalog_tests.graphs import declaration, graph, incremental, operation, table, unique_key, view

A = table("d.a", "select 1 as id, 2 as amount, true as ok")


def names(found, key):
    return [name.removeprefix("acme.") for name in found[key]]


def reader(name, query, *inputs, build=table, **keys):
    return build(name, query, dependencies=inputs or ["d.a"], **keys)


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("select amuont from d.a", "UNKNOWN_COLUMN"),
        ("select amount from d.a where amuont > 0", "UNKNOWN_COLUMN"),
        ("select id,, amount from d.a", "SYNTAX_ERROR"),
    ],
)
def test_an_error_blocks_only_when_it_is_new(diff, run_diff, query, code):
    good, bad, moved = ([A, reader("d.b", sql)] for sql in ("select amount from d.a", query, f"\n\n{query}"))
    assert diff(good, bad)["new"] == [(code, "d.b")]
    assert diff(good, bad, "--ignore", code)["new"] == diff(bad, moved)["new"] == diff(bad, good)["new"] == []
    for output in (run_diff(good, bad), run_diff(good, bad, "--ignore", code), run_diff(bad, moved)):
        assert "No breaks" not in output.stdout


@pytest.mark.parametrize(
    ("query", "code"),
    [
        ("select note from d.a join d.c using (id)", "AMBIGUOUS_COLUMN"),
        ("select * from d.a union all select * from d.c", "COLUMN_COUNT"),
    ],
)
def test_a_column_added_upstream_can_be_an_error_downstream(diff, query, code):
    rest = [table("d.c", "select 1 as id, '' as note"), reader("d.b", query, "d.a", "d.c")]
    old, new = ([table("d.a", f"select 1 as id, '' as x{more}"), *rest] for more in ("", ", '' as note"))
    assert diff(old, new)["new"] == [(code, "d.b")]


def test_a_syntax_error_is_known_again_when_it_moves_but_not_taken_for_another(diff):
    old, moved, other = (
        [A, reader("d.b", query)]
        for query in ("select id,, ok from d.a", "\nSELECT id, , ok from d.a", "select id from d.a,, d.a")
    )
    assert diff(old, moved)["new"] == []
    assert diff(old, other)["new"] == [("SYNTAX_ERROR", "d.b")]


def test_a_name_that_no_longer_resolves_is_an_error_and_no_change_of_logic(diff):
    total = reader("d.b", "select sum(amount) as total from d.a")
    found = diff([A, total], [table("d.a", "select 1 as id, true as ok"), total])
    assert (found["new"], found["logic"]) == ([("UNKNOWN_COLUMN", "d.b")], [])
    assert "d.b" in names(found, "rerun")


def test_a_table_that_is_partitioned_otherwise_must_be_dropped_first(diff, run_diff):
    old, respelt, new = (
        [table("d.a", "select current_timestamp() as ts", bigquery={"partitionBy": by})]
        for by in ("DATE(ts)", "date( `ts` )", "timestamp_trunc(ts, hour)")
    )
    assert diff(old, respelt)["rerun"] == []
    assert diff(old, new)["repartitioned"] == diff(old, new)["rerun"] == ["acme.d.a"]
    assert all("Drop it first" in run_diff(old, new, *form).stdout for form in ([], ["--markdown"]))


def test_an_edit_that_changes_no_table_is_counted(run_diff):
    old, new = ([A, operation("d.grant", f"grant r on table d.a to '{who}'")] for who in "xy")
    assert run_diff(old, new).stdout.endswith("was found, in 1 edited action.\n")


def test_a_new_name_of_an_unknown_source_is_said_to_be_unchecked(diff, run_diff):
    old, same, new = (
        [A, reader("d.b", f"select {name} as n, (select max(a.id) from d.a) as top from raw.orders")]
        for name in ("amount", "AMOUNT + 1", "amuont")
    )
    assert diff(old, same)["unchecked"] == []
    assert diff(old, new)["unchecked"] == ["acme.raw.orders.amuont"]
    for form in ([], ["--markdown"]):
        assert "1 source column could not be checked." in run_diff(old, new, *form).stdout
        assert "could not be checked" not in run_diff(old, same, *form).stdout


def test_the_verdict_counts_full_refreshes(run_diff):
    old, new = ([incremental("d.a", query)] for query in ("select 1 as id", "select 1 as id, 2 as n"))
    assert "1 added, 1 to rerun, 1 to refresh fully." in run_diff(old, new).stdout


def test_a_new_warning_blocks_with_fail_on(diff):
    old, new = [A], [A, table("d.b", "select id from d.a")]
    assert [finding["code"] for finding in diff(old, new)["findings"]] == ["MISSING_REF"]
    assert diff(old, new, "--fail-on", "MISSING_REF")["new"] == [("MISSING_REF", "d.b")]
    assert diff(new, new, "--fail-on", "MISSING_REF")["new"] == []


@pytest.mark.parametrize(
    ("setting", "after", "fails", "refresh"),
    [
        (None, "id, amount, ok", False, True),
        ("EXTEND", "id, amount, ok", False, True),
        ("SYNCHRONIZE", "id, amount, ok", False, True),
        ("FAIL", "id, amount, ok", True, True),
        (None, "id", True, True),
        ("EXTEND", "id", True, True),
        ("FAIL", "id", True, True),
        ("SYNCHRONIZE", "id", False, False),
        ("FAIL", "amount, id", False, False),
    ],
)
def test_what_each_on_schema_change_does(diff, setting, after, fails, refresh):
    old, new = (
        [A, reader("d.i", f"select {columns} from d.a", build=incremental, onSchemaChange=setting)]
        for columns in ("id, amount", after)
    )
    found = diff(old, new)
    assert found["new"] == [("INCREMENTAL_MISMATCH", "d.i")] * fails
    assert names(found, "fullRefresh") == ["d.i"] * refresh


def test_an_incremental_table_cannot_leave_a_column_out_of_a_star(diff):
    old, new = (incremental("d.i", f"select {star} from raw.x") for star in ("*, 1 as n", "* except (n)"))
    assert diff([old], [new])["new"] == [("INCREMENTAL_MISMATCH", "d.i")]


def test_an_incremental_table_cannot_gain_a_nested_field_or_read_its_new_column(diff):
    old = incremental("d.i", "select struct(1 as a) as s", onSchemaChange="SYNCHRONIZE")
    wider = incremental("d.i", "select struct(1 as a, 2 as b) as s", onSchemaChange="SYNCHRONIZE")
    query = "select struct(1 as a) as s, 1 as ts"
    early = incremental("d.i", query, f"{query} from d.i where ts > 0", onSchemaChange="EXTEND")
    assert diff([old], [wider])["new"] == diff([old], [early])["new"] == [("INCREMENTAL_MISMATCH", "d.i")]


def test_an_incremental_table_may_migrate_itself_or_be_migrated_already(diff, world):
    old, new = (incremental("d.i", f"select 1 as id{more}") for more in (", 2 as x", ""))
    altering = incremental("d.i", preOps=["alter table d.i drop column if exists x"])
    assert diff([old], [altering])["new"] == []
    world.tables("d.i", id="INT64")
    assert diff([old], [new], "--config", world.write_config())["new"] == []


def test_a_renamed_field_breaks_only_those_who_name_it(diff):
    rest = [
        reader("d.b", "select who from d.a"),
        reader("d.c", "select who.email from d.b", "d.b"),
        reader("d.d", "select who.city from d.a"),
    ]
    old, new = (
        [table("d.a", f"select struct('' as {f}, '' as city) as who"), *rest] for f in ("email", "mail")
    )
    found = diff(old, new)
    assert names(found, "added") == ["d.a.who.mail", "d.b.who.mail"]
    assert names(found, "removed") == ["d.a.who.email", "d.b.who.email"]
    assert found["breaks"] == {"d.b.who.email": ["c"]}
    assert "d.d" not in names(found, "rerun")


def test_a_cluster_column_is_needed_beside_a_default_with_a_cast(diff):
    old, new = (
        [operation("d.make", f"create table d.t (n int64 default cast(0 as int64){more}) cluster by day")]
        for more in (", day date", "")
    )
    assert diff(old, new)["breaks"] == {"d.t.day": ["make"]}


@pytest.mark.parametrize("shards", [("eu", "us"), ("2024", "2025")])
def test_a_wildcard_breaks_when_all_of_its_tables_lose_the_column(diff, shards):
    def project(*columns):
        built = [
            table(f"d.t_{name}", f"select 1 as id{more}") for name, more in zip(shards, columns, strict=True)
        ]
        return [*built, table("d.all", "select email from `d.t_*`")]

    email = ", '' as email"
    assert diff(project(email, email), project("", ""))["breaks"] == {
        f"d.t_{n}.email": ["all"] for n in shards
    }
    assert diff(project(email, email), project("", email))["breaks"] == {}


def test_changed_logic_is_shown_and_masked_for_a_pull_request(diff, run_diff):
    old, new = (
        [A, reader("d.b", f"select id, amount / {scale} as k from d.a where {rows}")]
        for scale, rows in (("1e3", "ok"), ("1e6", "not ok"))
    )
    found = diff(old, new)
    assert names(found, "logic") == ["d.b", "d.b.k"]
    assert found["logicChanges"][1] == {
        "name": "acme.d.b.k",
        "before": "amount / 1e3",
        "after": "amount / 1e6",
    }
    assert "  - amount / 1e3\n  + amount / 1e6\n" in run_diff(old, new).stdout
    for form in ("--markdown", "--github"):
        assert "amount / ?" in (masked := run_diff(old, new, form).stdout)
        assert "1e6" not in masked
        assert "1e6" in run_diff(old, new, form, "--formulas", "full").stdout


def test_the_case_of_a_json_key_is_logic_and_that_of_a_field_is_not(diff):
    source = table("d.a", "select cast(null as struct<body json>) as event")
    old, field, key = (
        [source, reader("d.b", f"select event.{path} as x from d.a")]
        for path in ("body.id", "BODY.id", "body.ID")
    )
    assert (diff(old, field)["logic"], diff(old, key)["logic"]) == ([], ["acme.d.b.x"])


def test_layout_comments_case_and_aliases_are_no_change(diff):
    old = "with c as (select id, amount * 2 as twice from d.a x where x.ok) select id, twice + 1 as n from c"
    new = "WITH k AS (\n SELECT id, amount*2 d -- why\n FROM `acme.d.a` WHERE ok) SELECT k.id, (d+1) n FROM k"
    found = diff([A, reader("d.b", old)], [A, reader("d.b", new)])
    assert found["logic"] == found["rerun"] == found["commands"] == []


@pytest.mark.parametrize(
    ("after", "rerun"),
    [
        ("id, amount + 1 as amount, ok, struct(id, ok) s from raw.x", "a carries filters next"),
        ("id, amount, not ok as ok, struct(id, ok) s from raw.x", "a"),
        ("id, amount, ok, struct(id, not ok as ok) s from raw.x", "a nested"),
        ("id, amount, ok, struct(id, ok) s, 1 as more from raw.x", "a"),
        ("id, amount, ok, struct(id, ok) s from raw.x where ok", "a apart carries filters nested next"),
    ],
)
def test_only_what_can_differ_is_rerun(diff, after, rerun):
    rest = [
        reader("d.carries", "select id, amount from d.a"),
        reader("d.filters", "select id, amount from d.a where amount > 0"),
        reader("d.next", "select id from d.filters", "d.filters"),
        reader("d.apart", "with c as (select s.id, ok from d.a) select c.id from c, d.carries", "d.carries"),
        reader("d.nested", "select s.ok from d.a"),
    ]
    old, new = (
        [table("d.a", f"select {q}"), *rest] for q in ("id, amount, ok, struct(id, ok) s from raw.x", after)
    )
    assert names(diff(old, new), "rerun") == [f"d.{name}" for name in rerun.split()]


@pytest.mark.parametrize(
    "version",
    [
        lambda n: [table("d.a", "select cap as id", preOps=[f"declare cap int64 default {n}"])],
        lambda n: [operation("d.f", f"create function d.f() as ({n})"), table("d.a", "select d.f() as id")],
        lambda n: [table("d.a", postOps=[f"delete d.a where id = {n}"])],
        lambda n: [table("d.a", postOps=[f"call elsewhere.clean({n})"])],
        lambda n: [table("d.a", f"select * from raw.x where id > {n}")],
        lambda n: [incremental("d.a", "select id from raw.x", f"select id from raw.x where id > {n}")],
        lambda n: [incremental("d.a", "select 1 as k1, 2 as k2", uniqueKey=[f"k{n}"])],
        lambda n: [operation("d.fill", f"insert d.a (id) values ({n})")],
        lambda n: [table("d.a", disabled=n == 1)],
        lambda n: [operation("d.fill", f"if rand() < {n} then insert d.a select 1 as id; end if")],
        lambda n: [operation("d.load", f"load data into d.a from files (uris = ['gs://b/{n}'])")],
        lambda n: [
            operation(
                "d.m", f"create model d.m options (model_type = 'kmeans') as select x + {n} from raw.x"
            ),
            table("d.a", "select * from ml.predict(model d.m, table raw.y)"),
        ],
    ],
)
def test_a_change_anywhere_in_the_code_is_rerun(diff, version):
    assert names(diff(version(1), version(2)), "rerun") == ["d.a"]
    assert diff(version(1), version(1))["rerun"] == []


def test_a_column_that_a_script_copies_within_its_table_is_followed(diff):
    rest = [
        reader("d.copy", "update d.a set k = id where true", build=operation),
        reader("d.b", "select k from d.a"),
    ]
    old, new = ([table("d.a", f"select {n} as id, 0 as k"), *rest] for n in (1, 2))
    assert names(diff(old, new), "rerun") == ["d.a", "d.b"]


def test_a_changed_routine_runs_before_its_callers_and_a_shared_log_reruns_nobody_else(diff):
    def project(n):
        log = {"postOps": [f"insert d.log select {n}"]}
        other = table("d.other", postOps=["insert d.log select 0"])
        return [
            reader("d.a", "select d.f() as id", "d.f", **log),
            operation("d.f", f"create function d.f() as ({n})"),
            other,
        ]

    assert diff(project(1), project(2))["commands"] == ["dataform run --actions acme.d.f acme.d.a"]


def test_the_plan_runs_in_order_and_names_protected_tables(diff, run_diff):
    rest = [
        reader("d.z", "select id from d.a", build=incremental, protected=True),
        reader("d.b", "select id from d.z", "d.z", build=view),
    ]
    old, new = ([table("d.a", f"select {n} as id"), *rest] for n in (1, 2))
    found = diff(old, new)
    assert (found["fullRefresh"], found["protected"]) == (["acme.d.z"], ["acme.d.z"])
    assert found["commands"] == ["dataform run --full-refresh --actions acme.d.a acme.d.z acme.d.b"]
    assert "acme.d.z is protected" in run_diff(old, new).stdout


def test_a_renamed_dataset_is_one_change(diff, run_diff):
    def project(dataset):
        chain = [
            table(
                f"{dataset}.t{n}",
                f"select id from `acme.{dataset}.t{n - 1}`",
                dependencies=[f"{dataset}.t{n - 1}"],
            )
            for n in range(1, 30)
        ]
        last = reader("out.last", f"select id from `acme.{dataset}.t29`", f"{dataset}.t29", build=incremental)
        return [table(f"{dataset}.t0"), *chain, last, unique_key(f"{dataset}.t0", "id")]

    found = diff(project("d"), project("e"))
    assert found["renamed"] == [{"from": "acme.d", "to": "acme.e"}]
    assert found["changed"] == found["logic"] == found["fullRefresh"] == found["breaking"] == []
    assert len(found["added"]) == len(found["removed"]) == len(found["rerun"]) == 30
    printed = run_diff(project("d"), project("e")).stdout
    assert printed.startswith("> acme.d is renamed to acme.e, for 30 tables\n\n")


def test_a_renamed_table_breaks_those_who_keep_its_old_name(diff):
    kept = table("d.b", "select amount from d.a")
    found = diff([A, kept], [table("d.sales", A[1]["query"]), kept])
    assert (found["renamed"], found["breaks"]) == (
        [{"from": "acme.d.a", "to": "acme.d.sales"}],
        {"d.a": ["b"]},
    )


def test_a_renamed_source_holds_other_data(diff):
    old, new = (
        [declaration(f"{d}.x"), table("d.a", f"select id from `acme.{d}.x`")] for d in ("raw", "raw2")
    )
    found = diff(old, new)
    assert (len(found["renamed"]), names(found, "rerun")) == (1, ["d.a"])


def test_a_comment_leads_with_what_blocks_then_the_plan(run_diff):
    old, new = ([A, reader("d.b", f"select {name} as n from d.a")] for name in ("amount", "amuont"))
    comment = run_diff(old, new, "--markdown").stdout
    assert (
        comment.index("What blocks the merge")
        < comment.index("UNKNOWN_COLUMN")
        < comment.index("dataform run")
    )
    assert run_diff(old, new, "--github").stdout.startswith(
        "::error file=definitions/b.sqlx,title=UNKNOWN_COLUMN::"
    )


def test_a_new_compilation_error_blocks(diff):
    broken = graph(A, errors=["definitions/draft.sqlx"])
    assert diff([A], broken)["new"] == [("COMPILATION_ERRORS", "")]
    assert diff(broken, broken)["new"] == []
