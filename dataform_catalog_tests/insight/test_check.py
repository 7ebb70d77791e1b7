import json
from pathlib import Path

import pytest

from dataform_catalog_tests.graphs import (
    assertion,
    declaration,
    graph,
    incremental,
    operation,
    row_conditions,
    table,
    target,
    unique_key,
    view,
)
from dataform_catalog_tests.insight.edited_cases import codes_by_case
from dataform_catalog_tests.insight.test_diff import missing_ref
from dataform_catalog_tests.lineage.tracing import CASES

A = table("d.a", "select 1 as id, 2 as amount, struct('x' as email, 'y' as city) as who")
FILTERED = {"updatePartitionFilter": "ts > cap"}
TAGGED = {"bigqueryPolicyTags": ["projects/p/locations/eu/taxonomies/1/policyTags/2"]}


def after_a(name, query, build=table, **keys):
    return build(name, query, dependencies=["d.a"], **keys)


def test_edited_queries_get_the_analyzers_verdict():
    for cases in json.loads(Path(__file__).with_name("check_cases.json").read_bytes()):
        for case, codes in zip(cases["cases"], codes_by_case(cases["tables"], cases["cases"]), strict=True):
            assert not codes if case["expected"] == "valid" else case["expected"] in codes, case["sql"]


@pytest.mark.parametrize("with_schemas", [True, False])
def test_no_lineage_case_has_an_error(with_schemas):
    for tables in {id(case["tables"]): case["tables"] for case in CASES}.values():
        queries = [case for case in CASES if case["tables"] is tables]
        found = zip(queries, codes_by_case(tables if with_schemas else {}, queries), strict=True)
        assert {case["id"]: codes for case, codes in found if codes} == {}


@pytest.mark.parametrize(
    ("action", "code"),
    [
        (after_a("d.b", "select amuont from d.a"), "UNKNOWN_COLUMN"),
        (after_a("d.b", "select id from d.a where amuont > 1 or amuont < 0"), "UNKNOWN_COLUMN"),
        (after_a("d.b", "select who.emial from d.a", view), "UNKNOWN_COLUMN"),
        (after_a("d.b", "select amuont from d.a", assertion), "UNKNOWN_COLUMN"),
        (after_a("d.b", "delete d.a where amuont > 1", operation), "UNKNOWN_COLUMN"),
        (
            after_a("d.b", "create procedure d.p() begin select amuont from d.a; end", operation),
            "UNKNOWN_COLUMN",
        ),
        (after_a("d.b", "select elsewhere.f(id) as f, amuont from d.a"), "UNKNOWN_COLUMN"),
        (
            incremental(
                "d.b", "select 1 id, 2 k", "select 1 id", uniqueKey=["k"], onSchemaChange="SYNCHRONIZE"
            ),
            "INCREMENTAL_MISMATCH",
        ),
        (after_a("d.b", "insert d.a values (1, 2)", operation), "COLUMN_COUNT"),
        (after_a("d.b", "select id,, amount from d.a"), "SYNTAX_ERROR"),
        (after_a("d.b", "select amount from d.a join d.a x using (amuont)"), "UNKNOWN_COLUMN"),
        (after_a("d.b", "select * replace (id + 1) from d.a"), "SYNTAX_ERROR"),
        (after_a("d.b", "select any_value(struct(1 as x, 2 as x)).x from d.a"), "AMBIGUOUS_COLUMN"),
        (after_a("d.b", "select id from d.a, d.a x"), "AMBIGUOUS_COLUMN"),
        (
            after_a("d.b", "select _table_suffix as day from `s.x_*` join `s.y_*` using (id)"),
            "AMBIGUOUS_COLUMN",
        ),
        (after_a("d.b", "select id, amount + 1 from d.a"), "UNNAMED_COLUMN"),
        (after_a("d.b", "select *, id from d.a", view), "DUPLICATE_COLUMN"),
        (after_a("d.b", "select id, sum(amount) s from d.a"), "NOT_GROUPED"),
        (after_a("d.b", "select id from d.a", incremental, uniqueKey=["di"]), "UNKNOWN_COLUMN"),
        (after_a("d.b", "select id from d.a", bigquery={"partitionBy": "DATE(ts)"}), "UNKNOWN_COLUMN"),
        (after_a("d.b", "select id from d.a", bigquery={"clusterBy": ["id", "x"]}), "UNKNOWN_COLUMN"),
        (
            after_a("d.b", "select id from d.a", incremental, uniqueKey=["id"], bigquery=FILTERED),
            "UNKNOWN_COLUMN",
        ),
        (
            after_a(
                "d.b", "select amuont from d.a", incremental, incremental_query="select amuont from d.a a"
            ),
            "UNKNOWN_COLUMN",
        ),
        (
            after_a("d.b", "select id, amount from d.a", incremental, incremental_query="select id from d.a"),
            "INCREMENTAL_MISMATCH",
        ),
    ],
)
def test_one_mistake_gives_one_error(check, action, code):
    assert check([A, action]) == [(code, "d.b")]


