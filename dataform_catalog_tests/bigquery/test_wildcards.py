import pytest

from dataform_catalog.bigquery.metadata import Reason
from dataform_catalog.bigquery.wildcards import newest_shard
from dataform_catalog.names import TableName
from dataform_catalog_tests.bigquery.support import api, names, read


@pytest.mark.parametrize(
    ("wildcard", "tables", "newest"),
    [
        ("e_*", ["e_20240102", "e_20231231", "e_intraday_20240103", "e_x", "f_20250101"], "e_20240102"),
        ("e_*", ["e_9", "e_10"], "e_10"),
        ("e_*", ["e_009", "e_10", "e_08"], "e_10"),
        ("e_*", ["e_1999", "e_2500", "e_999"], "e_2500"),
        ("e_*", ["e_999", "e_20240101"], "e_20240101"),
        ("e_*", ["e_20240131", "e_202402"], "e_202402"),
        ("e_*", ["e_2024010123", "e_20240102"], "e_20240102"),
        ("e_2024*", ["e_20240131", "e_202402", "e_20250101"], "e_202402"),
        ("*", ["20240101", "e_20250101"], "20240101"),
        ("e_*", ["e_1", "e_\u0669"], "e_1"),
    ],
)
def test_the_newest_shard_is_the_latest_date_or_the_highest_number(wildcard, tables, newest):
    for order in (tables, tables[::-1]):
        assert newest_shard(TableName("p", "d", wildcard), order, 10).name == newest


@pytest.fixture
def shards(bigquery):
    for day in range(1, 7):
        bigquery.add_table(f"p.d.events_2024010{day}", {f"day_{day}": "INT64"})
    bigquery.add_table("p.d.users_1", {"id": "INT64"})
    return bigquery


def test_a_wildcard_keeps_its_star_and_takes_the_columns_of_its_newest_shard(shards):
    table = read(api(shards), "p.d.events_*")

    assert (table.name.name, table.sample_shard) == ("events_*", "events_20240106")
    assert [column.name for column in table.columns] == ["day_6"]


def test_a_dataset_is_listed_once_and_a_shard_read_once(shards):
    asked = names("p.d.events_*", "p.d.events_2024*", "p.d.users_*", "p.d.users_1")

    assert list(api(shards).tables(asked)) == asked
    read_last = sorted(call.path.rpartition("/")[2] for call in shards.calls)
    assert read_last == ["events_20240106", "tables", "tables", "tables", "users_1"]


def test_a_dataset_at_the_limit_is_listed(shards):
    assert read(api(shards, limits={"maxTablesListedPerDataset": 7}), "p.d.users_*").sample_shard == "users_1"


@pytest.mark.parametrize(("limit", "pages"), [(6, 3), (2, 1)])
def test_listing_stops_once_a_dataset_is_past_the_limit(shards, limit, pages):
    answer = read(api(shards, limits={"maxTablesListedPerDataset": limit}), "p.d.events_*")

    assert answer.reason is Reason.NO_SHARD
    assert "maxTablesListedPerDataset" in answer.message
    assert len(shards.calls) == pages


def test_the_table_that_bigquery_makes_up_for_a_wildcard_is_not_trusted(bigquery):
    bigquery.add_table("p.d.events_intraday_20240101", {"id": "INT64"})

    assert read(api(bigquery), "p.d.events_*").reason is Reason.NO_SHARD


def test_a_listing_that_breaks_off_gives_no_older_shard(shards):
    shards.fail(503, when=lambda call: call.param("pageToken") == "6")

    assert read(api(shards), "p.d.events_*").reason is Reason.UNREADABLE


def test_a_shard_dropped_after_the_listing_does_not_make_the_wildcard_missing(shards):
    shards.fail(404, when=lambda call: call.path.endswith("events_20240106"))

    assert read(api(shards), "p.d.events_*").reason is Reason.UNREADABLE
