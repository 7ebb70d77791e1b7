"""The facts of a graph as the properties of catalog objects, and back.

Stewards can edit properties, so what cannot be read counts as not said, and that only widens an answer.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, field_serializer
from pydantic.alias_generators import to_camel

from dataform_catalog.bigquery.metadata import PolicyTag
from dataform_catalog.catalog import objects, properties
from dataform_catalog.catalog.objects import Entity, EntityKey, Properties
from dataform_catalog.catalog.properties import Updates, flag, join, split
from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.lineage.result import FieldPath, Indirect, Transformation
from dataform_catalog.names import TableName, digest, fold
from dataform_catalog.project.graph.checksums import Checksums
from dataform_catalog.project.graph.gaps import gap
from dataform_catalog.project.graph.records import Action, Evidence, Field, FlowFacts, Node, OwnLink, Table
from dataform_catalog.project.pipeline import PROCESS_TYPES

WHOLE_COPY = "*"
"""`dataformFieldPaths` of a column that is copied whole, leaf for leaf."""
_COPY_SUFFIX = ".*"
"""After both ends of a path whose leaves each feed only their namesake."""


class _Stored(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class _Format(_Stored):
    version: Literal[1]

    @property
    def text(self) -> str:
        return self.model_dump_json(by_alias=True, exclude_defaults=True)


_F = TypeVar("_F", bound=_Format)


def _parse(format_: type[_F], stored: Properties, name: str) -> _F | None:
    try:
        return format_.model_validate_json(stored[name]) if name in stored else None
    except ValidationError:
        return None


class _Paths(_Format):
    paths: list[tuple[str, str, str] | tuple[str, str, str, Indirect]]
    """From, to, the transformation, and how it is indirect."""


def encode_flow(facts: FlowFacts, source: str | None, target: str | None) -> dict[str, str | None]:
    """`source` and `target` are the columns of a column flow."""
    common = {
        properties.EVIDENCE: facts.evidence.name if facts.evidence else None,
        properties.ENVIRONMENTS: join(facts.environments),
        properties.CONDITIONAL: flag(facts.conditional),
    }
    if source is None or target is None:
        return common | {
            properties.COLUMNS_USED: join(name.partition(".")[0] for name in facts.used),
            properties.FIELDS_USED: join(name for name in facts.used if "." in name),
            properties.FILTERS: join(f"{name} ({how})" for name, how in facts.filters),
        }
    return common | {
        properties.TRANSFORMATION: None if facts.transformation is None else facts.transformation.name,
        properties.INDIRECT: flag(facts.indirect is not None),
        properties.INDIRECT_KIND: facts.indirect,
        properties.FIELD_PATHS: _encode_paths(facts, source, target) if facts.paths else None,
    }


def decode_flow(stored: Properties) -> FlowFacts:
    fields = split(stored, properties.FIELDS_USED)
    in_part = {fold(name.partition(".")[0]) for name in fields}
    filters = (entry.removesuffix(")").rpartition(" (") for entry in split(stored, properties.FILTERS))
    kind = Indirect.__members__.get(stored.get(properties.INDIRECT_KIND, ""), Indirect.CONDITIONAL)
    facts = FlowFacts(
        Evidence.__members__.get(stored.get(properties.EVIDENCE, "")),
        frozenset(split(stored, properties.ENVIRONMENTS)),
        stored.get(properties.CONDITIONAL) == "true",
        Transformation.__members__.get(stored.get(properties.TRANSFORMATION, "")),
        kind if stored.get(properties.INDIRECT) == "true" else None,
        used=frozenset(
            fields | {name for name in split(stored, properties.COLUMNS_USED) if fold(name) not in in_part}
        ),
        filters=frozenset((name, Indirect[how]) for name, _, how in filters if how in Indirect.__members__),
    )
    return facts._replace(paths=_decode_paths(stored, facts)) if properties.FIELD_PATHS in stored else facts


def _whole_copy(facts: FlowFacts) -> frozenset[FieldPath]:
    return frozenset(
        {FieldPath((), (), True, facts.transformation or Transformation.IDENTITY, facts.indirect)}
    )


def _encode_paths(facts: FlowFacts, source: str, target: str) -> str:
    if facts.paths == _whole_copy(facts):
        return WHOLE_COPY
    rows = []
    for path in facts.paths:
        star = _COPY_SUFFIX if path.copies else ""
        ends = ".".join((source, *path.source)) + star, ".".join((target, *path.target)) + star
        rows.append((*ends, path.transformation.name, *filter(None, [path.indirect])))
    return _Paths.model_construct(version=1, paths=sorted(rows)).text


def _decode_paths(stored: Properties, facts: FlowFacts) -> frozenset[FieldPath]:
    if stored[properties.FIELD_PATHS] == WHOLE_COPY:
        return _whole_copy(facts)
    listed = _parse(_Paths, stored, properties.FIELD_PATHS)
    if listed is None or any(row[2] not in Transformation.__members__ for row in listed.paths):
        return frozenset()
    return frozenset(
        FieldPath(
            tuple(row[0].removesuffix(_COPY_SUFFIX).split(".")[1:]),
            tuple(row[1].removesuffix(_COPY_SUFFIX).split(".")[1:]),
            row[0].endswith(_COPY_SUFFIX),
            Transformation[row[2]],
            row[3] if len(row) == 4 else None,
        )
        for row in listed.paths
    )


class _Tags(_Format):
    fields: dict[str, list[str]]


def encode_tags(column: str, tags: Iterable[PolicyTag]) -> Updates:
    """Where each tag is needs saying only when some are on nested fields."""
    fields: defaultdict[str, list[str]] = defaultdict(list)
    for tag in sorted(set(tags)):
        fields[".".join((column, *tag.path))].append(tag.name)
    return {
        properties.POLICY_TAGS: join(name for names in fields.values() for name in names),
        properties.POLICY_TAG_FIELDS: _Tags(version=1, fields=fields).text
        if fields.keys() - {column}
        else None,
    }


def decode_tags(stored: Properties) -> tuple[PolicyTag, ...]:
    """A tag whose place is not stored is the whole column's."""
    names = split(stored, properties.POLICY_TAGS)
    listed = _parse(_Tags, stored, properties.POLICY_TAG_FIELDS)
    placed = [
        PolicyTag(tuple(field.split(".")[1:]), name)
        for field, tags in (listed.fields.items() if listed else ())
        for name in names.intersection(tags)
    ]
    return tuple(sorted([*placed, *(PolicyTag((), name) for name in names - {tag.name for tag in placed})]))


