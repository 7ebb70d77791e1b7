import pytest
from hypothesis import given
from hypothesis import strategies as st

from dataform_catalog.names import RepositoryName, TableName, shorten


@pytest.mark.parametrize(
    ("dotted", "parts"),
    [
        ("d.T", ("acme", "d", "T")),
        ("example.com:p.d.t", ("example.com:p", "d", "t")),
        ("p.d.t$20240101", ("p", "d", "t")),
    ],
)
def test_a_table_name_is_read_from_the_right(dotted, parts):
    assert TableName.parse(dotted, "acme") == parts


@pytest.mark.parametrize(
    ("name", "covered"),
    [
        ("d.e_2024", True),
        ("d.e_20*", True),
        ("d.e_", False),
        ("d.e_x1", False),
        ("d.e*", False),
        ("x.e_1", False),
    ],
)
def test_a_wildcard_covers_its_shards_and_narrower_patterns(name, covered):
    assert TableName.parse("p.d.e_*").covers(TableName.parse(name, "p")) is covered


def test_a_domain_scoped_repository_survives_each_spelling():
    name = RepositoryName("example.com:p", "eu", "shop")
    assert name.partition_key == "example.com:p.eu.shop"
    assert RepositoryName.from_partition_key(name.partition_key) == name
    assert RepositoryName.from_scope(name.scope) == RepositoryName.parse(str(name)) == name


@given(st.text(), st.text())
def test_cut_names_fit_and_stay_apart(one, other):
    names = {shorten("x" * 250 + ending) for ending in (one, other)}
    assert len(names) == len({one, other})
    assert max(map(len, names)) <= 255
