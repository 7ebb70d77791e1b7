"""Small projects of many shapes, drawn from a seed."""

import random

from dataform_catalog_tests.graphs import assertion, incremental, operation, table

SOURCES = {
    "raw.a": {"id": "INT64", "x": "INT64", "y": "INT64", "s": "STRUCT<p INT64, q INT64>"},
    "raw.b": {"id": "INT64", "u": "INT64", "v": "INT64"},
}

# Each gives the numeric columns of its output. `{a}` and `{b}` are columns of `{t}`, and `{c}` of `{u}`.
_QUERIES = [
    ("select id, {a} as m from {t}", ["m"]),
    ("select id, {a} + 1 as m from {t} where {b} > 0", ["m"]),
    ("select id, sum({a}) as m from {t} group by id having max({b}) > 0", ["m"]),
    ("select id, rank() over (partition by {a} order by {b}) as m from {t}", ["m"]),
    ("select l.id, l.{a} as m, r.{c} as n from {t} l join {u} r on l.{b} = r.id", ["m", "n"]),
    ("select id, {a} as m from {t} union all select id, {c} from {u}", ["m"]),
    ("with unused as (select {c} from {u}) select id, {a} as m from {t}", ["m"]),
    ("select id, struct({a} as p, {b} as q) as s, {a} as m from {t}", ["m", "s.p", "s.q"]),
    ("select * from {t}", None),
]
_SCRIPTS = [
    "select {a} from {t}",
    "select * from {t}",
    "export data options(uri='gs://b/*') as select {a} from {t} where {b} > 0",
    "create or replace model {name} options(model_type='kmeans') as select {a} as f from {t}",
    "create or replace function {name}() as ((select max({a}) from {t}))",
    "create or replace procedure {name}() begin select l.{a} from {t} l join {u} r on r.{c} = 1; end",
    "delete from {t} where {a} > 0",
    "update {t} set id = {a} where {b} > 0",
    "declare n default (select max({a}) from {t}); if n > 0 then select {c} from {u}; end if",
    "create temp table held as select {a} as k from {t}; select 1",
    "execute immediate (select cast(max({a}) as string) from {t})",
]


def generate(seed, size=8):
    """Actions on `SOURCES`. Some tables are shards of `d.shard_*`, which later actions may read."""
    draw = random.Random(seed)
    columns = {"raw.a": ["x", "y", "s.p", "s.q"], "raw.b": ["u", "v"]}
    actions = []
    for number in range(size):
        t, u = draw.choice(list(columns)), draw.choice(list(columns))
        name = f"d.n{number}"
        words = {"t": f"`{t}`", "u": f"`{u}`", "name": name, "c": draw.choice(columns[u])}
        words |= {"a": draw.choice(columns[t]), "b": draw.choice(columns[t])}
        query, given = draw.choice(_QUERIES)
        match draw.choice(["table", "table", "incremental", "shard", "script", "script", "assertion"]):
            case "script":
                actions.append(operation(name, draw.choice(_SCRIPTS).format(**words)))
            case "assertion":
                actions.append(assertion(name, "select * from {t} where {a} < 0".format(**words)))
            case "shard":
                actions.append(table(f"d.shard{number}_2026", query.format(**words)))
                columns[f"d.shard{number}_*"] = given or columns[t]
            case kind:
                sql = query.format(**words)
                columns[name] = given or columns[t]
                newer = f"select * from ({sql}) where id > (select max({columns[name][0]}) from {name})"
                actions.append(table(name, sql) if kind == "table" else incremental(name, sql, newer))
    return actions
