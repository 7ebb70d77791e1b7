"""One event for each action and environment."""

import json
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import lru_cache
from uuid import NAMESPACE_URL, uuid5

from openlineage.client import event_v2
from openlineage.client.serde import Serde

from dataform_catalog.config import EventKind, FormulaSetting
from dataform_catalog.insight.openlineage.facets import (
    BIGQUERY,
    PRODUCER,
    Input,
    column_inputs,
    job_facets,
    lineage_facets,
    table_facets,
)
from dataform_catalog.insight.openlineage.jobs import Job, jobs_of
from dataform_catalog.project.graph import Graph

JOB_NAMESPACE = "dataform"

Event = event_v2.JobEvent | event_v2.RunEvent


def events_of(graph: Graph, kind: EventKind, formulas: FormulaSetting) -> Iterator[Event]:
    now = datetime.now(UTC).isoformat(timespec="milliseconds")
    described = lru_cache(maxsize=256)(lambda name: table_facets(graph.tables[name]))
    for job in jobs_of(graph):
        columns = sorted(column_inputs(job))
        by_table = defaultdict(list)
        for one in columns:
            by_table[one.target.table].append(one)
        subject = event_v2.Job(JOB_NAMESPACE, job.name, job_facets(job, graph))
        inputs = [
            event_v2.InputDataset(BIGQUERY, name, facets=dict(described(name))) for name in sorted(job.inputs)
        ]
        outputs = [
            event_v2.OutputDataset(
                BIGQUERY,
                name,
                facets=described(name) | lineage_facets(job, graph.tables[name], by_table[name], formulas),
            )
            for name in sorted(job.outputs)
        ]
        if kind == "job":
            yield event_v2.JobEvent(
                eventTime=now, producer=PRODUCER, job=subject, inputs=inputs, outputs=outputs
            )
        else:
            yield event_v2.RunEvent(
                eventTime=now,
                producer=PRODUCER,
                eventType=event_v2.RunState.COMPLETE,
                run=event_v2.Run(_run_id(job, columns)),
                job=subject,
                inputs=inputs,
                outputs=outputs,
            )


def to_line(event: Event) -> str:
    return Serde.to_json(event)


def _run_id(job: Job, columns: list[Input]) -> str:
    """The same while the lineage is, so that a consumer does not show each sync as a run."""
    lineage = json.dumps([job.name, sorted(job.inputs), sorted(job.outputs), columns])
    return str(uuid5(NAMESPACE_URL, f"urn:dataform-catalog:{lineage}"))
