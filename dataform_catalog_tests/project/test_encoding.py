"""What is written as properties is read back the same, and a steward's edit never stops a question."""

from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.bigquery.metadata import PolicyTag
from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import Entity, EntityKey
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.result import FieldPath, Indirect, Transformation
from dataform_catalog.names import TableName
from dataform_catalog.project.graph import encoding
from dataform_catalog.project.graph.flow_facts import outermost
from dataform_catalog.project.graph.gaps import gap
from dataform_catalog.project.graph.records import Action, Evidence, FlowFacts, Node, OwnLink

NAMES = st.sampled_from(["a", "B", "two words", "x-y", "a=b>c", "é", 'q"'])
PATHS = st.lists(NAMES, max_size=3).map(tuple)
DOTTED = st.lists(NAMES, min_size=1, max_size=3).map(".".join)
TABLES = st.sampled_from(["p.d.t", "example.com:p.d.events_*", "p.lake.sales.t"])
INDIRECT = st.none() | st.sampled_from(Indirect)
COMMON = st.sampled_from(Evidence), st.frozensets(st.sampled_from(["production", "dev"])), st.booleans()


def stored(updates):
    return {name: str(value) for name, value in updates.items() if value}


def sorted_tuples(elements):
    return st.frozensets(elements, max_size=3).map(sorted).map(tuple)


@given(
    st.builds(
        FlowFacts,
        *COMMON,
        st.sampled_from(Transformation),
        INDIRECT,
        st.frozensets(
            st.builds(FieldPath, PATHS, PATHS, st.booleans(), st.sampled_from(Transformation), INDIRECT),
            max_size=3,
        ),
        st.just(frozenset()),
        st.just(frozenset()),
    ),
    NAMES,
)
def test_a_column_flow_comes_back(facts, column):
    assert encoding.decode_flow(stored(encoding.encode_flow(facts, column, "target"))) == facts


@given(
    st.tuples(*COMMON),
    st.sets(DOTTED).map(outermost),
    st.frozensets(st.tuples(DOTTED, st.sampled_from(Indirect))),
)
def test_a_table_flow_comes_back(common, used, filters):
    facts = FlowFacts(*common, used=used, filters=filters)
    assert encoding.decode_flow(stored(encoding.encode_flow(facts, None, None))) == facts


@given(NAMES, sorted_tuples(st.builds(PolicyTag, PATHS, st.sampled_from(["tags/1", "tags/2"]))))
def test_policy_tags_come_back(column, tags):
    assert encoding.decode_tags(stored(encoding.encode_tags(column, tags))) == tags


@given(
    st.lists(
        st.builds(
            Action,
            NAMES,
            st.sampled_from(Kind),
            TABLES,
            st.booleans(),
            st.none() | NAMES,
            sorted_tuples(NAMES),
            st.lists(
                st.builds(gap, st.sampled_from(Code), st.none() | TABLES.map(TableName.parse)), max_size=2
            ).map(tuple),
            sorted_tuples(TABLES),
            sorted_tuples(st.builds(Node.of, TABLES, DOTTED)) | st.just((Node("p.d.t"),)),
            *[sorted_tuples(TABLES)] * 4,
            sorted_tuples(
                st.builds(OwnLink, TABLES, DOTTED, DOTTED, st.just("IDENTITY"), st.just(Indirect.WINDOW))
            ),
        ),
        min_size=1,
        max_size=2,
    )
)
@settings(max_examples=30)
def test_actions_come_back(actions):
    assert encoding.decode_actions(stored(encoding.encode_actions(actions))) == actions


@given(
    st.sampled_from(["", "{", "[]", "*", '{"version": 2}', '{"version": 1, "paths": [["a", "b", "X"]]}'])
    | st.text()
)
def test_any_text_in_any_property_can_be_read(text):
    edited = {name: text for key, name in vars(properties).items() if key.isupper() and isinstance(name, str)}
    assert encoding.decode_flow(edited).paths == frozenset() or text == encoding.WHOLE_COPY
    assert {tag.path for tag in encoding.decode_tags(edited)} <= {()}
    assert encoding.decode_actions(edited) is encoding.decode_index(edited) is None
    action = encoding.decode_own_action("p.d.t", Entity(EntityKey("p", "d", "t"), properties=edited))
    assert bool(action.gaps) == bool(properties.split(edited, properties.GAPS))
