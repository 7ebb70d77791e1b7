"""Data flows: one per action and pair of ends."""

from collections import defaultdict
from functools import cache
from itertools import chain
from typing import NamedTuple

from dataform_catalog.catalog import properties
from dataform_catalog.catalog.objects import End, Flow
from dataform_catalog.catalog.properties import join, with_properties
from dataform_catalog.diagnostics import Diagnostic
from dataform_catalog.lineage.result import TableEdge
from dataform_catalog.names import ColumnName, TableName, environment_order, fold, shorten
from dataform_catalog.project.graph.encoding import decode_flow, encode_flow
from dataform_catalog.project.graph.flow_facts import flows_of, merge_facts, outermost
from dataform_catalog.project.graph.records import Evidence, FlowFacts
from dataform_catalog.project.model import Project
from dataform_catalog.project.pipeline import ActionInstance, is_skipped_notebook
from dataform_catalog.publish.guard import Guard, could_hide, held_mark, is_switched_off, is_written_by
from dataform_catalog.publish.layers.cataloged import Cataloged
from dataform_catalog.publish.plan import Plan

# A column flow is written after its table flow and removed before it.
_WRITE_TABLES, _WRITE_COLUMNS, _REMOVE_COLUMNS, _REMOVE_TABLES = range(4)


class _Identity(NamedTuple):
    """Stored flows are matched on this and not on their name, which a steward may change."""

    action_id: str
    source: End
    target: End

    @property
    def of_tables(self) -> "_Identity":
        return _Identity(self.action_id, End(*self.source[:3]), End(*self.target[:3]))


def plan_flows(project: Project, guard: Guard, cataloged: Cataloged, stored_flows: list[Flow]) -> Plan:
    return _Flows(project, guard, cataloged).plan_against(stored_flows)