@pytest.mark.parametrize(
    "built_in", [unique_key("d.a", "di"), row_conditions("d.a", "di > 0", non_null=["di"])]
)
def test_built_in_assertions_are_checked(check, built_in):
    assert [code for code, _ in check([A, built_in])] == ["UNKNOWN_COLUMN"]


@pytest.mark.parametrize(
    "query",
    [
        "select id, amuont from d.a",
        "select id, amount + 1 from d.a",
        "select id, amount as id from d.a",
        "select id,, amount from d.a",
    ],
)
def test_a_mistake_gives_no_errors_downstream(check, query):
    settings = {"columns": {"amount": "Money."}, "bigquery": {"clusterBy": ["amount"]}}
    rest = [
        table("d.c", "select * from d.b", dependencies=["d.b"]),
        table("d.d", "select amount from d.c", dependencies=["d.c"]),
        unique_key("d.b", "amount"),
    ]
    assert [action for _, action in check([A, after_a("d.b", query, **settings), *rest])] == ["d.b"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("amuont", "acme.d.a has no column `amuont`. Did you mean `amount`?"),
        ("who.emial", "acme.d.a.who has no field `emial`. Did you mean `email`?"),
    ],
)
def test_an_error_names_what_lacks_the_name_and_the_nearest_one(run_check, name, message):
    (finding,) = json.loads(run_check([A, after_a("d.b", f"select {name} from d.a")], "--json").stdout)[
        "findings"
    ]
    assert finding["message"] == message


def test_a_second_mistake_downstream_is_found_too(check):
    actions = [
        A,
        after_a("d.b", "select id, amuont from d.a"),
        table("d.c", "select di from d.b", dependencies=["d.b"]),
    ]
    assert check(actions) == [("UNKNOWN_COLUMN", "d.b"), ("UNKNOWN_COLUMN", "d.c")]


@pytest.mark.parametrize(
    "actions",
    [
        [table("d.a", "select * from raw.users")],
        [table("d.a", disabled=True)],
        [declaration("d.a")],
        [table("d.a", postOps=["alter table d.a add column extra int64"])],
        [table("d.a", postOps=["execute immediate (select sql from raw.migrations)"])],
        [table("d.a"), operation("d.widen", "alter table d.a add column extra int64")],
        [table("d.a"), operation("d.widen", "create or replace table d.a as select 1 as extra")],
        [table("d.a"), operation("d.widen", "execute immediate 'alter table d.a add column extra int64'")],
        [
            table("d.a"),
            operation("d.p", "create procedure d.p() begin alter table d.a add column extra int64; end"),
        ],
        [operation("d.a", "create table if not exists d.a (id int64)", has_output=True)],
        [operation("d.a", "insert d.a (id) values (1)", has_output=True)],
    ],
)
def test_a_table_that_may_have_the_column_gives_no_error(check, actions):
    found = check([*actions, after_a("d.b", "select extra from d.a")])
    assert "UNKNOWN_COLUMN" not in dict(found)


def test_a_name_that_a_script_may_have_added_is_no_error_and_no_all_clear(run_check, run_diff):
    kept = operation("d.a", "create table if not exists d.a (id int64)", has_output=True)
    right, doubted = ([kept, after_a("d.b", f"select {name} as x from d.a")] for name in ("id", "di"))
    assert run_check(right).stdout == "No errors found in 2 actions.\n"
    for result, verdict in (
        (run_check(doubted), "Not everything could be checked"),
        (run_diff(right, doubted), "Nothing blocks in what could be read"),
    ):
        assert result.exit_code == 0
        assert "acme.d.a has no column `di`. This is not certain" in result.stdout
        assert verdict in result.stdout


