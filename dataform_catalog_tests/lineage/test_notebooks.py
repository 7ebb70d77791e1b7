import json
import random

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.notebooks import trace_notebook
from dataform_catalog.lineage.result import UNKNOWN, Schema
from dataform_catalog.sql.types import Column

COLUMNS = {"a": ("id", "x", "flag"), "b": ("id", "y"), "known": ("id", "x")}
PRELUDE = """
import pandas as pd, pandas_gbq, bigframes.pandas as bpd
from google.cloud import bigquery
client = bigquery.Client()
"""


class Tables:
    def look_up(self, name):
        if name.name.startswith("events_"):
            return name._replace(name="events_*"), UNKNOWN
        return name, Schema(tuple(map(Column, COLUMNS[name.name]))) if name.name in COLUMNS else UNKNOWN


def traced(contents, max_sql_bytes=100_000):
    return trace_notebook(contents, Tables(), default_project="p", max_sql_bytes=max_sql_bytes)


def trace(*cells, **limits):
    code = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in (PRELUDE, *cells)]
    return traced(json.dumps({"cells": code}), **limits)


def short(name):
    return str(name).removeprefix("p.d.")


def flows(result, edges=None):
    """`a>b`, with a `?` when conditional."""
    return " ".join(
        sorted(
            f"{short(edge.source)}>{short(edge.target)}{'?' if edge in result.conditional else ''}"
            for edge in (result.table_edges if edges is None else edges)
        )
    )


def codes(result):
    return {gap.code for gap in result.gaps}


A, B = "a = pd.read_gbq('d.a')\n", "b = pd.read_gbq('SELECT y FROM d.b')\n"
CREATE = "CREATE TABLE d.out AS SELECT x FROM d.a"
CONFIG = "bigquery.QueryJobConfig"

SQL_JOBS = {
    "magic": f"%%bigquery\n{CREATE}",
    "magic after a comment": f"\n# @title Build\n%%bigquery\r\n{CREATE}",
    "magic with a destination": "%%bigquery df --verbose --destination_table d.out\nSELECT x FROM d.a",
    "magic with params": (
        '%%bigquery --params {"n": "} --dry_run"} --destination_table=d.out\nSELECT x FROM d.a'
    ),
    "query": f"client.query('{CREATE}').result()",
    "query_and_wait": f"client.query_and_wait(query='{CREATE}')",
    "destination": f"client.query('SELECT x FROM d.a', job_config={CONFIG}(destination='p.d.out'))",
    "destination set later": (
        f"c = {CONFIG}()\nsame = c\nsame.destination = client.dataset('d').table('out')\n"
        "client.query('SELECT x FROM d.a', c)"
    ),
    "destination in a dataset that it creates": (
        "d = client.create_dataset(bigquery.Dataset('p.d'), exists_ok=True)\n"
        f"client.query('SELECT x FROM d.a', {CONFIG}(destination=d.table('out')))"
    ),
    "fallback that a constant rules out": (
        f"P = 'p'\nif not P or P == '[your-project]':\n  P = guess()\nbigquery.Client(P).query('{CREATE}')"
    ),
    "optional destination": (
        f"def run(sql, to=None):\n  c = {CONFIG}()\n  if to is not None:\n    c.destination = to\n"
        "  client.query(sql, c)\nrun('SELECT x FROM d.a', 'd.out')"
    ),
    "after a loop that makes lists": (f"for i in f():\n  l = []\n  l.append(i)\nclient.query('{CREATE}')"),
    "client in a with": f"with bigquery.Client(project='p') as c:\n  c.query('{CREATE}')",
    "client from elsewhere": "from lib import c\nc.query('CREATE TABLE d.out AS SELECT x FROM `p.d.a`')",
    "SQL cell": f"_sql = '{CREATE}'\nfrom google.colab.sql import bigquery as cell\ndf = cell.run(_sql)",
    "timed cell": f"%%time\nclient.query('{CREATE}')",
    "timed line": f"%time job = client.query('{CREATE}')",
    "shell lines": f"!echo it's (\n%load_ext x\npip install y\nif 1:\n  n = !ls \\\n -l\npd?\n"
    f"client.query('{CREATE}')",
    "lines that only look like magics": f"client.query('''{CREATE} WHERE id\n!= %d'''\n% 2)",
    "main guard": f"def main():\n  client.query('{CREATE}')\nif __name__ == '__main__':\n  main()",
}