class _Gap(_Stored):
    code: Code
    table: TableName | None = None


class _Action(_Stored):
    id: str
    kind: Kind
    entity: str
    is_process: bool = False
    file: str | None = None
    environments: tuple[str, ...]
    gaps: tuple[_Gap, ...] = ()
    inputs: tuple[str, ...] = ()
    reads: dict[str, list[str]] = {}
    creates: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    writes: tuple[str, ...] = ()
    routine_inputs: tuple[str, ...] = ()
    own_links: dict[str, list[tuple[str, str, str, Indirect | None]]] = {}


class _Actions(_Format):
    actions: list[_Action]


_PLAIN_ATTRIBUTES = _Action.model_fields.keys() - {"gaps", "reads", "own_links"}


def encode_actions(actions: list[Action]) -> Updates:
    records = []
    for action in actions:
        reads: dict[str, list[str]] = {}
        for node in action.reads:
            reads.setdefault(node.table, []).extend([node.field] if node.column else [])
        gaps = tuple(_Gap(code=one.code, table=one.table) for one in action.gaps)
        own_links = {
            table: [link[1:] for link in links]
            for table, links in groupby(action.own_links, key=lambda link: link.table)
        }
        others = {name: getattr(action, name) for name in _PLAIN_ATTRIBUTES}
        records.append(_Action(gaps=gaps, reads=reads, own_links=own_links, **others))
    return {properties.GAPS_AND_READS: _Actions(version=1, actions=records).text if records else None}