def test_a_mistake_that_javascript_repeats_is_shown_once(check, run_check, run_diff):
    made = [A, *(after_a(f"d.t{n}", "select di from d.a", file="definitions/all.js") for n in range(3))]
    assert len(check(made)) == 3
    for printed in (run_check(made).stdout, run_diff([A], made, "--markdown").stdout):
        assert printed.count("UNKNOWN_COLUMN") == printed.count("The same holds in 2 more actions.") == 1


def test_scripts_that_each_create_a_table_need_not_wait_for_one_another(check):
    script = "create table if not exists d.log (id int64); select id from d.log"
    assert check([operation("d.one", script), operation("d.other", script)]) == []


def test_a_partition_filter_is_not_used_without_a_unique_key(check):
    assert check([incremental("d.i", bigquery=FILTERED)]) == []


def test_what_may_be_valid_is_a_warning_and_unknown_sources_are_named(run_check):
    actions = [operation("d.a", "frobnicate table d.x"), table("d.b", "select x from raw.users")]
    found = json.loads(run_check(actions, "--json").stdout)
    assert [(one["code"], one["severity"]) for one in found["findings"]] == [("SQL_NOT_ANALYZED", "warning")]
    assert found["unknownSources"] == ["acme.raw.users"]
    assert run_check(actions).stdout.endswith(
        "1 warning found in 2 actions. Not everything could be checked.\n"
    )
    assert run_check([A]).stdout == "No errors found in 1 action.\n"


@pytest.mark.parametrize(
    ("setting", "found"),
    [("EXTEND", []), ("SYNCHRONIZE", []), ("IGNORE", [("UNKNOWN_COLUMN", "d.reader")])],
)
def test_a_column_that_only_later_runs_add_can_be_read(check, setting, found):
    log = incremental("d.log", "select 1 as id", "select 1 as id, 2 as late", onSchemaChange=setting)
    assert check([table("d.reader", "select late from d.log", dependencies=["d.log"]), log]) == found


def test_a_stray_second_query_gives_no_error_in_a_reader_of_the_first(check):
    assert (
        check([table("d.a", "select 1 as id; select 2 as other"), after_a("d.b", "select id from d.a")]) == []
    )


def test_bigquery_gives_the_sources_and_an_incremental_tables_columns(check, world):
    world.tables("raw.users", "d.log", "d.a", id="INT64", email="STRING")
    actions = [
        table("d.a", "select id, email as fresh from raw.users"),
        after_a("d.b", "select fresh from d.a"),
        table("d.c", "select emial from raw.users"),
        incremental("d.log", "select id from raw.users"),
    ]
    assert check(actions) == []
    found = check(actions, "--config", world.write_config())
    assert found == [("UNKNOWN_COLUMN", "d.c"), ("INCREMENTAL_MISMATCH", "d.log")]


@pytest.mark.parametrize(
    "query",
    [
        "select _table_suffix as day from `s.x_*` join `s.y_*` using (_table_suffix)",
        "select x._table_suffix as day from `s.x_*` x, `s.y_*` y",
        "select _table_suffix as day from `s.x_*`, (select 1 as k from `s.y_*` where _table_suffix > '')",
        "select (select max(_table_suffix) from `s.z_*`) as day from `s.x_*` x, `s.y_*` y",
    ],
)
def test_a_suffix_that_can_mean_only_one_wildcard_is_no_error(check, query):
    assert check([table("d.b", query)]) == []


@pytest.mark.parametrize(("missing", "files"), [("z", ["z"]), ("y", ["z", "b"])])
def test_a_file_that_does_not_compile_gives_one_error_and_no_sql_errors(run_check, missing, files):
    errors = [*missing_ref("b", missing), "definitions/z.sqlx"]
    result = run_check(graph(table("d.b", "select id from "), errors=errors), "--json")
    assert [(one["code"], one["file"]) for one in json.loads(result.stdout)["findings"]] == [
        ("COMPILATION_ERRORS", f"definitions/{name}.sqlx") for name in files
    ]


def test_a_copied_file_is_one_error_in_each_copy_and_none_in_its_readers(run_check):
    def ambiguous(name, *datasets):
        listed = ", ".join(f"{dataset}.{name}" for dataset in datasets)
        return [
            {"fileName": file, "message": f"Ambiguous Action name: {ref}. Did you mean one of: {listed}."}
            for file, ref in (("index.js", name), ("b.sqlx", json.dumps({"name": name})))
        ]

    duplicates = [
        {"fileName": file, "message": f"Duplicate {what} detected.", "actionTarget": target(f"acme.d.{name}")}
        for name in ("a", "a_assertions_rowConditions")
        for file in ("a.sqlx", "old/a.sqlx")
        for what in ("action name", "canonical target")
    ]
    errors = [*ambiguous("a", "d", "d"), *ambiguous("c", "d", "e"), *duplicates]
    findings = json.loads(run_check(graph(A, errors=errors), "--json").stdout)["findings"]
    assert sorted((one["file"], one["message"]) for one in findings) == [
        ("a.sqlx", "acme.d.a is defined again in old/a.sqlx."),
        ("b.sqlx", 'Ambiguous Action name: {"name": "c"}. Did you mean one of: d.c, e.c.'),
        ("old/a.sqlx", "acme.d.a is defined again in a.sqlx."),
    ]


