"""After any history and a kill at any write, `revert` restores all that nobody has changed since."""

import shutil
import tempfile
from contextlib import closing, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dataform_catalog.catalog.backends import open_catalog
from dataform_catalog.catalog.protocol import Change
from dataform_catalog.publish.revert import Revert
from dataform_catalog.publish.sweep import Options, Progress, Sweep
from dataform_catalog_tests.graphs import notebook, table, unique_key
from dataform_catalog_tests.standins.server import LOST_ANSWER, RESET
from dataform_catalog_tests.world import World

NAMES = ["t0", "t1"]
actions = st.fixed_dictionaries(
    {
        "source": st.sampled_from(["a", "b"]),
        "text": st.sampled_from([None, "One", "Two"]),
        "key": st.sampled_from([None, "id", "x"]),
        "notebook": st.booleans(),
    }
)
projects = st.dictionaries(st.sampled_from(NAMES), actions, min_size=1)
edits = st.lists(st.integers(0, 99), max_size=3)


def release(world, project):
    built = []
    for name, action in project.items():
        text = action["text"]
        sql = f"select id, x from raw.{action['source']}"
        built.append(table(f"d.{name}", sql, description=text, columns={"id": text}, tags=text and [text]))
        built += [unique_key(f"d.{name}", action["key"])] if action["key"] else []
        built += [notebook(f"nb.{name}", "x = 1", dependencies=[f"d.{name}"])] if action["notebook"] else []
    world.release(*built)


def objects(catalog):
    entities = [entity for system in catalog.systems() for entity in catalog.entities_of(system.name)]
    checks = [check for suite in catalog.suites() for check in catalog.checks(suite.code)]
    found = (*entities, *catalog.fields([entity.key for entity in entities]), *catalog.flows(), *checks)
    return {(obj.kind, str(obj.key)): obj for obj in found}


def values(world):
    """Each object's attributes and properties, and its team."""
    with closing(open_catalog(world.config, world.patience)) as catalog:
        found = {
            key: {name: getattr(obj, name) for name in obj.__slots__ if name != "properties"} | obj.properties
            for key, obj in objects(catalog).items()
        }
    for flow in world.blindata.all("flows"):
        found["flow", flow["name"]]["team"] = flow.get("team")
    return found


def edit(world, picks, text):
    with closing(open_catalog(world.config, world.patience)) as catalog:
        stored = [obj for _, obj in sorted(objects(catalog).items())]
        picked = [stored[index] for index in {pick % len(stored) for pick in picks}] if stored else []
        catalog.apply([Change(obj, replace(obj, description=text)) for obj in picked], lambda *_: None)


class Killed(BaseException):
    pass


def sync_and_kill(world, write):
    """The journal is left as it was at that write, which lands, and no later one does."""
    journal, copy, writes = world.folder / "journal", world.folder / "copy", count()

    def is_last():
        return next(writes) == write and shutil.copytree(journal, copy)

    def inject(call):
        return RESET if copy.exists() else LOST_ANSWER if call.method != "GET" and is_last() else None

    class Killer(Progress):
        def applied(self, change):
            if world.embedded and is_last():
                raise Killed

    world.blindata.faults.append(inject)
    sweep = Sweep(world.config, Options(), Killer(), replace(world.patience, attempts=1))
    with suppress(Killed):
        sweep.run()
    world.blindata.faults.clear()
    if copy.exists():
        shutil.rmtree(journal)
        copy.rename(journal)
    return sweep.report.run_id if (journal / sweep.report.run_id).exists() else None


@pytest.mark.parametrize("embedded", [True, False])
@settings(max_examples=20)
@given(st.lists(st.tuples(projects, edits), min_size=1, max_size=2), projects, st.integers(0, 24), edits)
def test_revert_restores_what_the_run_replaced_and_nobody_changed_since(
    embedded, history, last, write, later
):
    with tempfile.TemporaryDirectory() as folder, World(Path(folder), embedded=embedded) as world:
        world.configure(journal={"path": "journal"}, cleanup={"enabled": True, "graceDays": 0})
        world.tables("raw.a", "raw.b", "d.t0", "d.t1", id="INT64", x="INT64")
        for project, picks in history:
            release(world, project)
            world.sync()
            edit(world, picks, "Earlier")
        for flow in world.blindata.all("flows"):
            world.blindata.edit("flows", flow, team={"code": "sales"})
        before = values(world)
        release(world, last)
        run_id = sync_and_kill(world, write)
        after = values(world)
        edit(world, later, "Later")
        edited = values(world)
        if run_id:
            Revert(world.config, run_id, patience=world.patience).run()
        reverted = values(world)

    for key, was in before.items():
        since = {name: value for name, value in edited.get(key, {}).items() if value != after[key].get(name)}
        assert reverted[key] == was | since
    edited_flows = {(one["source"][:3], one["target"][:3]) for one in edited.values() if is_edited_flow(one)}
    for key in after.keys() - before.keys():
        if key[0] == "flow":
            is_needed = (edited[key]["source"][:3], edited[key]["target"][:3]) in edited_flows
            stays = is_edited_flow(edited[key]) or (is_needed and not edited[key]["target"].field)
            assert (key in reverted) == stays
        elif key[0] == "qualityCheck":
            assert not reverted[key]["enabled"]
        else:
            assert reverted[key] == edited[key]


def is_edited_flow(values):
    return "source" in values and values["description"] == "Later"
