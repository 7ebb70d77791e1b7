"""Every case is exact, and stays so under changes that keep its meaning."""

import pytest

from dataform_catalog.diagnostics import Code
from dataform_catalog.sql.tokens import QUOTED, STRING, Tokens

from .tracing import CASES, dotted_edges, dotted_fields, tokens, trace_case

QUERIES = [case for case in CASES if case["kind"] == "select"]


def pairs(edges):
    return set(map(tuple, edges))


def rewritten(sql, change):
    """`change` gets each token's text, key and the key before it."""
    parts, done, before = [], 0, None
    for key, start, end in tokens(sql):
        parts += [sql[done:start], change(sql[start:end], key, before)]
        done, before = end, key
    return "".join(parts)


def folded(edges):
    return {(source.lower(), target.lower()) for source, target in edges}


def required(case):
    return folded(case["table_edges"] + case["column_edges"])


def is_exact(case, result):
    optional = folded(case["optional"])
    has_fields = case["checked"] != "analyzer" or folded(dotted_fields(result)) - optional == folded(
        field_labels(case)
    )
    return has_fields and folded(dotted_edges(result)) - optional == required(case)


def changed_by(cases, change):
    texts = [(case, sql) for case in cases if (sql := change(case)) != case["sql"]]
    assert len(texts) > 50
    return [case["id"] for case, sql in texts if not is_exact(case, trace_case(case, sql))]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case_is_exact(case):
    result = trace_case(case)
    assert dotted_edges(result) - pairs(case["optional"]) == pairs(case["table_edges"] + case["column_edges"])
    assert not {gap.code for gap in result.gaps} & {Code.SQL_NOT_ANALYZED, Code.UNRESOLVED_COLUMN}
    assert result.errors == []
    if case["checked"] == "analyzer":
        assert dotted_fields(result) - pairs(case["optional"]) == pairs(field_labels(case))


def field_labels(case):
    return case.get("field_edges", case["column_edges"])


def test_field_edges_cut_to_their_columns_are_the_column_edges(without_schemas):
    for case, result in [*without_schemas, *((case, trace_case(case)) for case in CASES)]:
        cut = {(source.column, target.column) for source, target in result.field_edges}
        assert cut == result.column_edges, case["id"]


def test_every_column_edge_has_its_table_edge_its_read_and_its_transformation():
    for case in CASES:
        result = trace_case(case)
        assert result.transformations.keys() == result.column_edges
        for source, target in result.column_edges:
            assert (source.table, target.table) in result.table_edges
            assert source.name in result.reads[source.table]
            assert target.table in result.writes


@pytest.mark.parametrize(
    "wrapper",
    [
        "WITH wrapped_ AS ({}\n) SELECT * FROM wrapped_",
        "SELECT wrapped_.* FROM ({}\n) AS wrapped_",
        "CREATE TEMP TABLE wrapped_ AS {}\n; SELECT * FROM wrapped_",
        "({0}\n) UNION ALL ({0}\n)",
        "FROM ({}\n) |> WHERE TRUE |> SELECT *",
    ],
)
def test_wrapping_a_query_leaves_its_edges_alone(wrapper):
    def wrapped(case):
        return wrapper.format(rewritten(case["sql"], lambda text, key, _: "" if key == ";" else text))

    assert changed_by(QUERIES, wrapped) == []


def table_words(case):
    """Tables match with case, and so do their datasets."""
    names = [*case["tables"], case.get("target", "")]
    return {word.upper() for name in names for word in name.replace("-", ".").rstrip("*").split(".")}


def test_letter_case_leaves_the_edges_alone():
    def swapped(case):
        kept = {QUOTED, STRING, *table_words(case)}
        return rewritten(
            case["sql"], lambda text, key, before: text if key in kept or before == "." else text.swapcase()
        )

    assert changed_by(CASES, swapped) == []


def test_renaming_aliases_leaves_the_edges_alone():
    def renamed(case):
        columns = [*case.get("target_columns", ()), *(c for table in case["tables"].values() for c in table)]
        taken = " ".join(f"{column['name']} {column['type']}" for column in columns).upper()
        stream = Tokens([case["sql"]])
        keys = stream.keys
        quoted = " ".join(t.upper() for t, k in zip(stream.texts, keys, strict=True) if k in (QUOTED, STRING))
        # The words that qualify a column somewhere, and are nothing else in the case.
        aliases = {
            key
            for before, key, after in zip(keys, keys[1:], keys[2:], strict=False)
            if after == "." and before in ("SELECT", "ON", "=", "WHERE") and key.isalpha() and key != "SAFE"
        } - table_words(case)
        aliases -= {
            *taken.replace("<", " ").split(),
            *quoted.replace(".", " ").split(),
            "NET",
            "BASE",
            "QUERY",
        }
        return rewritten(case["sql"], lambda text, key, _: f"renamed_{text}" if key in aliases else text)

    assert changed_by(CASES, renamed) == []


def test_comments_and_line_ends_leave_the_edges_alone():
    def commented(case):
        text = rewritten(
            case["sql"], lambda text, key, _: f"{text} /* ; ' */ -- END;\r\n" if key in ",()" else text
        )
        return f"\ufeff# FROM raw.other\r\n{text}"

    assert changed_by(CASES, commented) == []


# A qualifier is taken for the outer alias of that name. Only a schema shows that an inner struct hides it.
ONLY_WITH_SCHEMAS = "hard_names/inner-column-beats-outer-range-variable"


@pytest.fixture(scope="module")
def without_schemas():
    return [
        (case, trace_case(case, tables={name: [] for name in case["tables"] if name.endswith("*")}))
        for case in CASES
        if case["id"] != ONLY_WITH_SCHEMAS
    ]


def test_without_schemas_no_edge_is_a_guess(without_schemas):
    for case, result in without_schemas:
        assert folded(dotted_edges(result)) <= required(case) | folded(case["optional"]), case["id"]


def test_without_schemas_no_edge_is_lost_in_silence(without_schemas):
    for case, result in without_schemas:
        assert result.gaps or folded(dotted_edges(result)) >= required(case), case["id"]


def test_without_schemas_no_path_is_a_guess_and_none_is_lost_in_silence(without_schemas):
    for case, result in without_schemas:
        if case["checked"] != "analyzer":
            continue
        found, labelled = folded(dotted_fields(result)), folded(field_labels(case))
        known = labelled | folded(case["optional"])
        assert all(any(overlap(edge, other) for other in known) for edge in found), case["id"]
        assert result.gaps or all(any(overlap(edge, other) for other in found) for edge in labelled), case[
            "id"
        ]


def overlap(edge, other):
    """Without a schema, a path can stop above a leaf, or go on into JSON."""
    return all(
        f"{a}.".startswith(f"{b}.") or f"{b}.".startswith(f"{a}.") for a, b in zip(edge, other, strict=True)
    )


def test_without_schemas_there_is_no_error(without_schemas):
    assert [case["id"] for case, result in without_schemas if result.errors] == []


def test_without_schemas_only_columns_that_exist_are_read(without_schemas):
    for case, result in without_schemas:
        for table, names in result.reads.items():
            if columns := case["tables"].get(str(table)):
                assert set(map(str.lower, names)) <= {c["name"].lower() for c in columns}, case["id"]
