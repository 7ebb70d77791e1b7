"""The jobs of the BigQuery stand-in: jobs.get, and jobs.list by parent.

bigquery.jobs.add("job-1", "insert d.b select * from d.a", failed("drop table d.c"), call("d.p", "..."))
"""

import itertools
from dataclasses import dataclass

from dataform_catalog_tests.standins.server import Answer

USER = "ann.runner@example.com"


@dataclass
class Statement:
    sql: str
    kind: str = "STATEMENT"
    has_failed: bool = False
    children: tuple = ()


def failed(sql):
    return Statement(sql, has_failed=True)


def expression(sql):
    """A condition, or a variable's value."""
    return Statement(sql, "EXPRESSION")


def call(procedure, *statements):
    return Statement(f"CALL {procedure}()", children=statements)


class Jobs:
    def __init__(self, stand_in):
        self.resources = {}
        """By id. Deleting one plays its expiry."""
        self.procedures = "nested"
        """Where a procedure's statements are listed: `nested` under its CALL, `flat`, or `both`."""
        self.rows = "full"
        """What a listing's rows hold: they are `full`, `bare`, or have their `text` and time alone."""
        self.unreachable = []
        self.permissions = {"get", "list", "listAll"}
        """Without listAll, other people's jobs are listed without their text."""
        self._stand_in = stand_in
        self._children = {}
        self._clock = itertools.count(1_700_000_000_000)

    def add(self, id_, *statements, project="acme", location="EU", script=True):
        """With `script=False`, its one statement is the job itself."""
        top = Statement("-- The generated script, with its untaken branches.", children=statements)
        with self._stand_in.lock:
            job = self._add(id_, top if script else statements[0], project, location, id_)
            if script:
                job["statistics"]["query"] = {"statementType": "SCRIPT"}
        return job

    def _add(self, id_, statement, project, location, top):
        statement = Statement(statement) if isinstance(statement, str) else statement
        error = {"errorResult": {"message": f"{USER} ran {statement.sql}"}} if statement.has_failed else {}
        job = self.resources[id_] = {
            "jobReference": {"projectId": project, "jobId": id_, "location": location},
            "user_email": USER,
            "configuration": {"jobType": "QUERY", "query": {"query": statement.sql}},
            "status": {"state": "DONE", **error},
            "statistics": {"creationTime": str(next(self._clock))},
        }
        if id_ != top:
            job["statistics"]["scriptStatistics"] = {"evaluationKind": statement.kind}
        parents = {"nested": {id_}, "flat": {top}, "both": {id_, top}}[self.procedures]
        for number, child in enumerate(statement.children):
            for parent in parents:
                listed = self._children.setdefault(parent, [])
                listed.append(f"{id_}_{number}")
                self.resources[parent]["statistics"]["numChildJobs"] = str(len(listed))
            self._add(f"{id_}_{number}", child, project, location, top)
        return job

    def serve(self, call, project, id_):
        if ("get" if id_ else "list") not in self.permissions:
            return self._stand_in.error(403, f"Access Denied: {USER} may not read jobs.")
        if not id_:
            return Answer(body=self._page(call))
        job, asked = self.resources.get(id_), {"projectId": project, "location": call.param("location", "US")}
        if job is None or not asked.items() <= job["jobReference"].items():
            return self._stand_in.error(404, f"Not found: Job {project}:{id_}")
        return Answer(body=self._shown(job))

    def _shown(self, job):
        return job if "listAll" in self.permissions else {key: job[key] for key in ("jobReference", "status")}

    def _page(self, call):
        ids = self._children.get(call.param("parentJobId"), []) if call.param("allUsers") else []
        jobs = [self.resources[id_] for id_ in reversed(ids) if id_ in self.resources]
        start = int(call.param("pageToken", 0))
        end = start + min(int(call.param("maxResults", 50)), self._stand_in.page_size)
        page = {"jobs": list(map(self._row, jobs[start:end])), "unreachable": self.unreachable}
        return page | ({"nextPageToken": str(end)} if end < len(jobs) else {})

    def _row(self, job):
        if self.rows == "full":
            return self._shown(job) | job["status"]
        time = {"creationTime": job["statistics"]["creationTime"]}
        text = {"configuration": job["configuration"], "statistics": time} if self.rows == "text" else {}
        return {"jobReference": job["jobReference"], **text}
