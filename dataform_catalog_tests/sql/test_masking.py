"""No literal survives masking, in any form."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.sql.masking import mask, mask_literals

SECRET, DIGITS = "secret", "777"
_NOISE = ["'", '"', "`", "\\", "\n", "\r", "--", "#", "/*", "*/", ";", " ", "?", "{#", "#}", SECRET]


@st.composite
def _strings(draw):
    prefix = draw(
        st.sampled_from(["", "r", "R", "b", "B", "rb", "Br", "N", "JSON ", "DATE ", "RANGE<DATE> "])
    )
    quote = draw(st.sampled_from(["'", '"', "'''", '"""']))
    pieces = draw(st.lists(st.sampled_from(_NOISE), max_size=6))
    escapes = {quote[0]: "\\" + quote[0], "\\": "\\\\"} | (
        {"\n": "\\n", "\r": "\\r"} if len(quote) == 1 else {}
    )
    return prefix + quote + "".join(escapes.get(piece, piece) for piece in [*pieces, SECRET, *pieces]) + quote


def _comments(opener, closer, *enders):
    inside = st.lists(st.sampled_from([one for one in _NOISE if one not in enders]), max_size=4).map(" ".join)
    return inside.map(lambda text: f"a {opener} {text} {SECRET} {closer}")


_LITERALS = (
    _strings()
    | st.sampled_from(["777", "-777.777", ".777", "777.", "7e777", "777E-777", "0x777", "0X777F", "TRUE"])
    | _comments("--", "\n", "\n", "\r")
    | _comments("#", "\r\n", "\n", "\r")
    | _comments("/*", "*/", "*/")
)
_PLACES = [
    "f({})",
    "x={}",
    "[{}]",
    "a[OFFSET({})]",
    "INTERVAL {} DAY",
    "EXECUTE IMMEDIATE {}",
    "`c`+{}",
    "{}",
]
_SQL = st.lists(st.builds(str.format, st.sampled_from(_PLACES), _LITERALS), min_size=1, max_size=4)


@given(_SQL.map(", ".join), st.floats(0, 1))
@settings(derandomize=True, deadline=None, max_examples=300)
def test_no_literal_survives_even_where_the_text_is_cut(sql, share):
    for text in (sql, sql[: round(share * len(sql))]):
        masked = mask(text)
        assert not [part for part in ("sec", "ret", "7", "TRUE", "'", '"') if part in masked], text
        assert mask(masked) == masked
        assert "sec" not in mask_literals(text)


@given(_SQL.map(", ".join))
@settings(derandomize=True, deadline=None)
def test_whole_sql_keeps_what_follows_its_literals(sql):
    assert mask(f"{sql}, last_name").endswith("last_name")


@pytest.mark.parametrize(
    ("sql", "masked"),
    [
        ("IF(a > 1.5, DATE '2020-01-01', NULL)", "IF(a > ?, DATE ?, NULL)"),
        ("CASE -- why\n  WHEN t.true THEN .5 /* or\n so */ END", "CASE\n  WHEN t.true THEN ?\n END"),
        ("(SELECT c1 FROM `p-12.d.t2` WHERE a-12.5 > b)", "(SELECT c1 FROM `p-12.d.t2` WHERE a-? > b)"),
        ("x = 'one\n, 'secret', 'two\n", "x = ?"),
    ],
)
def test_the_rest_stays_as_written(sql, masked):
    assert mask(sql) == masked


@pytest.mark.parametrize(
    ("sql", "masked"),
    [
        ("status IN ('a', \"b\")  -- 'c'\n AND n>1", "status IN ('…', '…') AND n>1"),
        ("x = r'''a'b''' /* c */ OR y = rb'd' OR `z` = b\"\\\"\"", "x = '…' OR y = '…' OR `z` = '…'"),
        ("x = 'it's secret' AND y", "x = '…'"),
        ("x = 1 /* secret", "x = 1 '…'"),
        ("", ""),
    ],
)
def test_a_rule_in_plain_words_keeps_its_numbers(sql, masked):
    assert mask_literals(sql) == masked