@pytest.mark.parametrize("cell", SQL_JOBS.values(), ids=SQL_JOBS)
def test_sql_is_traced_to_its_columns(cell):
    result = trace(cell)

    assert (flows(result), flows(result, result.column_edges), result.gaps) == ("a>out", "a.x>out.x", [])
    assert [column.name for column in result.writes["p", "d", "out"].columns] == ["x"]


FRAMES = {
    "each write has its own reads": (A + B + "a.to_gbq('d.o1')\nb.dropna().to_gbq('d.o2')", "a>o1 b>o2"),
    "merge": (A + B + "m = a.merge(b)\npandas_gbq.to_gbq(m, 'd.m')\na.to_gbq('d.o')", "a>m a>o b>m"),
    "concat": (A + B + "pd.concat([a, b]).to_gbq(destination_table='d.o')", "a>o b>o"),
    "rebound": (A + B + "a = b\na.to_gbq('d.o')", "b>o"),
    "new column, through an alias": (A + B + "c = a\nc['y'] = b.y\na.to_gbq('d.o')", "a>o b>o"),
    "loc": (A + B + "a.loc[0, 'y'] = b.y\na.to_gbq('d.o')", "a>o b>o"),
    "a copy is apart": (A + B + "c = a.copy()\nc['y'] = b.y\na.to_gbq('d.o')", "a>o"),
    "display changes nothing": (A + B + "a.merge(b)\nprint(a, b)\na.to_gbq('d.o')", "a>o"),
    "model": (A + B + "m = Model()\nm.fit(a)\nm.predict(b).to_gbq('d.o')", "a>o b>o"),
    "append": (
        "l = []\nfor t in 'a', 'b':\n  l.append(bpd.read_gbq(f'd.{t}'))\npd.concat(l).to_gbq('d.o')",
        "a>o b>o",
    ),
    "dict of frames": (A + B + "f = {'a': a}\nf['b'] = b\nf['b'].to_gbq('d.o')", "b>o"),
    "tuple": (A + B + "a, b = b, a\na.to_gbq('d.o')", "b>o"),
    "pandas' query": (A + "a.query('x > 1').query(rule()).to_gbq('d.o')", "a>o"),
    "bigframes": (
        "bpd.read_gbq_table('d.a').join(bpd.read_gbq_query('SELECT y FROM d.b')).to_gbq('d.o')",
        "a>o b>o",
    ),
    "client": (
        "f = client.query('SELECT x FROM d.a').to_dataframe()\nclient.load_table_from_dataframe(f, 'd.o')",
        "a>o",
    ),
    "rows": ("t = client.get_table('d.a')\nclient.insert_rows('d.o', client.list_rows(t))", "a>o"),
    "copy": ("client.copy_table(['d.a', 'd.b'], 'd.o')", "a>o b>o"),
    "shard and decorator": ("pd.read_gbq('d.events_20240101').to_gbq('d.o$2024')", "events_*>o"),
    "itself": (A + "a.to_gbq('d.a')", ""),
    "file": (A + "pd.read_csv('f').to_gbq('d.o')", ""),
    "project_id": ("pd.read_gbq('d.a', 'q').to_gbq('d.o', project_id='r')", "q.d.a>r.d.o"),
    "project option": (
        "bpd.options.bigquery.project = 'q'\nbpd.read_gbq('d.a').to_gbq('d.o')",
        "q.d.a>q.d.o",
    ),
    "client's project": (f"bigquery.Client('q').query('{CREATE}')", "q.d.a>q.d.out"),
    "domain-scoped project": (A + "a.to_gbq('example.com:q.d.o')", "a>example.com:q.d.o"),
    "function": (
        "def cp(s, t='o'):\n  pd.read_gbq('d.' + s).to_gbq('d.' + t)\ncp('a')\ncp('b', t='u')",
        "a>o b>u",
    ),
    "function never called": (A + "def save():\n  a.to_gbq('d.o')", ""),
    "recursion": (A + "def f(x):\n  return f(x)\nf(a).to_gbq('d.o')", "a>o"),
    "lambda": (A + B + "a.apply(lambda row: b.y[row.id]).to_gbq('d.o')", "a>o b>o"),
    "dry run": (f"client.query('{CREATE}', job_config={CONFIG}(dry_run=True))", ""),
    "if": (A + "if f():\n  a.to_gbq('d.o')\nelse:\n  a.to_gbq('d.u')", "a>o? a>u?"),
    "also outside the if": (
        A + "if f():\n  a.to_gbq('d.o')\na.to_gbq('d.o')\nwhile f():\n  a.to_gbq('d.o')",
        "a>o",
    ),
    "branches are apart": (
        A + B + "if f():\n  a = b\nelse:\n  a.to_gbq('d.o')\na.to_gbq('d.u')",
        "a>o? a>u b>u",
    ),
    "except": (
        A + "try:\n  a.to_gbq('d.o')\nexcept E:\n  a.to_gbq('d.e')\nfinally:\n  a.to_gbq('d.f')",
        "a>e? a>f a>o",
    ),
    "loop": (
        "for s, t in {'a': 'o', 'b': 'u'}.items():\n  pd.read_gbq(f'd.{s}').to_gbq(f'd.{t}')",
        "a>o? b>u?",
    ),
    "carried round a loop": (A + B + "while f():\n  a.to_gbq('d.o')\n  a = b", "a>o? b>o?"),
    "early return": (
        A + "def f():\n  if g():\n    return\n  a.to_gbq('d.o')\nf()\na.to_gbq('d.u')",
        "a>o? a>u",
    ),
}


