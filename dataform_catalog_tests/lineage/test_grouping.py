import pytest

from dataform_catalog_tests.lineage.tracing import query

UNGROUPED = [
    ("select status, count(*) n from d.orders", "status"),
    ("select status, buyer, count(*) n from d.orders group by 1", "buyer"),
    ("select upper(status) s, sum(total) t from d.orders group by buyer", "status"),
    ("select status from d.orders group by upper(status)", "status"),
    ("select b.id from d.orders o join d.buyers b on o.buyer = b.id group by o.id", "b.id"),
    ("select home.zip from d.buyers group by home.city", "home.zip"),
    ("select status from d.orders group by status having total > 1", "total"),
    ("select status from d.orders group by status order by total", "total"),
    ("select status, rank() over (order by total) r from d.orders group by status", "total"),
    ("select status, rank() over w r from d.orders group by status window w as (order by total)", "total"),
    ("select status, range_bucket(total, [1]) b from d.orders group by status", "total"),
    ("select status, sum(total) over () t from d.orders group by status", "total"),
    ("select status, total + sum(id) t from d.orders group by all", "total"),
    ("select buyer, status from d.orders group by rollup (buyer)", "status"),
    ("select * from d.log group by id", "note"),
    ("select l.*, count(*) n from d.log l group by l.id", "l.note"),
    ("select id, (select max(t) from unnest(tags) t) top from d.buyers group by id", "tags"),
    ("select t, name from d.buyers, unnest(tags) t group by t", "name"),
    ("from d.orders |> aggregate sum(total) + id as t group by status", "id"),
    ("select a, b, count(*) n from d.unknown group by a", "b"),
    ("select date(ts) d, extract(hour from ts) h from d.unknown group by d", "ts"),
    ("select upper(status) s from d.orders group by 1 order by length(status)", "status"),
]
GROUPED = [
    "select o.status, count(*) n from d.orders o group by status",
    "select upper(status) s, count(*) n from d.orders group by s having n > 1 order by s",
    "select 2 * (id + buyer) as x from d.orders group by id + buyer",
    "select substring(status, 1, 2) s from d.orders group by substr(status, 1, 2)",
    "select date(ts) d, extract(year from date(u.ts)) y from d.unknown u group by d",
    "select date(ts) d, rank() over w r from d.unknown group by d window w as (order by date(ts))",
    "select date(ts) d, extract(hour from ts) h from d.unknown group by d, ts",
    "select status from d.orders group by cast(status as string)",
    "select home.city from d.buyers group by home",
    "select id, count(*) n from d.orders join d.buyers using (id) group by id",
    "select status, sum(sum(total)) over () t, grouping(status) g from d.orders group by cube (status)",
    "select status, sum(total) over () t from d.orders",
    "select status, rank() over w r from d.orders group by status window w as (order by sum(total))",
    "select status, (select count(*) from d.log) n from d.orders",
    "select (select max(l.id) + total from d.log l) x from d.orders",
    "select status, (select max(id) from d.log) n, current_date d from d.orders group by status",
    "select array_transform(array_agg(id), total -> total + 1) a from d.orders",
    "select with(total as count(*), total + 1) n from d.orders",
    "select * except (note), count(*) n from d.log group by id",
    "select * from d.log group by 1, 2",
    "select b.home.* from d.buyers b group by city, zip",
    "select x.k from unnest([struct(1 as k)]) x group by k",
    "select k from unnest([struct(1 as k)]) x group by x",
    "select * from (select buyer, status, total from d.orders) pivot (sum(total) for status in ('a'))",
    "from d.orders |> aggregate sum(total) + id as t group by id |> extend t + 1 as u",
    "select status, d.own_aggregate(total) t, newer_aggregate(id) u from d.orders group by status",
    "select (select max(x) + y from d.unknown) m from d.other",
    "declare cap int64; select a, count(*) + cap n from d.unknown group by a",
    "create temp aggregate function to_sum(x int64) as (sum(x)); select to_sum(id) n from d.log group by ()",
    "create temp function first(x any type) as (x); select note, first(id) n from d.log",
]


@pytest.mark.parametrize(("sql", "name"), UNGROUPED)
def test_a_column_that_is_neither_grouped_nor_aggregated_is_an_error(sql, name):
    assert [(error.code, error.name) for error in query(sql).errors] == [("NOT_GROUPED", name)]


@pytest.mark.parametrize("sql", GROUPED)
def test_what_may_be_grouped_is_no_error(sql):
    assert query(sql).errors == []


def test_one_mistake_is_one_error():
    (missing,) = query("select id, buyer, status, count(*) n from d.orders").errors
    assert missing.message == "`id` is neither grouped nor aggregated. The same holds for 2 more columns."
    (misspelt,) = query("select status, count(*) n from d.orders group by statis").errors
    assert misspelt.code == "UNKNOWN_COLUMN"
