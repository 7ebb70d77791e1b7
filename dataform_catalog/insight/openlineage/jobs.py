"""An action in one environment, with all that it reads and writes."""

from collections import defaultdict
from dataclasses import dataclass, field

from dataform_catalog.dataform.snapshot import Kind
from dataform_catalog.diagnostics import Code
from dataform_catalog.names import SCOPE_PREFIX
from dataform_catalog.project.graph import Action, Graph, Link, LinkKind
from dataform_catalog.project.graph.records import MODEL

_WITHOUT_FLOWS = (Kind.DECLARATION, Kind.ASSERTION)


@dataclass
class Job:
    action_id: str
    environment: str
    actions: list[Action] = field(default_factory=list)
    """Empty if only its flows are cataloged, as when another repository owns its table."""
    links: list[Link] = field(default_factory=list)
    inputs: set[str] = field(default_factory=set)
    outputs: set[str] = field(default_factory=set)

    @property
    def name(self) -> str:
        return f"{self.action_id.removeprefix(SCOPE_PREFIX)}@{self.environment}"

    @property
    def gaps(self) -> set[Code]:
        return {gap.code for action in self.actions for gap in action.gaps}


def jobs_of(graph: Graph) -> list[Job]:
    """Declarations, assertions and disabled actions move no data. Other tools' flows are left out."""
    actions: defaultdict[tuple[str, str], list[Action]] = defaultdict(list)
    links: defaultdict[tuple[str, str], list[Link]] = defaultdict(list)
    for action in (action for records in graph.actions.values() for action in records):
        for environment in action.environments:
            actions[action.id, environment].append(action)
    for link in graph.links:
        if link.kind is LinkKind.FLOW and link.source.table == link.target.table:
            continue  # A consumer would draw it as a cycle.
        for environment in link.flow.environments if link.action else ():
            links[link.action, environment].append(link)
    jobs = [Job(*key, actions[key], links[key]) for key in sorted({*actions, *links})]
    return [_with_datasets(job, graph) for job in jobs if _moves_data(job)]


def _moves_data(job: Job) -> bool:
    return Code.ACTION_DISABLED not in job.gaps and all(one.kind not in _WITHOUT_FLOWS for one in job.actions)


def _with_datasets(job: Job, graph: Graph) -> Job:
    def is_dataset(name: str) -> bool:
        return name in graph.tables and (graph.tables[name].holds_data or graph.tables[name].type == MODEL)

    written = {link.target.table for link in job.links if link.kind is LinkKind.FLOW}
    written.update(
        graph.spell(name) for one in job.actions for name in (one.entity, *one.creates, *one.writes)
    )
    job.outputs = set(filter(is_dataset, written))
    # An incremental table reads itself, which a consumer would draw as a cycle.
    read = {
        link.source.table
        for link in job.links
        if link.kind is LinkKind.FLOW or link.source.table not in written
    }
    job.inputs = set(filter(is_dataset, read))
    return job