@pytest.mark.parametrize(("cell", "expected"), FRAMES.values(), ids=FRAMES)
def test_table_flows_follow_the_frames(cell, expected):
    result = trace(cell)

    assert (flows(result), result.gaps) == (expected, [])


def test_a_magics_result_variable_is_a_frame_and_reads_name_the_columns_used():
    result = trace("%%bigquery --project p rows\nSELECT x FROM d.a WHERE flag", B, "rows.to_gbq('d.o')")

    assert flows(result) == "a>o"
    assert {short(table): columns for table, columns in result.reads.items()} == {
        "a": {"x", "flag"},
        "b": {"y"},
    }
    assert (list(map(short, result.writes)), result.column_edges) == (["o"], set())


@pytest.mark.parametrize(("last", "expected"), [("b", "a>out b>o"), ("a", "a>o a>out")])
def test_a_scripts_result_is_its_last_query(last, expected):
    result = trace(f"%%bigquery rows\n{CREATE}; SELECT id FROM d.{last}", "rows.to_gbq('d.o')")

    assert (flows(result), result.gaps) == (expected, [])


def test_a_magic_given_a_tables_name_reads_that_table():
    result = trace("%%bigquery rows\n\nd.a", "rows.to_gbq('d.o')")

    assert (flows(result), result.gaps) == ("a>o", [])


def test_an_unknown_project_costs_only_the_tables_that_need_it():
    result = trace("%%bigquery --project $P\nCREATE TABLE p.d.out AS SELECT a.x, b.* FROM p.d.a, d.b")

    assert (flows(result), flows(result, result.column_edges)) == ("a>out", "a.x>out.x")
    assert codes(result) == {Code.UNRESOLVED_PARAMETER}
    assert "unknown-until" not in str(result)