def test_a_ref_to_an_operation_with_no_output_gives_no_sql_error(check):
    actions = operation("d.a", "select 1"), after_a("d.b", "select id from  as a")
    assert check(graph(*actions, errors=["index.js"])) == [("COMPILATION_ERRORS", "")]


def test_a_read_needs_a_dependency_however_far(check):
    far = table("d.c", "select id from d.a", dependencies=["d.b"])
    assert check([A, after_a("d.b", "select id from d.a"), far]) == []
    assert check([A, table("d.b"), far]) == [("MISSING_REF", "d.c")]
    assert check([table("d.t_1"), table("d.all", "select id from `d.t_*`")]) == [("MISSING_REF", "d.all")]
    assert (
        check([declaration("d.a"), incremental("d.c", "select 1 as id", "select id from d.c, d.a.x.y")]) == []
    )


@pytest.mark.parametrize(
    ("path", "is_stale"), [("ID", False), ("who.city", False), ("di", True), ("who.town", True)]
)
def test_a_documented_column_must_exist(check, path, is_stale):
    documented = after_a("d.b", "select id, who from d.a", columns={path: "Text."})
    assert check([A, documented]) == [("STALE_DOCUMENTATION", "d.b")] * is_stale
    assert check([table("d.b", "select * from raw.users", columns={path: "Text."})]) == []


def test_a_sync_reports_stale_documentation_but_not_a_column_that_is_yet_to_be_built(world):
    world.tables("d.a", "raw.users", id="INT64")
    world.release(
        table("d.a", "select 1 as id, 2 as fresh", columns={"fresh": "New.", "gone": "Old."}),
        declaration("raw.users", columns={"di": "A slip."}),
    )
    messages = [warning["message"] for warning in world.sync().warnings("STALE_DOCUMENTATION")]
    assert [message.split("`")[1] for message in messages] == ["gone", "di"]


@pytest.mark.parametrize(
    ("query", "tags", "is_lost"),
    [
        ("select mail from d.a", {}, True),
        ("select lower(mail) as mail from d.a", {}, True),
        ("select who from d.a", {}, True),
        ("select mail from d.v", {}, True),
        ("select mail from d.a", {"mail": TAGGED}, False),
        ("select who from d.a", {"who.email": TAGGED}, False),
        ("select who.city from d.a", {}, False),
        ("select count(mail) as n from d.a", {}, False),
        ("select if(mail is null, 0, 1) as has from d.a where who.email > ''", {}, False),
    ],
)
def test_a_tagged_value_needs_a_tag_where_it_is_stored(check, query, tags, is_lost):
    tagged = {"mail": TAGGED, "who.email": TAGGED}
    actions = [
        table("d.a", "select 'm' as mail, struct('x' as email, 'y' as city) as who", columns=tagged),
        after_a("d.v", "select mail from d.a", view),
        table("d.b", query, dependencies=["d.v"], columns=tags),
    ]
    assert check(actions) == [("POLICY_TAG_LOST", "d.b")] * is_lost


def test_fail_on_and_ignore(run_check):
    warned, wrong = [A, table("d.b", "select id from d.a")], [A, after_a("d.b", "select di from d.a")]
    assert run_check(warned).exit_code == 0
    assert run_check(warned, "--fail-on", "STALE_DOCUMENTATION, MISSING_REF").exit_code == 1
    ignored = run_check(wrong, "--ignore", "UNKNOWN_COLUMN")
    assert (ignored.exit_code, "1 more ignored" in ignored.stdout) == (0, True)
    mistyped = run_check(wrong, "--ignore", "UNKNOWN_COLUMNS")
    assert (mistyped.exit_code, "Did you mean UNKNOWN_COLUMN?" in mistyped.stderr) == (2, True)
    assert run_check(wrong, "--json", "--github").exit_code == 2
