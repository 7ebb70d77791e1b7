import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.sql.types import PLAIN, StructField, Type, parse_type

_NAMES = st.none() | st.sampled_from(["a", "order", "a b", "1st", "é", "options", "struct"])
_TYPES = st.recursive(
    st.sampled_from([Type("INT64"), Type("RANGE", Type("DATE")), Type("STRUCT"), Type("ARRAY"), PLAIN]),
    lambda inner: (
        st.builds(Type, st.just("ARRAY"), inner)
        | st.builds(
            Type,
            st.just("STRUCT"),
            st.none(),
            st.lists(st.builds(StructField, _NAMES, st.none() | inner), max_size=3).map(tuple),
            st.booleans(),
        )
    ),
    max_leaves=8,
)


@given(_TYPES)
@settings(derandomize=True, deadline=None)
def test_a_type_reads_back_from_its_text_and_from_another_process(type_):
    assert parse_type(str(type_)) == type_ == pickle.loads(pickle.dumps(type_))


@pytest.mark.parametrize(
    ("text", "printed", "is_certain"),
    [
        ("integer", "INT64", True),
        ("array<struct<a numeric(9, 2) not null,`b c` bool>>", "ARRAY<STRUCT<a NUMERIC, `b c` BOOL>>", True),
        ("STRUCT<INT64, ARRAY<DATE>>", "STRUCT<INT64, ARRAY<DATE>>", True),
        ("RECORD", "STRUCT", False),
        ("ARRAY<STRUCT<a ?>>", "ARRAY<STRUCT<a ?>>", False),
    ],
)
def test_a_type_has_one_spelling(text, printed, is_certain):
    assert (str(parse_type(text)), parse_type(text).is_certain) == (printed, is_certain)


@pytest.mark.parametrize("text", [None, "", "STRUCT<a", "INT64 x", "ARRAY<" * 5000])
def test_what_is_no_type_is_unknown(text):
    assert parse_type(text) is None
