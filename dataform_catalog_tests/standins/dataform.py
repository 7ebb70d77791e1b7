"""The Dataform v1 API, serving graphs from `dataform_catalog_tests.graphs` or from the real CLI.

    with DataformStandIn() as dataform:
        shop = dataform.add_repository("projects/acme/locations/eu/repositories/shop")
        dataform.release(shop, "production", graph(table("staging.orders")), commit="c0ffee")
        dataform.invoke(shop, "production", states={"staging.orders": "FAILED"})

Point `dataform.endpoint` at `url`. Keywords that a method does not name are fields of the API's resource.
"""

import itertools
import uuid
from datetime import UTC, datetime, timedelta

from dataform_catalog_tests.standins.server import Answer, StandIn

PROJECT_NUMBER = "123456789012"
_STATUSES = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
_ACTION_STATES = ["PENDING", "RUNNING", "SKIPPED", "DISABLED", "SUCCEEDED", "CANCELLED", "FAILED", "QUEUED"]
_ORDERS = {"compilationResults": {"name": "name", "create_time": "createTime"}}


class _Enum(str):
    """Served as its name, or as its number when `$alt` asks for that."""

    def __new__(cls, name, names):
        value = super().__new__(cls, name)
        value.number = names.index(name)
        return value


class DataformStandIn(StandIn):
    def __init__(self, page_size=3):
        super().__init__()
        self.page_size = page_size
        """The most that a page holds, whatever the client asks for."""
        self.locations = ["europe-west1", "us-central1"]
        """With the locations of the repositories, those that exist."""
        self.unreachable = set()
        """Locations whose repositories are left out of a listing, which says so on its first page."""
        self.is_regional = False
        """Whether each location is served only under `url/<location>`."""
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        """Moves a minute at each compilation and invocation."""
        self.collections = {}
        """Resources by id, under the name of their collection."""
        self.actions = {}
        """The actions of each compilation and invocation, by its name."""
        self._serial = itertools.count(1)

    def add_repository(self, name, git_url=None, default_branch="main", **fields):
        name = str(name)
        if git_url:
            fields["gitRemoteSettings"] = {"url": git_url, "effectiveDefaultBranch": default_branch}
        self._put(name, fields)
        return name

    def delete_repository(self, name):
        self.delete(name)

    def delete(self, name):
        """Deletes any resource, with all that lies under it."""
        collection, _, id_ = str(name).rpartition("/")
        with self.lock:
            del self.collections[collection][id_]
            for store in (self.collections, self.actions):
                for key in [key for key in store if f"{key}/".startswith(f"{name}/")]:
                    del store[key]

    def resource(self, name):
        """The stored resource, which a test may edit."""
        collection, _, id_ = str(name).rpartition("/")
        return self.collections.get(collection, {}).get(id_)

    def release(self, repository, environment, graph=None, *, commit="c0ffee", overrides=None, **fields):
        """Puts a release config, with `graph` as its live compilation, whose name is returned."""
        name = f"{repository}/releaseConfigs/{environment}"
        config = {"gitCommitish": "main", "codeCompilationConfig": overrides or {}, **fields}
        compilation = None
        with self.lock:
            if graph is not None:
                compilation = self.compile(
                    repository, graph, release_config=environment, commit=commit, overrides=overrides
                )
                config["releaseCompilationResult"] = _by_number(compilation)
            self._put(name, config)
        return compilation

    def add_workflow(self, repository, workflow, environment, **fields):
        release_config = _by_number(f"{repository}/releaseConfigs/{environment}")
        self._put(f"{repository}/workflowConfigs/{workflow}", {"releaseConfig": release_config, **fields})

    def compile(
        self,
        repository,
        graph,
        *,
        git_commitish="main",
        release_config=None,
        workspace=None,
        commit="c0ffee",
        overrides=None,
    ):
        """Adds a compilation that is not live, and returns its name. `overrides` are in camelCase."""
        name = f"{repository}/compilationResults/{uuid.uuid5(uuid.NAMESPACE_OID, str(next(self._serial)))}"
        if workspace:
            source = {"workspace": _by_number(f"{repository}/workspaces/{workspace}")}
        elif release_config:
            source = {"releaseConfig": _by_number(f"{repository}/releaseConfigs/{release_config}")}
        else:
            source = {"gitCommitish": git_commitish}
        settings = {key: value for key, value in graph.get("projectConfig", {}).items() if key != "warehouse"}
        errors = [
            _pick(error, "message", "stack", "actionTarget", path="fileName")
            for error in graph.get("graphErrors", {}).get("compilationErrors", [])
        ]
        compilation = {
            **source,
            "codeCompilationConfig": settings | (overrides or {}),
            "resolvedGitCommitSha": None if workspace else commit,
            "dataformCoreVersion": graph.get("dataformCoreVersion"),
            "compilationErrors": errors,
            "createTime": _stamp(self._tick()),
        }
        with self.lock:
            self.actions[name] = api_actions(graph)
            self._put(name, compilation)
        return name

    def invoke(
        self,
        repository,
        environment=None,
        *,
        compilation=None,
        workflow=None,
        states=None,
        only=None,
        at=None,
    ):
        """Runs `compilation`, or the live one of `environment`, and returns the invocation's name.

        Actions succeed unless `states` says otherwise. It and `only` take any dotted ending of a target.
        """
        if compilation is None:
            live = self.resource(f"{repository}/releaseConfigs/{environment}")["releaseCompilationResult"]
            compilation = f"{repository}/compilationResults/{live.rpartition('/')[2]}"
        at, serial = at or self._tick(), next(self._serial)
        name = f"{repository}/workflowInvocations/{int(at.timestamp())}-{serial:08}"
        runs = []
        for action in self.actions[compilation]:
            dotted = "." + ".".join(action["target"].get(part, "") for part in ("database", "schema", "name"))
            if "declaration" in action or not (only is None or any(dotted.endswith(f".{o}") for o in only)):
                continue
            given = [state for ending, state in (states or {}).items() if dotted.endswith(f".{ending}")]
            disabled = any(isinstance(part, dict) and part.get("disabled") for part in action.values())
            state = given[0] if given else "DISABLED" if disabled else "SUCCEEDED"
            runs.append(_action_run(action, state, at, f"job-{serial}-{len(runs)}"))
        source = f"{repository}/workflowConfigs/{workflow}" if workflow else compilation
        state = "FAILED" if any(run["state"] == "FAILED" for run in runs) else "SUCCEEDED"
        invocation = {
            "workflowConfig" if workflow else "compilationResult": _by_number(source),
            "resolvedCompilationResult": _by_number(compilation),
            "state": _Enum(state, [None, "RUNNING", "SUCCEEDED", "CANCELLED", "FAILED"]),
            "invocationTiming": {"startTime": _stamp(at), "endTime": _stamp(at + timedelta(seconds=30))},
            "privateResourceMetadata": {"userScoped": "workspace" in self.resource(compilation)},
        }
        with self.lock:
            self.actions[name] = runs
            self._put(name, invocation)
        return name

    def error(self, status, message="The stand-in was told to fail.", reason=None, **metadata):
        info = {"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": reason, "metadata": metadata}
        details = [info] if reason else []
        error = {"code": status, "status": _STATUSES.get(status, "UNAVAILABLE"), "message": message}
        return Answer(status, {"error": {**error, "details": details}})

    def serve(self, call):
        if call.method != "GET":
            return self.error(403, "A viewer cannot write.")
        region, _, name = call.path.partition("/v1/")
        if self.is_regional and f"/locations{region}/" not in name:
            return self.error(400, "This endpoint serves another location.")
        match name.removesuffix(":query").split("/"):
            case ["projects", project, "locations"]:
                rows = [{"name": f"{name}/{id_}", "locationId": id_} for id_ in self._locations(project)]
                return self._page(call, "locations", rows)
            case ["projects", project, "locations", location, *_] if location not in self._locations(project):
                return self.error(403, f"Location {location} is not found or access is unauthorized.")
            case ["projects", _, "locations", location, "repositories"] if location in self.unreachable:
                if call.param("pageToken"):
                    return Answer(body={})
                return Answer(body={"unreachable": [location], "nextPageToken": "last"})
            case ["projects", _, "locations", _, "repositories"]:
                return self._list(call, name)
            case ["projects", *_, kind, _] if name.endswith(":query"):
                if (actions := self.actions.get(name.removesuffix(":query"))) is not None:
                    return self._page(call, f"{kind.removesuffix('s')}Actions", actions)
            case ["projects", _, "locations", _, "repositories", _, _]:
                if self.resource(name.rpartition("/")[0]):
                    return self._list(call, name)
            case _ if self.resource(name):
                return Answer(body=_wire(self.resource(name), call))
        return self.error(404, "Requested entity was not found.")

    def _locations(self, project):
        used = {name.split("/")[3] for name in self.collections if name.startswith(f"projects/{project}/")}
        return sorted({*self.locations, *used})

    def _list(self, call, collection):
        kind = collection.rpartition("/")[2]
        field, _, direction = call.param("orderBy", "name").partition(" ")
        key = _ORDERS.get(kind, {"name": "name"}).get(field)
        if key is None or call.param("filter"):
            return self.error(400, "Unsupported order or filter.")
        rows = self.collections.get(collection, {}).values()
        return self._page(call, kind, sorted(rows, key=lambda row: row[key], reverse=direction == "desc"))

    def _page(self, call, key, rows):
        start = int(call.param("pageToken", "t/0").removeprefix("t/"))
        end = start + min(self.page_size, int(call.param("pageSize", self.page_size)))
        page = {key: rows[start:end], "nextPageToken": f"t/{end}" if end < len(rows) else None}
        return Answer(body=_wire(page, call))

    def _put(self, name, fields):
        collection, _, id_ = name.rpartition("/")
        with self.lock:
            self.collections.setdefault(collection, {})[id_] = {"name": name, **fields}

    def _tick(self):
        self.now += timedelta(minutes=1)
        return self.now