def test_column_edges_in_a_branch_are_conditional():
    result = trace(f"if f():\n  client.query('{CREATE}')")

    assert flows(result, result.column_edges) == "a.x>out.x?"


@pytest.mark.parametrize(
    "name",
    [
        "f'{D}.o_{N:02d}'",
        "D + '.o_0' + str(N)",
        "f'{client.project}.d.o_07'",
        "'{}.o_{n:02}'.format(D, n=N)",
        "'{d}.o_07'.format(**SETTINGS)",
        "'%s.o_%02d' % (D, N)",
        "'%(d)s.o_07' % SETTINGS",
        "'.'.join([SETTINGS['d'], 'O-07'.lower().replace('-', '_')])",
        "f'{SETTINGS.get(\"other\", D)}.o_0{N + 1 - 1}'",
    ],
)
def test_constants_are_filled_in_across_cells(name):
    result = trace("D = 'd'\nN: int = 7\nSETTINGS = {'d': D}", A + f"a.to_gbq({name})")

    assert (flows(result), result.gaps) == ("a>o_07", [])


@pytest.mark.parametrize(
    "cell",
    [
        "%%bigquery --destination_table {D}.$T\nSELECT x FROM d.a",
        "%%bigquery --destination_table d.o\n$SQL",
        "%%bigquery --pyformat --destination_table d.o\nSELECT x FROM {D}.a",
    ],
)
def test_constants_are_filled_into_a_magic(cell):
    assert flows(trace("D, T, SQL = 'd', 'o', 'SELECT x FROM d.a'", cell)) == "a>o"


@pytest.mark.parametrize(
    "change",
    [
        "T = input()",
        "T += suffix",
        "T, other = pair()",
        "if f():\n  T = 'other'",
        "for T in names():\n  pass",
        "for i in [1]:\n  T = 'other'\n  if f():\n    break\n  T = 'o'",
        "U = V = 'o'\nwhile f():\n  T = U\n  U = V\n  V = g()",
        "try:\n  T = 'other'\n  f()\n  T = 'o'\nexcept E:\n  pass",
        "with f() as T:\n  pass",
        "match f():\n  case [T]:\n    pass",
        "from settings import T",
        "print(T := f())",
        "def set_it():\n  global T\n  T = f()\nset_it()",
        "T = !hostname",
        "del T",
        "%%bigquery T\nSELECT 1",
        "T = f(\nbroken",
        "S = {'t': T}\nalias = S\nalias.update(f())\nT = S['t']",
        "S = {'t': T}\nS[f()] = 'other'\nT = S['t']",
        "S = [T]\nshuffle(S)\nT = S[0]",
    ],
)
def test_a_name_that_may_have_changed_is_never_filled_in(change):
    result = trace(A + "T = 'o'", change, "a.to_gbq(f'd.{T}')")

    assert (result.table_edges, result.writes) == (set(), {})
    assert Code.UNRESOLVED_PARAMETER in codes(result)