def decode_actions(stored: Properties) -> list[Action] | None:
    """None when they are not stored, or cannot be read."""
    listed = _parse(_Actions, stored, properties.GAPS_AND_READS)
    if listed is None:
        return None
    return [
        Action(
            gaps=tuple(gap(one.code, one.table) for one in record.gaps),
            reads=tuple(
                Node.of(table, name) for table, names in record.reads.items() for name in names or [""]
            ),
            own_links=tuple(OwnLink(table, *row) for table, rows in record.own_links.items() for row in rows),
            **{name: getattr(record, name) for name in _PLAIN_ATTRIBUTES},
        )
        for record in listed.actions
    ]


def decode_own_action(name: str, entity: Entity) -> Action | None:
    """The action that an entity names, with the bare codes of its gaps. The first release stored no more."""
    stored = entity.properties
    if properties.ACTION_ID not in stored:
        return None
    process = next((kind for kind, type_ in PROCESS_TYPES.items() if type_ == entity.type), None)
    codes = (
        Code.__members__.get(code, Code.SQL_NOT_ANALYZED) for code in sorted(split(stored, properties.GAPS))
    )
    return Action(
        stored[properties.ACTION_ID],
        process or Kind.__members__.get(stored.get(properties.RELATION_TYPE, ""), Kind.TABLE),
        f"{entity.key.schema}.{entity.key.name}" if process else name,
        process is not None,
        stored.get(properties.FILE_PATH),
        tuple(sorted(split(stored, properties.ENVIRONMENTS) or split(stored, properties.DECLARED_IN))),
        tuple(map(gap, codes)),
        tuple(sorted(split(stored, properties.GAP_INPUTS))),
    )


def short_key(key: EntityKey) -> str:
    """How an index names an entity. Its System is left out, since a steward may rename that."""
    return digest(f"{key.schema}.{key.name}")[:8]


class Index(_Format):
    """What a repository's last sync found. `stored_actions.py` says why it is kept."""

    scope: str
    entities: dict[str, frozenset[str]]
    """By environment, the short keys of the entities whose gaps and reads are current."""
    checksums: dict[str, Checksums] = {}
    """By environment."""
    environments_with_errors: frozenset[str] = frozenset()
    """Those that no sync has seen compile without errors."""
    has_unknown_actions: bool = False
    """Whether some actions were left out as not supported."""
    has_unknown_environment: bool = False
    """Whether one that the configuration selects has never been read."""

    def lists(self, key: EntityKey, environment: str | None = None) -> bool:
        """In that environment, or else in any."""
        short, environments = short_key(key), [environment] if environment else self.entities
        return any(short in self.entities.get(name, ()) for name in environments)

    @field_serializer("entities")
    def _sorted_entities(self, entities: dict[str, frozenset[str]]) -> dict[str, list[str]]:
        return {name: sorted(entities[name]) for name in sorted(entities)}

    @field_serializer("checksums")
    def _sorted_checksums(self, checksums: dict[str, Checksums]) -> dict[str, Checksums]:
        return dict(sorted(checksums.items()))

    @field_serializer("environments_with_errors")
    def _sorted_names(self, names: frozenset[str]) -> list[str]:
        return sorted(names)


def decode_index(stored: Properties) -> Index | None:
    return _parse(Index, stored, properties.GAPS_AND_READS_INDEX)


def decode_table(name: str, entity: Entity) -> Table:
    stored = entity.properties
    unique_key, cluster_by = (
        tuple(filter(None, stored.get(key, "").split(", ")))
        for key in (properties.UNIQUE_KEY, properties.CLUSTER_BY)
    )
    return Table(
        name,
        entity.key.name or name,
        entity.type,
        entity.description,
        stored.get(properties.ACTION_ID, ""),
        stored.get(properties.REPOSITORY),
        unique_key,
        stored.get(properties.PARTITION_BY),
        cluster_by,
        properties.INFERRED in stored,
        stored,
    )


def decode_field(field: objects.Field) -> Field:
    stored = field.properties
    return Field(
        field.key.name,
        field.type or stored.get(properties.INFERRED_TYPE),
        field.description,
        field.type is None,
        stored.get(properties.FORMULA),
        decode_tags(stored) if properties.POLICY_TAGS in stored else (),
        stored,
    )
