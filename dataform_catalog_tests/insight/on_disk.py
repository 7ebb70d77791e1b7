"""Repositories as compiled graphs, BigQuery as a file, and the embedded catalog: syncs with no server."""

import json

from dataform_catalog_tests.graphs import graph, write_graph
from dataform_catalog_tests.standins.bigquery import table_resource
from dataform_catalog_tests.world import Export, run_cli


class OnDisk:
    def __init__(self, folder, **capabilities):
        self.folder = folder
        self.capabilities = {"inferColumns": True, **capabilities}
        self.settings = {}
        self._tables, self._repositories = {}, {}

    def table(self, name, policy_tags=None, **columns):
        self._tables[name] = table_resource(f"acme.{name}", columns, policy_tags=policy_tags)

    def release(self, *actions, repository="shop", environment="production", **details):
        path = write_graph(self.folder / f"{repository}-{environment}.json", graph(*actions, **details))
        self._repositories.setdefault(repository, {})[environment] = {"path": path.name}

    def run(self, command, *arguments):
        (self.folder / "tables.json").write_text(json.dumps(list(self._tables.values())))
        local = [
            {"name": f"projects/acme/locations/local/repositories/{name}", "environments": environments}
            for name, environments in self._repositories.items()
        ]
        settings = {
            **self.settings,
            "dataform": {"local": local, **self.settings.get("dataform", {})},
            "bigquery": {"tablesFile": "tables.json"},
            "capabilities": {"bigQueryMetadata": bool(self._tables), **self.capabilities},
        }
        (self.folder / "catalog.yaml").write_text(json.dumps(settings))
        result = run_cli(command, "--config", self.folder / "catalog.yaml", *arguments)
        assert result.exit_code == 0, result.output
        return result.stdout

    def sync(self, *flags):
        """Returns the report, and checks that a second run changes nothing."""
        path, reports = self.folder / "report.json", []
        for dry in ((), ("--dry-run",)):
            self.run("sync", "--report", path, *flags, *dry)
            reports.append(json.loads(path.read_text()))
        assert reports[1]["changes"] == []
        return reports[0]

    def impact(self, *arguments):
        return Answer(json.loads(self.run("impact", "--json", *arguments)))

    def export(self):
        return Export(json.loads(self.run("export")))


class Answer(dict):
    """Names without `acme.`, and actions by their bare names."""

    def short(self, key):
        return [name.removeprefix("acme.") for name in self[key]]

    @property
    def actions(self):
        return sorted(action.rpartition(".")[2] for action in self["actions"])

    @property
    def gaps(self):
        return {(gap["code"], gap["table"].rpartition(".")[2]) for gap in self["gaps"]}