def _by_number(name):
    """References hold the project's number where names hold its id."""
    return f"projects/{PROJECT_NUMBER}/{name.split('/', 2)[2]}"


def _stamp(moment):
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _wire(value, call):
    """Protobuf's JSON leaves out default values, but keeps empty messages."""
    if isinstance(value, dict):
        return {key: _wire(item, call) for key, item in value.items() if item or item == {}}
    if isinstance(value, list | tuple):
        return [_wire(item, call) for item in value]
    return (
        value.number if isinstance(value, _Enum) and "enum-encoding=int" in call.param("$alt", "") else value
    )


def _pick(source, *same, **renamed):
    names = {name: name for name in same} | renamed
    return {name: source[key] for name, key in names.items() if key in source}


def _action_run(action, state, at, job_id):
    ran = state not in ("PENDING", "QUEUED", "SKIPPED", "DISABLED")
    kind = next((kind for kind in ("notebook", "dataPreparation") if kind in action), "bigquery")
    end = None if state == "RUNNING" else _stamp(at + timedelta(seconds=20))
    return {
        **_pick(action, "target", "canonicalTarget"),
        "state": _Enum(state, _ACTION_STATES),
        "failureReason": "Query error: it went wrong." if state == "FAILED" else None,
        "invocationTiming": {"startTime": _stamp(at + timedelta(seconds=5)), "endTime": end} if ran else {},
        f"{kind}Action": {"jobId": job_id if ran else None},
    }


