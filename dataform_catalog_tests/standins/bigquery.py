"""A stand-in for BigQuery's tables, routines and jobs, and a builder of table resources."""

import re
import zlib

from dataform_catalog.names import TableName
from dataform_catalog_tests.standins.bigquery_jobs import Jobs
from dataform_catalog_tests.standins.server import Answer, StandIn

_ROUTE = re.compile(r"/bigquery/v2/projects/([^/]+)/datasets/([^/]+)/(tables|routines)(?:/([^/]+))?")
_JOBS = re.compile(r"/bigquery/v2/projects/([^/]+)/jobs(?:/([^/]+))?")
_LEGACY = {"INT64": "INTEGER", "FLOAT64": "FLOAT", "BOOL": "BOOLEAN", "STRUCT": "RECORD"}
_REASONS = {
    400: "invalid",
    401: "authError",
    403: "accessDenied",
    404: "notFound",
    429: "rateLimitExceeded",
    500: "internalError",
}


def table_resource(
    name,
    columns=(),
    *,
    type="TABLE",
    description=None,
    labels=None,
    descriptions=None,
    policy_tags=None,
    legacy_types=True,
):
    """A table as `bq show --format=json` prints it.

    `columns` maps names to GoogleSQL types. `descriptions` and `policy_tags` map a column, or a path such
    as `customer.email`, to one string.
    """
    project, dataset, table = TableName.parse(str(name))

    def field(path, sql_type):
        built = {"name": path[-1], "mode": "NULLABLE"}
        if sql_type.startswith("ARRAY<"):
            built["mode"], sql_type = "REPEATED", sql_type[6:-1].strip()
        base, inner = re.fullmatch(r"(\w+)(?:[<(](.*)[>)])?", sql_type, re.DOTALL).groups()
        built["type"] = _LEGACY.get(base, base) if legacy_types else base
        if base == "STRUCT":
            built["fields"] = [field([*path, child], kind) for child, kind in _members(inner)]
        elif base == "RANGE":
            built["rangeElementType"] = {"type": inner}
        elif inner:
            keys = {"STRING": ["maxLength"], "BYTES": ["maxLength"], "TIMESTAMP": ["timestampPrecision"]}
            built |= zip(keys.get(base, ["precision", "scale"]), re.findall(r"\d+", inner), strict=False)
        if text := (descriptions or {}).get(".".join(path)):
            built["description"] = text
        if tag := (policy_tags or {}).get(".".join(path)):
            built["policyTags"] = {"names": [tag]}
        return built

    fields = [field([column], sql_type) for column, sql_type in dict(columns).items()]
    resource = {
        "kind": "bigquery#table",
        "id": f"{project}:{dataset}.{table}",
        "tableReference": {"projectId": project, "datasetId": dataset, "tableId": table},
        "type": type,
        "description": description,
        "labels": labels and dict(labels),
        "schema": fields and {"fields": fields},
    }
    return {key: value for key, value in resource.items() if value}


def _members(text):
    """The (name, type) pairs of `a INT64, b STRUCT<c STRING, d DATE>`."""
    depth, members = 0, [""]
    for token in re.findall(r"`[^`]*`|.", text, re.DOTALL):
        depth += (token in "<(") - (token in ">)")
        if token == "," and depth == 0:
            members.append("")
        else:
            members[-1] += token
    pairs = [re.fullmatch(r"(`[^`]*`|\S+)\s+(.*)", member.strip(), re.DOTALL).groups() for member in members]
    return [(name.strip("`"), sql_type) for name, sql_type in pairs]


