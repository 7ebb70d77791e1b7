"""Findings are shown where the author wrote them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataform_catalog.insight.check.templates import read_templates
from dataform_catalog_tests.graphs import graph, table, unique_key, write_graph
from dataform_catalog_tests.world import run_cli

A = table("d.a", "select 1 as id, 2 as amount")
SQLX = """config {
  type: "table", // amuont }
  description: "Has { amuont in it",
  columns: {id: `The ${"amuont"} key`}
}
js { const extra = `amuont,`; }
pre_operations {
  DECLARE cap INT64 DEFAULT 1
}
SELECT -- amuont, ${not a placeholder}
  ${["id", "cap"].join(",\\n  ")},
\t'${"é"}' AS label, amuont
FROM ${ref("a")}
"""
COMPILED = (
    "\n\n\nSELECT -- amuont, ${not a placeholder}\n  id,\n  cap,\n\t'é' AS label, amuont\nFROM `acme.d.a`\n"
)
CAP = {"preOps": ["\n  DECLARE cap INT64 DEFAULT 1\n"]}


@pytest.fixture
def located(folder, run_check):
    def run(source, query, *flags, file="definitions/b.sqlx", others=(), encoding="utf-8", **keys):
        (folder / "definitions").mkdir(exist_ok=True)
        (folder / file).write_bytes(source.encode(encoding))
        actions = [A, table("d.b", query, dependencies=["d.a"], file=file, **keys), *others]
        findings = json.loads(run_check(actions, "--json").stdout)["findings"]
        return [finding["line"] for finding in findings], run_check(actions, *flags).stdout

    return run


@pytest.mark.parametrize(("newline", "encoding"), [("\n", "utf-8"), ("\r\n", "utf-8-sig")])
def test_an_error_is_marked_in_its_source_line(located, newline, encoding):
    lines, printed = located(SQLX.replace("\n", newline), COMPILED, encoding=encoding, **CAP)
    assert lines == [12]
    assert printed.splitlines()[:4] == [
        "definitions/b.sqlx:12: error UNKNOWN_COLUMN: acme.d.a has no column `amuont`.",
        """   12 |     '${"é"}' AS label, amuont""",
        "      |                        ^^^^^^",
        "  Did you mean `amount`?",
    ]


def test_generated_sql_is_shown_as_compiled(located):
    lines, printed = located(
        'SELECT id,\n  ${helpers.money()}\nFROM ${ref("a")}', "SELECT id,\n  amuont\nFROM d.a"
    )
    assert lines == [None]
    assert "JavaScript generated this" in printed
    assert "    2 |   amuont\n      |   ^^^^^^" in printed


@pytest.mark.parametrize(
    ("file", "source"),
    [
        ("definitions/b.sqlx", 'SELECT id FROM ${ref("a")}\n${when(true,\n  `WHERE amuont > ${1}`)}'),
        (
            "definitions/b.js",
            "// it's `\npublish('b').query(ctx => `SELECT id FROM ${ctx.ref('a')}\nWHERE amuont > 1`)",
        ),
    ],
)
def test_sql_in_a_javascript_string_is_found(located, file, source):
    lines, printed = located(source, "SELECT id FROM d.a\nWHERE amuont > 1", file=file)
    assert (lines, "JavaScript" in printed) == ([3], True)


def test_operations_are_told_from_the_query(located):
    source = "SELECT 1 AS id\npost_operations {\n  SELECT id FROM d.a\n  ---\n  SELECT di FROM d.a\n}"
    operations = ["\n  SELECT id FROM d.a\n", "\n  SELECT di FROM d.a\n"]
    assert located(source, "SELECT 1 AS id\n", postOps=operations)[0] == [5]


def test_settings_are_found_in_the_config_block(located):
    source = (
        'config {\n  columns: {\n    day: "Old."\n  },\n  bigquery: {clusterBy: ["id",\n "day"]},\n'
        '  assertions: {\n    uniqueKey: ["day"]}\n}\nSELECT 1 AS id'
    )
    keys = {"columns": {"day": "Old."}, "bigquery": {"clusterBy": ["id", "day"]}}
    assert located(source, "SELECT 1 AS id", others=[unique_key("d.b", "day")], **keys)[0] == [8, 6, 3]


def test_annotations_name_the_file_from_the_top_of_the_repository(folder):
    sql = "SELECT\n amuont FROM d.a"
    for name in (".git", "shop"):
        (folder / name).mkdir()
    (folder / "shop" / "a,b%.sqlx").write_text(sql)
    compiled = graph(A, table("d.b", sql, dependencies=["d.a"], file="a,b%.sqlx"))
    assert run_cli("check", write_graph(folder / "shop" / "graph.json", compiled), "--github").stdout == (
        "::error file=shop/a%2Cb%25.sqlx,line=2,col=2,endColumn=7,title=UNKNOWN_COLUMN"
        "::acme.d.a has no column `amuont`. Did you mean `amount`?\n"
    )


def test_a_file_outside_the_project_is_not_read(run_check, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside") / "b.sqlx"
    outside.write_text("SELECT amuont FROM d.a ${secret}")
    result = run_check([A, table("d.b", "SELECT amuont FROM d.a", file=str(outside))])
    assert (result.exit_code, "secret" in result.stdout) == (1, False)


WORDS = st.text("ab, \n", max_size=5)


@given(st.lists(st.tuples(WORDS, WORDS), max_size=5))
def test_an_offset_is_right_or_not_given(parts):
    source, compiled, offsets = "", "", []
    for written, generated in parts:
        offsets += [*range(len(source), len(source) + len(written)), *[None] * len(generated)]
        source, compiled = f"{source}{written}${{x}}", compiled + written + generated
    (template,) = read_templates(source, is_sqlx=True)
    for at, right in enumerate(offsets):
        assert template.source_offset(compiled, at) in (right, None)