@pytest.mark.parametrize(
    "shadow", ["def f(T):\n  T = g()\nf(1)", "[T for T in g()]", "if g():\n  T = 'o'", "class C:\n  T = 1"]
)
def test_a_name_that_cannot_have_changed_is_still_filled_in(shadow):
    assert flows(trace(A + "T = 'o'", shadow, "a.to_gbq(f'd.{T}')")) == "a>o"


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("client.query(f'SELECT hunter2 FROM {table()}')", Code.UNRESOLVED_PARAMETER),
        ("client.query('SELECT x FROM d.a', job_config=settings('hunter2'))", Code.UNRESOLVED_PARAMETER),
        (f"bigquery.Client(env('hunter2')).query('{CREATE}')", Code.UNRESOLVED_PARAMETER),
        ("pd.DataFrame().to_gbq('hunter2')", Code.UNRESOLVED_PARAMETER),
        ("pool.map(lambda t: pd.read_gbq(t), names('hunter2'))", Code.UNRESOLVED_PARAMETER),
        ("pd.read_gbq('{:999999999}'.format('hunter2'))", Code.UNRESOLVED_PARAMETER),
        ("s = 'hunter2'\n" + "s += s\n" * 60 + "client.query(s)", Code.UNRESOLVED_PARAMETER),
        ("%%bigquery\nSELECT 'hunter2' FROM FROM (", Code.SQL_NOT_ANALYZED),
        ("%%bigquery --use_legacy_sql\nSELECT 'hunter2' FROM [p:d.a]", Code.SQL_NOT_ANALYZED),
        ("key = 'hunter2", Code.NOTEBOOK_NOT_ANALYZED),
        ("key = 'hunter2'\0", Code.NOTEBOOK_NOT_ANALYZED),
        ("%%bash\necho hunter2", Code.NOTEBOOK_NOT_ANALYZED),
        ("%run hunter2.py", Code.NOTEBOOK_NOT_ANALYZED),
        ("!bq query 'hunter2'", Code.NOTEBOOK_NOT_ANALYZED),
        ("import duckdb\nduckdb.query('SELECT hunter2 FROM d.a')", Code.NOTEBOOK_NOT_ANALYZED),
        ("class Job:\n  def run(self):\n    self.rows.to_gbq('hunter2')", Code.NOTEBOOK_NOT_ANALYZED),
        ("x = " + "(" * 5000 + ")" * 5000, Code.NOTEBOOK_NOT_ANALYZED),
        ("x = 1" + " + 1" * 2000, Code.NOTEBOOK_NOT_ANALYZED),
        ("#" * 100_001, Code.NOTEBOOK_NOT_ANALYZED),
        (
            "".join(f"def f{n}():\n  f{n + 1}(); f{n + 1}()\n" for n in range(40)) + "f0()",
            Code.NOTEBOOK_NOT_ANALYZED,
        ),
    ],
    ids=lambda value: ascii(value[:40]),
)
def test_what_cannot_be_followed_costs_its_own_cell_and_no_literal_is_told(cell, code):
    result = trace(A, cell, "a.to_gbq('d.o')")

    assert (flows(result), codes(result)) == ("a>o", {code})
    assert all(gap.message.startswith("Cell 3: ") and "hunter2" not in gap.message for gap in result.gaps)


@pytest.mark.parametrize(
    "contents",
    [
        "",
        "[]",
        pytest.param("[" * 200_000, id="deep"),
        '{"cells": 1}',
        '{"cells": [1]}',
        '{"cells": [{"source": [1]}]}',
        '{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}',
    ],
)
def test_a_broken_or_foreign_notebook_is_a_gap(contents):
    assert codes(traced(contents)) == {Code.NOTEBOOK_NOT_ANALYZED}


def test_prose_is_not_code_and_a_source_may_be_one_string():
    cells = [
        {"cell_type": "markdown", "source": "It's `a.to_gbq('d.u')`."},
        {"cell_type": "code", "source": "%%html\n<b>"},
        {"cell_type": "code", "source": A + "a.to_gbq('d.o')"},
    ]

    result = traced("\ufeff" + json.dumps({"cells": cells}))

    assert (flows(result), result.gaps) == ("a>o", [])


def test_code_is_never_run(tmp_path):
    trace(f"open({str(tmp_path / 'ran')!r}, 'w')", f"!touch {tmp_path / 'ran'}")

    assert list(tmp_path.iterdir()) == []


def test_cells_spliced_at_random_never_crash_or_give_a_loose_edge():
    dice = random.Random(3)
    cells = [*SQL_JOBS.values(), *(cell for cell, _ in FRAMES.values())]
    for _ in range(150):
        first, second = (cell.splitlines(keepends=True) for cell in dice.sample(cells, 2))
        spliced = first[: dice.randrange(len(first))] + second[dice.randrange(len(second)) :]
        result = trace(dice.choice(cells), "".join(spliced))

        assert all(
            edge.source in result.reads and edge.target in result.writes for edge in result.table_edges
        )
