"""The three stand-ins and a configuration that points at them, for tests of whole syncs."""

import io
import json
import os
from contextlib import ExitStack, closing
from unittest import mock

from click.testing import CliRunner

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.export import export
from dataform_catalog.cli import main
from dataform_catalog.config import parse_config
from dataform_catalog.publish.sweep import Options, Sweep
from dataform_catalog_tests.graphs import graph
from dataform_catalog_tests.standins import QUICK
from dataform_catalog_tests.standins.bigquery import BigQueryStandIn
from dataform_catalog_tests.standins.blindata import BlindataStandIn, properties
from dataform_catalog_tests.standins.dataform import DataformStandIn


def resource_name(repository):
    return repository if "/" in repository else f"projects/acme/locations/eu/repositories/{repository}"


class World:
    def __init__(self, folder, embedded=False, **switches):
        self.folder = folder
        self.embedded = embedded
        self.patience = QUICK
        self.dataform = DataformStandIn(page_size=50)
        self.bigquery = BigQueryStandIn(page_size=50)
        self.blindata = BlindataStandIn(**switches)
        self.services = (self.dataform, self.bigquery, self.blindata)

    def __enter__(self):
        self._stack = ExitStack()
        for service in self.services:
            self._stack.enter_context(service)
        self._stack.enter_context(mock.patch.dict(os.environ, self.blindata.environment()))
        self.settings = {
            "dataform": {"projects": ["acme"], "locations": ["eu"], "endpoint": self.dataform.url},
            "bigquery": {"endpoint": self.bigquery.url},
            **({} if self.embedded else {"blindata": self.blindata.settings()}),
        }
        return self

    def __exit__(self, *exception):
        self._stack.close()

    def configure(self, **sections):
        for name, section in sections.items():
            self.settings[name] = self.settings.get(name, {}) | section

    @property
    def config(self):
        return parse_config(self.settings, self.folder)

    def release(self, *actions, repository="shop", environment="production", errors=(), **details):
        name = resource_name(repository)
        if self.dataform.resource(name) is None:
            self.dataform.add_repository(name)
        return self.dataform.release(name, environment, graph(*actions, errors=errors), **details)

    def tables(self, *names, **columns):
        """Adds tables with the same columns to BigQuery. A name with no project is in acme."""
        for name in names:
            self.bigquery.add_table(
                name if name.count(".") > 1 else f"acme.{name}", columns or {"id": "INT64"}
            )

    def crawl(self, name, columns=None, **raw):
        """Stores a table as a BigQuery crawl does, and returns its raw entity."""
        project, schema, table = name.split(".")
        system = next(iter(self.blindata.all("systems", name=project)), None) or self.blindata.seed(
            "systems", name=project, additionalProperties=properties(bigQueryProjectId=project)
        )
        entity = self.blindata.seed("entities", system=system, schema=schema, name=table, **raw)
        for position, (column, type_) in enumerate((columns or {}).items(), start=1):
            self.blindata.seed(
                "fields", physicalEntity=entity, name=column, type=type_, ordinalPosition=position
            )
        return entity

    def edit(self, resource, name, /, **raw):
        """Plays a steward."""
        self.blindata.edit(resource, self.blindata.one(resource, name=name), **raw)

    def sync(self, *repositories, may_fail=False, **options):
        """Returns the report. The stand-ins' `calls` are then those of this sync."""
        for service in self.services:
            service.calls.clear()
        written = io.StringIO()
        Sweep(self.config, Options(repositories, **options), patience=self.patience).run().write_json(written)
        report = Report(json.loads(written.getvalue()))
        assert may_fail or report["status"] != "failed", report
        assert self.dataform.writes == self.bigquery.writes == []
        return report

    def settle(self, *repositories, **options):
        """Syncs, checks that a second run writes nothing, and returns the export."""
        self.report = self.sync(*repositories, **options)
        again = self.sync(*repositories, **options)
        assert again["changes"] == []
        assert [(call.method, call.body) for call in self.blindata.writes] == []
        return self.export()

    def export(self):
        with closing(open_catalog(self.config, self.patience)) as catalog:
            return Export(export(catalog))

    def write_config(self):
        path = self.folder / "catalog.yaml"
        path.write_text(json.dumps(self.settings), encoding="utf-8")
        return path

    def run(self, command, *arguments):
        return run_cli(command, "--config", self.write_config(), *arguments)


def run_cli(*arguments):
    return CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)


class Report(dict):
    @property
    def codes(self):
        return {warning["code"] for warning in self["warnings"]}

    def warnings(self, code):
        return [warning for warning in self["warnings"] if warning["code"] == code]

    def repository(self, repository="shop"):
        (found,) = (one for one in self["repositories"] if one["name"] == resource_name(repository))
        return found


class Export(dict):
    """Names are dotted endings, such as `orders` or `staging.orders`."""

    @property
    def names(self):
        return {dotted(entity) for entity in self["entities"]}

    def entity(self, name):
        (found,) = (entity for entity in self["entities"] if f".{dotted(entity)}".endswith(f".{name}"))
        return found

    def properties(self, name):
        return self.entity(name)["properties"]

    def fields(self, name):
        return {field["name"]: field for field in self.entity(name)["fields"]}

    def _flows(self, of_columns):
        return {
            " > ".join(
                ".".join(filter(None, (end["name"], end["field"]))) for end in (flow["from"], flow["to"])
            ): flow["properties"]
            for flow in self["flows"]
            if bool(flow["to"]["field"]) == of_columns
        }

    @property
    def table_flows(self):
        """Properties by `source > target`, with bare table names."""
        return self._flows(of_columns=False)

    @property
    def column_flows(self):
        return self._flows(of_columns=True)

    @property
    def checks(self):
        return {check["name"]: check for check in self["qualityChecks"]}


def dotted(entity):
    return f"{entity['system']}.{entity['schema']}.{entity['name']}"
