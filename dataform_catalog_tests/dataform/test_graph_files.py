import copy
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.dataform.graph_actions import translate_graph
from dataform_catalog.dataform.graph_file import parse_graph
from dataform_catalog.errors import InputError
from dataform_catalog_tests import graphs
from dataform_catalog_tests.dataform.support import read_path

GRAPH = graphs.graph(
    graphs.incremental(
        "d.t", description="Café {ouvert}", columns={"a.b": "c"}, bigquery={"labels": {"a": "b"}}
    ),
    graphs.unique_key("d.t", "id"),
    graphs.data_preparation("d.p", "from t", load={"append": {}}),
    graphs.unit_test("d.u"),
    errors=["definitions/a.sqlx"],
)
TEXT = json.dumps(GRAPH, indent=4, ensure_ascii=False)
LOGS = 'hello { a: 1 }\n{\n  a: 1\n}\n{"tables": []}\n{"cut": [\n'


def read(tmp_path, content, **settings):
    (tmp_path / "graph.json").write_bytes(content)
    return read_path(tmp_path / "graph.json", **settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [TEXT.replace("\n", "\r\n"), LOGS + TEXT, LOGS + json.dumps(GRAPH), f'{TEXT}\nErrors:\n{{"a": 1}}\n'],
    ids=["crlf", "logs", "logs and one line", "errors after"],
)
def test_a_graph_as_people_save_it_gives_the_clean_result(tmp_path, text, encoding):
    assert read(tmp_path, text.encode(encoding)) == read(tmp_path, TEXT.encode())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (TEXT.encode()[:500], "cut-off JSON"),
        ((LOGS + TEXT).encode()[:500], "cut-off JSON"),
        (TEXT.encode("latin-1"), "not UTF-8"),
        (b"defaultProject: acme", "not a compiled Dataform graph"),
        (b"[]", "not a compiled Dataform graph"),
        (b'{"name": "package"}', "not a compiled Dataform graph"),
        (b'{"projectConfig": {}, "actions": []}', "not a compiled Dataform graph"),
        (b'{"tables": [{}]}', r"tables\[0\].target is missing"),
        (b'{"tables": [{"target": {"name": 1}}]}', r"tables\[0\].target.name has the wrong form"),
        (b'{"tables": [{"target": {"name": "\\ud83d"}}]}', "target.name has the wrong form"),
        (b'{"tables": [{"target": {"name": "t"}, "query": "\\ud83d"}]}', "query has the wrong form"),
        (b"[" * 100_000, "too deep"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_is_no_graph_names_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"graph.json.*{cause}"):
        read(tmp_path, content)


def test_null_means_absent(tmp_path):
    content = TEXT.replace('"Café {ouvert}"', "null").encode()
    assert [action.description for action in read(tmp_path, content).environments[0].actions] == [None] * 4


def test_a_missing_file_names_its_path(tmp_path):
    with pytest.raises(InputError, match=r"Cannot read .*nothing\.json"):
        read_path(tmp_path / "nothing.json")


def test_a_file_past_the_limit_is_refused(tmp_path):
    with pytest.raises(InputError, match="maxFileBytes"):
        read(tmp_path, TEXT.encode(), limits={"maxFileBytes": 100})


def test_a_graph_cannot_take_overrides(tmp_path):
    with pytest.raises(InputError, match=r"already compiled.*--schema-suffix"):
        read(tmp_path, TEXT.encode(), schemaSuffix="dev")


def test_an_older_core_names_types_in_lower_case_and_tests_by_name(tmp_path):
    older = {
        "tables": [{"type": "view", "query": "select 1", "target": graphs.target("d.v")}],
        "tests": [{"name": "u"}],
    }
    actions = read(tmp_path, json.dumps(older).encode()).environments[0].actions
    assert [(action.kind, action.canonical_target.name) for action in actions] == [
        ("UNIT_TEST", "u"),
        ("VIEW", "v"),
    ]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.data(), st.sampled_from([None, 1, True, "", "x", [], [1], [[]], {}, {"a": None}]))
def test_a_wrong_shape_at_any_depth_is_a_message_or_harmless(data, wrong):
    broken = copy.deepcopy(GRAPH)
    every = list(places(broken))
    holder, key = every[data.draw(st.integers(0, len(every) - 1))]
    holder[key] = wrong
    with suppress(InputError):
        for action in translate_graph(parse_graph(json.dumps(broken).encode(), "graph"), "acme").actions:
            assert all(isinstance(part, str) for part in action.target)


def test_a_project_for_another_warehouse_is_refused(tmp_path):
    graph = GRAPH | {"projectConfig": {"warehouse": "snowflake", "defaultDatabase": "acme"}}
    with pytest.raises(InputError, match="is for 'snowflake'"):
        read(tmp_path, json.dumps(graph).encode())
