"""Random edits, crawls, steward edits and outages, with the promises checked after each sync."""

import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from dataform_catalog_tests.graphs import declaration, table, unique_key
from dataform_catalog_tests.standins.blindata import properties
from dataform_catalog_tests.world import World, resource_name

NAMES = ["t0", "t1", "t2"]
names = st.sampled_from(NAMES)
actions = st.none() | st.fixed_dictionaries(
    {
        "source": st.none() | st.sampled_from([*NAMES, "source"]),
        "description": st.sampled_from([None, "One", "Two"]),
        "disabled": st.booleans(),
    }
)
projects = st.dictionaries(names, actions.filter(bool))
outages = st.sampled_from([None, None, "repository a", "repository b", "bigquery", "errors", "blindata"])


class Catalogue(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.folder = tempfile.TemporaryDirectory()
        self.world = World(Path(self.folder.name)).__enter__()
        self.world.tables("d.source", *(f"d.{name}" for name in NAMES))
        self.projects = {"a": {}, "b": {}}
        self.stewarded = {}
        self.ever_documented = set()

    def teardown(self):
        self.world.__exit__()
        self.folder.cleanup()

    def release(self, repository):
        built = [declaration("d.source")]
        for name, action in self.projects[repository].items():
            text = action["description"] and f"{action['description']} by {repository}"
            if action["source"] is None:
                built.append(declaration(f"d.{name}", description=text))
            else:
                sql = f"select id from d.{action['source']}"
                built += [
                    table(f"d.{name}", sql, description=text, disabled=action["disabled"]),
                    unique_key(f"d.{name}", "id"),
                ]
            self.ever_documented |= {name} if text else set()
        self.world.release(*built, repository=repository)

    @initialize(a=projects, b=projects)
    def start(self, a, b):
        self.projects = {"a": a, "b": b}
        self.release("a"), self.release("b")

    @rule(repository=st.sampled_from("ab"), name=names, action=actions)
    def edit(self, repository, name, action):
        self.projects[repository].pop(name, None)
        self.projects[repository] |= {name: action} if action else {}
        self.release(repository)

    @rule(name=names)
    def crawl_and_steward(self, name):
        blindata = self.world.blindata
        found = blindata.all("entities", name=name) or [self.world.crawl(f"acme.d.{name}", {"id": "INT64"})]
        others = [one for one in found[0].get("additionalProperties") or [] if one["name"] != "steward"]
        self.stewarded[name] = {"team": {"code": name}, "description": f"Edited {name}"}
        blindata.edit(
            "entities",
            found[0],
            additionalProperties=others + properties(steward="ann"),
            **self.stewarded[name],
        )

    @rule(outage=outages, order=st.sampled_from([[()], [("a",), ("b",)], [("b",), ("a",)]]))
    def sync(self, outage, order):
        world, before = self.world, self.world.export()
        self.begin(outage)
        for repositories in order:
            world.sync(*repositories, may_fail=True)
        for service in world.services:
            service.faults.clear()
        self.release("a")
        after = world.export()
        self.check_never_worse(before, after)
        if outage in ("repository a", "errors"):
            assert flows(after, "a") == flows(before, "a"), "An outage never looks like a deletion."
        if outage is None:
            self.check_as_dataform_says(after)
            world.sync()
            assert world.blindata.writes == [], "A second run writes nothing."

    def begin(self, outage):
        world = self.world
        if outage == "errors":
            world.release(repository="a", errors=["definitions/broken.sqlx"])
        elif outage == "bigquery":
            world.bigquery.fail(403)
        elif outage == "blindata":
            world.blindata.fail(503, lambda call: call.method != "GET" and "flows" in call.path)
        elif outage:
            world.dataform.fail(403, lambda call: f"/repositories/{outage[-1]}" in call.path)

    def check_never_worse(self, before, after):
        assert before.names <= after.names
        for name in before.names:
            was, now = before.entity(name), after.entity(name)
            assert all(now[key] for key in ("type", "description") if was[key])
            assert [one for one in was["fields"] if one not in now["fields"]] == []
        for name, edits in self.stewarded.items():
            stored = self.world.blindata.one("entities", name=name)
            assert (stored["team"], after.properties(name)["steward"]) == (edits["team"], "ann")
            assert name in self.ever_documented or stored["description"] == edits["description"]

    def check_as_dataform_says(self, export):
        for repository, project in self.projects.items():
            live = {
                name: one["source"] for name, one in project.items() if one["source"] and not one["disabled"]
            }
            assert flows(export, repository) == {
                (source, name, field)
                for name, source in live.items()
                if source != name
                for field in (None, "id")
            }
            checks = [
                one for one in export["qualityChecks"] if f"/{repository}:" in one["code"] and one["enabled"]
            ]
            assert {one["entities"][0]["name"] for one in checks} == {
                name for name in project if project[name]["source"]
            }
        for name in NAMES:
            claims = {
                repository: project[name] for repository, project in self.projects.items() if name in project
            }
            if not claims:
                continue
            ranks = {key: 0 if one["source"] is None else 2 - one["disabled"] for key, one in claims.items()}
            owner, entity = max(ranks, key=lambda key: (ranks[key], key)), export.entity(name)
            assert entity["properties"]["dataformActionId"] == f"dataform:acme/eu/{owner}:acme.d.{name}"
            declarers = ", ".join(resource_name(key) for key in sorted(ranks) if ranks[key] == 0)
            assert entity["properties"].get("dataformDeclaredBy", "") == declarers
            if text := claims[owner]["description"]:
                assert entity["description"] == f"{text} by {owner}"


def flows(export, repository):
    return {
        (flow["from"]["name"], flow["to"]["name"], flow["to"]["field"])
        for flow in export["flows"]
        if f"/{repository}:" in flow["properties"]["dataformActionId"]
    }


TestPromises = Catalogue.TestCase
TestPromises.settings = settings(max_examples=10, stateful_step_count=12)
