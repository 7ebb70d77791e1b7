import json

import pytest

from dataform_catalog.bigquery.metadata import Reason, Unavailable
from dataform_catalog.bigquery.sources import open_metadata
from dataform_catalog.config import parse_config
from dataform_catalog.errors import InputError
from dataform_catalog_tests.bigquery.support import api, names, read
from dataform_catalog_tests.standins.bigquery import table_resource

RESOURCES = [
    table_resource("p.d.t", {"tags": "ARRAY<STRING>"}, description="Café", labels={"a": "b"}),
    table_resource("p.d.events_20240101", {"old": "INT64"}),
    table_resource("p.d.events_20240102", {"new": "INT64"}),
]


@pytest.fixture
def source(tmp_path):
    def opened(content, **limits):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        (tmp_path / "tables.json").write_bytes(content)
        return open_metadata(
            parse_config({"bigquery": {"tablesFile": "tables.json"}, "limits": limits}, tmp_path)
        )

    return opened


@pytest.mark.parametrize("limit", [2, 3])
def test_a_file_answers_as_the_api_does(source, bigquery, limit):
    bigquery.load(RESOURCES)
    asked = names("p.d.t", "p.d.events_*", "p.d.other_*")
    limits = {"maxTablesListedPerDataset": limit}

    assert source(RESOURCES, **limits).tables(asked) == api(bigquery, limits=limits).tables(asked)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_any_unicode_encoding_and_crlf_give_the_clean_result(source, encoding):
    text = json.dumps(RESOURCES, indent=2, ensure_ascii=False).replace("\n", "\r\n")

    assert read(source(text.encode(encoding)), "p.d.t").description == "Café"


def test_an_entry_named_with_the_star_serves_its_wildcard(source):
    table = read(source([table_resource("p.d.events_*", {"id": "INT64"})]), "p.d.events_*")

    assert (table.name.name, table.columns[0].name, table.sample_shard) == ("events_*", "id", None)


@pytest.mark.parametrize("name", ["p.d.T", "p.other.events_*"])
def test_a_table_that_the_file_lacks_is_not_found(source, name):
    answer = read(source(RESOURCES), name)

    assert answer.reason is Reason.NOT_FOUND
    assert "tables.json" in answer.message


def test_routines_are_unavailable(source):
    assert isinstance(source(RESOURCES).routines(names("p.d.t"))[("p", "d", "t")], Unavailable)


def test_a_table_may_be_listed_twice_alike(source):
    assert read(source(RESOURCES * 2), "p.d.t").type == "TABLE"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not valid JSON at line 1"),
        (b"{}\n{}", "not valid JSON at line 2"),
        ('["é"]'.encode("cp1252"), "Save it as UTF-8"),
        (b"[" * 100_000, "too deep"),
        (RESOURCES[0], "does not hold an array"),
        ([RESOURCES[0], "t"], "entry 2: it must be an object"),
        ([{"name": "id", "type": "STRING"}], "entry 1: tableReference is missing"),
        ([{**RESOURCES[0], "schema": []}], r"entry 1 \(t\): schema must be an object"),
        ([{**RESOURCES[0], "schema": {"fields": [{"name": "a"}]}}], r"schema.fields\[0\].type is missing"),
        ([{**RESOURCES[0], "labels": ["a"]}], "labels should be a valid dictionary"),
        ([RESOURCES[0], table_resource("p.d.t")], "entry 2: p.d.t is listed twice"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_file_is_refused_with_its_cause(source, content, message):
    with pytest.raises(InputError, match=rf"tables\.json.*{message}"):
        source(content)


def test_a_file_past_the_limit_is_refused(source):
    with pytest.raises(InputError, match="maxFileBytes"):
        source(RESOURCES, maxFileBytes=10)