class _Flows:
    def __init__(self, project: Project, guard: Guard, cataloged: Cataloged) -> None:
        self._plan = Plan()
        self._project = project
        self._pipeline = project.pipeline
        self._guard = guard
        self._cataloged = cataloged
        self._found: dict[_Identity, FlowFacts] = {}
        self._instances: dict[tuple[str, str], ActionInstance] = {}
        self._with_gaps = {one.id for one, lineage in project.lineage.items() if lineage.trace.gaps}
        self._ends: dict[ColumnName, End] = {}
        self._encode = cache(encode_flow)
        for instance in project.lineage:
            if instance.moves_data:
                self._instances[instance.id, instance.environment.name] = instance
                self._collect(instance)

    def plan_against(self, stored_flows: list[Flow]) -> Plan:
        # A tenant can hold a flow several times. One copy stands for all, and they share its fate.
        stored: dict[_Identity, Flow] = {}
        twins: defaultdict[_Identity, list[Flow]] = defaultdict(list)
        for flow in stored_flows:
            if is_written_by(flow, self._pipeline.repository):
                identity = _Identity(flow.properties[properties.ACTION_ID], flow.source, flow.target)
                if identity in stored:
                    twins[identity].append(stored[identity])
                stored[identity] = flow
        kept = self._kept(stored)
        stale = {identity for identity in stored if identity not in self._found and not kept.get(identity)}
        may_remove = self._guard.allows_share(self._plan, "flows", stale=len(stale), stored=stored.values())

        for identity in chain(stored, (found for found in self._found if found not in stored)):
            is_column = identity.target.field is not None
            copies = [*twins.get(identity, ()), stored[identity]] if identity in stored else []
            if stale and identity in stale:
                for flow in copies if may_remove else ():
                    self._plan.remove(flow, _REMOVE_COLUMNS if is_column else _REMOVE_TABLES)
                continue
            for before in copies or (None,):
                flow = before or self._new(identity)
                updates = self._updates(identity, flow, kept.get(identity, set()))
                updates |= held_mark(before, is_held=not may_remove)
                desired = with_properties(flow, updates)
                self._plan.put(before, desired, _WRITE_COLUMNS if is_column else _WRITE_TABLES)
        return self._plan

    def _kept(self, stored: dict[_Identity, Flow]) -> dict[_Identity, set[str]]:
        """The environments that flows keep without being found there. A column flow keeps its table flow."""
        kept = {
            identity: environments
            for identity, flow in stored.items()
            if (environments := self._kept_environments(identity, flow))
        }
        for identity, environments in list(kept.items()):
            if identity.target.field and identity.of_tables in stored:
                unfound = environments - self._found_in(identity.of_tables)
                kept.setdefault(identity.of_tables, set()).update(unfound)
        return kept

    def _collect(self, instance: ActionInstance) -> None:
        for edge, facts in flows_of(self._project, instance):
            if isinstance(edge, TableEdge):
                source, target = map(self._table_end, edge)
                facts = facts._replace(used=self._spell_columns(edge.source, facts.used))
            else:
                source, target = map(self._column_end, edge)
            # Two projects that share a System can make both ends one entity.
            if source and target and source[:3] != target[:3]:
                identity = _Identity(instance.id, source, target)
                self._found[identity] = (
                    merge_facts(self._found[identity], facts) if identity in self._found else facts
                )

    def _table_end(self, table: TableName) -> End | None:
        key = self._cataloged.entity(self._plan, table)
        return End(*key) if key else None

    def _column_end(self, column: ColumnName) -> End | None:
        if end := self._ends.get(column):
            return end
        stored = self._cataloged.fields_of(column.table).get(fold(column.name))
        if stored is None:
            self._plan.lacks("fields", column)
            return None
        return self._ends.setdefault(column, End(*stored.key.entity, stored.key.name))

    def _spell_columns(self, table: TableName, used: frozenset[str]) -> frozenset[str]:
        # Where the columns are unknown, another repository may add fields after this one has synced.
        is_known = used and self._project.tables[table].schema.columns
        stored = self._cataloged.fields_of(table) if is_known else {}
        spelled = frozenset(
            (stored[fold(column)].key.name if fold(column) in stored else column) + dot + below
            for column, dot, below in (name.partition(".") for name in used)
        )
        return used if spelled == used else spelled  # Most are the same, and need not be held twice.

    def _found_in(self, identity: _Identity) -> frozenset[str]:
        found = self._found.get(identity)
        return found.environments if found else frozenset()

    def _kept_environments(self, identity: _Identity, flow: Flow) -> set[str]:
        """The environments where the flow was not found, and that is no proof that it has gone."""
        missing = properties.split(flow.properties, properties.ENVIRONMENTS) - self._found_in(identity)
        if not missing or is_switched_off(
            flow, self._pipeline.config, self._cataloged.systems.dataform_system
        ):
            return missing
        unread = self._guard.keeping_objects(self._plan, missing)
        evidence = decode_flow(flow.properties).evidence
        is_column = identity.target.field is not None
        return unread | {
            name for name in missing if self._could_miss(identity, name, evidence, columns=is_column)
        }

    def _could_miss(
        self, identity: _Identity, environment: str, evidence: Evidence | None, *, columns: bool
    ) -> bool:
        """Whether this read could have missed a flow that is stored with this evidence.

        With `columns`, missing some of the columns that pass between its tables counts too.
        """
        instance = self._instances.get((identity.action_id, environment))
        if instance is None or instance.action.disabled:
            return False
        if is_skipped_notebook(instance.action.kind, self._pipeline.config.capabilities):
            # Only the flows into the notebook's own entity are found without reading its code.
            return identity.target.system != self._cataloged.systems.dataform_system
        gaps = self._gaps_behind(instance, evidence)
        if gaps is None:
            return True
        sources, targets = (self._tables_at(end, gaps) for end in (identity.source, identity.target))
        has_table_flow = columns and environment in self._found_in(identity.of_tables)
        return any(could_hide(gap, sources, targets, columns=has_table_flow) for gap in gaps)

    def _gaps_behind(self, instance: ActionInstance, evidence: Evidence | None) -> list[Diagnostic] | None:
        """Those of the trace that gives such evidence. None for runs that were not all read."""
        lineage = self._project.lineage[instance]
        if evidence is not Evidence.RUNTIME:
            return lineage.trace.gaps
        history = lineage.history
        if not self._pipeline.config.capabilities.runtime_lineage or (history and history.warnings):
            return None
        return history.trace.gaps if history else lineage.trace.gaps

    def _tables_at(self, end: End, gaps: list[Diagnostic]) -> list[TableName]:
        named = (name for gap in gaps for name in (gap.target, gap.table) if name)
        return [name for name in named if self._cataloged.systems.key(name) == end.entity]

    def _new(self, identity: _Identity) -> Flow:
        action_id, source, target = identity
        description = f"{target} is fed from {source} by the Dataform action {action_id.split(':', 1)[1]}."
        name = shorten(f"{source} -> {target} [{action_id}]")
        return Flow(name, self._pipeline.repository.scope, source, target, description)

    def _updates(self, identity: _Identity, flow: Flow, kept: set[str]) -> dict[str, str | None]:
        updates: dict[str, str | None] = {
            properties.ACTION_ID: identity.action_id,
            properties.MISSING_SINCE: None,
        }
        found = self._found.get(identity)
        if found is None:
            return updates | {properties.ENVIRONMENTS: join(kept)}
        if flow.properties and (kept or self._may_read_more(identity, found, flow)):
            found = _added_to_stored(found, decode_flow(flow.properties), kept)
        if identity.source.field and identity.target.field and not found.paths:
            return updates | self._encode(found, "", "")  # Most column flows say the same.
        return updates | encode_flow(found, identity.source.field, identity.target.field)

    def _may_read_more(self, identity: _Identity, found: FlowFacts, flow: Flow) -> bool:
        """Whether the action may read more through this flow than was found."""
        if not self._guard.may_drop(*found.environments):
            return True
        if found.evidence is Evidence.SQL:
            if identity.action_id not in self._with_gaps:
                return False
            evidence = Evidence.SQL
        elif decode_flow(flow.properties).evidence is Evidence.RUNTIME:
            evidence = Evidence.RUNTIME
        else:
            return True
        return any(self._could_miss(identity, name, evidence, columns=True) for name in found.environments)


def _added_to_stored(found: FlowFacts, stored: FlowFacts, kept: set[str]) -> FlowFacts:
    """A read that may have missed something only adds to what is stored."""
    environments = found.environments | kept
    is_outranked = (stored.evidence or 0) > (found.evidence or 0)
    winner = stored if is_outranked or min(environments, key=environment_order) in kept else found
    # The first release listed a whole column where only some of its fields are read.
    in_part = {name.partition(".")[0] for name in found.used if "." in name}
    return winner._replace(
        evidence=stored.evidence if is_outranked else found.evidence,
        environments=environments,
        paths=found.paths | stored.paths,
        used=outermost(found.used | (stored.used - in_part)),
        filters=found.filters | stored.filters,
    )