def api_actions(graph):
    """The actions of a CLI graph, as `compilationResults.query` gives them."""
    return [
        {
            **_pick(action, "target", "canonicalTarget", filePath="fileName"),
            kind: _pick(
                action, "dependencyTargets", "disabled", "tags", relationDescriptor="actionDescriptor"
            )
            | particulars(action),
        }
        for section, (kind, particulars) in _SECTIONS.items()
        for action in graph.get(section, [])
    ]


def _relation(action):
    kind = "MATERIALIZED_VIEW" if action.get("materialized") else action["enumType"]
    bigquery = action.get("bigquery", {})
    relation = {
        "relationType": _Enum(
            kind.replace("INCREMENTAL", "INCREMENTAL_TABLE"),
            [None, "TABLE", "VIEW", "INCREMENTAL_TABLE", "MATERIALIZED_VIEW"],
        ),
        **_pick(action, selectQuery="query", preOperations="preOps", postOperations="postOps"),
        **_pick(bigquery, "storageUri", partitionExpression="partitionBy", clusterExpressions="clusterBy"),
    }
    if bigquery.get("tableFormat") == "ICEBERG":
        relation["tableFormat"] = _Enum("ICEBERG", [None, "ICEBERG"])
    if kind == "INCREMENTAL":
        relation["incrementalTableConfig"] = _pick(
            action,
            incrementalSelectQuery="incrementalQuery",
            incrementalPreOperations="incrementalPreOps",
            incrementalPostOperations="incrementalPostOps",
            uniqueKeyParts="uniqueKey",
            refreshDisabled="protected",
        ) | _pick(bigquery, "updatePartitionFilter")
    return relation


def _data_preparation(action):
    if "dataPreparationYaml" in action:
        return {"contentsYaml": action["dataPreparationYaml"]}
    load = {mode: _pick(settings, column="columnName") for mode, settings in action.get("load", {}).items()}
    return {"contentsSql": {"query": action.get("query"), "load": load}}


_SECTIONS = {
    "tables": ("relation", _relation),
    "operations": ("operations", lambda action: _pick(action, "queries", "hasOutput")),
    "assertions": ("assertion", lambda action: _pick(action, "parentAction", selectQuery="query")),
    "declarations": ("declaration", lambda action: {}),
    "notebooks": ("notebook", lambda action: _pick(action, contents="notebookContents")),
    "dataPreparations": ("dataPreparation", _data_preparation),
    "tests": ("bigqueryUnitTest", lambda action: _pick(action, "testQuery", "expectedOutputQuery")),
    "propertyGraphs": ("propertyGraph", lambda action: {}),
}
