import pytest

from dataform_catalog_tests.bigquery.support import api, names

INT, TEXT = {"typeKind": "INT64"}, {"typeKind": "STRING"}
PEOPLE = {
    "typeKind": "ARRAY",
    "arrayElementType": {
        "typeKind": "STRUCT",
        "structType": {"fields": [{"name": "from", "type": TEXT}, {"type": INT}]},
    },
}
ROWS = {"columns": [{"name": "id", "type": INT}]}


@pytest.mark.parametrize(
    ("body", "fields", "statement"),
    [
        (
            "BEGIN SET b = a; END",
            {"arguments": [{"name": "a", "dataType": PEOPLE}, {"name": "b", "mode": "OUT", "dataType": INT}]},
            "CREATE PROCEDURE `p.d.r`(a ARRAY<STRUCT<`from` STRING, INT64>>, OUT b INT64) "
            "BEGIN BEGIN SET b = a; END ; END",
        ),
        ("SELECT 1;", {}, "CREATE PROCEDURE `p.d.r`() BEGIN SELECT 1; ; END"),
        (
            "x",
            {"type": "SCALAR_FUNCTION", "arguments": [{"name": "x", "argumentKind": "ANY_TYPE"}]},
            "CREATE FUNCTION `p.d.r`(x ANY TYPE) AS ( x )",
        ),
        (
            "SELECT id FROM t",
            {
                "type": "TABLE_VALUED_FUNCTION",
                "arguments": [
                    {"name": "t", "argumentKind": "FIXED_TABLE", "tableType": ROWS},
                    {"name": "u", "argumentKind": "ANY_TABLE"},
                ],
                "returnTableType": ROWS,
            },
            "CREATE TABLE FUNCTION `p.d.r`(t TABLE<id INT64>, u ANY TABLE) RETURNS TABLE<id INT64> "
            "AS ( SELECT id FROM t )",
        ),
        (
            "SUM(1) / n",
            {
                "type": "AGGREGATE_FUNCTION",
                "arguments": [{"name": "n", "dataType": INT, "isAggregate": False}],
            },
            "CREATE AGGREGATE FUNCTION `p.d.r`(n INT64 NOT AGGREGATE) AS ( SUM(1) / n )",
        ),
        (
            "return 1",
            {"type": "SCALAR_FUNCTION", "language": "JAVASCRIPT", "returnType": INT},
            "CREATE FUNCTION `p.d.r`() RETURNS INT64 LANGUAGE js AS ''",
        ),
        (
            "",
            {"type": "SCALAR_FUNCTION", "language": "", "returnType": INT, "remoteFunctionOptions": {}},
            "CREATE FUNCTION `p.d.r`() RETURNS INT64 REMOTE WITH CONNECTION DEFAULT",
        ),
    ],
)
def test_a_routine_is_put_together_as_a_create_statement(bigquery, body, fields, statement):
    bigquery.add_routine("p.d.r", body, **fields)
    [routine] = api(bigquery).routines(names("p.d.r")).values()
    assert " ".join(routine.statement.split()) == statement


def test_a_routine_is_read_once_even_if_it_is_missing(bigquery):
    bigquery.add_routine("p.d.r")
    source, asked = api(bigquery), names("p.d.r", "p.d.missing")
    assert source.routines(asked) == source.routines(asked)
    assert len(bigquery.calls) == 2
