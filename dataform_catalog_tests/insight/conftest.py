import json

import pytest

from dataform_catalog_tests.graphs import graph, write_graph
from dataform_catalog_tests.world import run_cli


@pytest.fixture(params=[False, True], ids=["blindata", "embedded"])
def either(request, new_world):
    """A world with each catalog in turn."""
    return new_world(embedded=request.param)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def run_diff(folder):
    """Takes each version as a list of actions or a whole graph."""

    def run(old, new, *flags):
        paths = [
            write_graph(folder / name, graph(*version) if isinstance(version, list) else version)
            for name, version in (("old.json", old), ("shop.json", new))
        ]
        return run_cli("diff", *paths, *flags)

    return run


@pytest.fixture
def diff(run_diff):
    """The JSON, with `breaks` as the readers' bare names by removed name."""

    def run(old, new, *flags):
        result = run_diff(old, new, "--json", *flags)
        found = json.loads(result.stdout)
        assert result.exit_code == (1 if found["breaking"] else 0)
        found["breaks"] = {
            one["name"].removeprefix("acme."): [action.rpartition(".")[2] for action in one["actions"]]
            for one in found["breaking"]
        }
        found["codes"] = {(warning["side"], warning["code"]) for warning in found["warnings"]}
        return found

    return run