class BigQueryStandIn(StandIn):
    """Names are dotted strings or `TableName`s. Give `url` to the client as `bigquery.endpoint`."""

    def __init__(self, page_size=3):
        super().__init__()
        self.page_size = page_size
        self.tables = {}
        self.routines = {}
        self.jobs = Jobs(self)
        self.case_insensitive = set()
        """Datasets, as `project.dataset`, whose tables match in any case."""
        self._denied = set()

    def add_table(self, name, columns=(), **details):
        """Adds or replaces a table. Takes the arguments of `table_resource`, and returns the resource."""
        resource = table_resource(name, columns, **details)
        self.load([resource])
        return resource

    def load(self, resources):
        with self.lock:
            for resource in resources:
                reference = resource["tableReference"]
                name = TableName(reference["projectId"], reference["datasetId"], reference["tableId"])
                self.tables[name] = resource

    def add_routine(self, name, definition="SELECT 1", *, type="PROCEDURE", description=None, **fields):
        """`type` is BigQuery's, such as SCALAR_FUNCTION. Other keywords are fields of the resource."""
        name = TableName.parse(str(name))
        self.routines[name] = {
            "routineReference": dict(zip(("projectId", "datasetId", "routineId"), name, strict=True)),
            "routineType": type,
            "language": "SQL",
            "definitionBody": definition,
            **({"description": description} if description else {}),
            **fields,
        }

    def deny(self, name):
        """Answers 403 for a table or routine, or for all of a dataset (`p.d`) or project (`p`)."""
        self._denied.add(str(name))

    def allow(self, name):
        self._denied.remove(str(name))

    def drop(self, name):
        name = TableName.parse(str(name))
        with self.lock:
            del (self.tables if name in self.tables else self.routines)[name]

    def error(self, status, message="The stand-in was told to fail.", reason=None):
        detail = {"reason": reason or _REASONS.get(status, "backendError"), "message": message}
        return Answer(status, {"error": {"code": status, "message": message, "errors": [detail]}})

    def serve(self, call):
        if call.method == "GET" and (route := _JOBS.fullmatch(call.path)):
            return self.jobs.serve(call, *route.groups())
        route = _ROUTE.fullmatch(call.path)
        if call.method != "GET" or not route:
            return self.error(400, f"The stand-in does not serve {call.method} {call.path}")
        project, dataset, collection, item = route.groups()
        if self._denied & {project, f"{project}.{dataset}", f"{project}.{dataset}.{item}"}:
            permission = f"bigquery.{collection}.{'get' if item else 'list'}"
            return self.error(403, f"Access Denied: Permission {permission} denied (or it may not exist).")
        if collection == "routines":
            found = self.routines.get(TableName(project, dataset, item))
        elif item:
            found = self._table(TableName(project, dataset, item))
        else:
            found = self._page(project, dataset, call)
        if found is None:
            what = f"{collection[:-1].title()} {project}:{dataset}.{item}"
            return self.error(404, f"Not found: {what if item else f'Dataset {project}:{dataset}'}")
        return Answer(body=found)

    def _folding(self, project, dataset):
        insensitive = f"{project}.{dataset}".lower() in map(str.lower, self.case_insensitive)
        return str.lower if insensitive else str

    def _in_dataset(self, project, dataset):
        fold = self._folding(project, dataset)
        return [
            name for name in self.tables if (name.project, fold(name.dataset)) == (project, fold(dataset))
        ]

    def _table(self, asked):
        if asked in self.tables:
            return self.tables[asked]
        fold = self._folding(*asked[:2])
        for name in self._in_dataset(*asked[:2]):
            if fold(name.name) == fold(asked.name):
                return self.tables[name]
            # BigQuery makes up a table for a wildcard that matches anything at all.
            if asked.is_wildcard and name.name.startswith(asked.name[:-1]):
                return {**self.tables[name], "tableReference": table_resource(asked)["tableReference"]}
        return None

    def _page(self, project, dataset, call):
        # BigQuery promises no order.
        names = sorted(self._in_dataset(project, dataset), key=lambda name: zlib.crc32(name.name.encode()))
        if not names:
            return None
        start = int(call.param("pageToken", 0))
        end = start + min(int(call.param("maxResults", 50)), self.page_size)
        listed = ("kind", "id", "tableReference", "type", "labels")
        tables = [self.tables[name] for name in names[start:end]]
        page = {
            "tables": [{key: table[key] for key in listed if key in table} for table in tables],
            "totalItems": len(names),
        }
        return {**page, "nextPageToken": str(end)} if end < len(names) else page
