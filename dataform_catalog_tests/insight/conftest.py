import json

import pytest

from dataform_catalog_tests.graphs import graph, write_graph
from dataform_catalog_tests.insight.on_disk import OnDisk
from dataform_catalog_tests.world import run_cli


@pytest.fixture(params=[False, True], ids=["blindata", "embedded"])
def either(request, new_world):
    """A world with each catalog in turn."""
    return new_world(embedded=request.param)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def brief(finding):
    return finding["code"], (finding["action"] or "").removeprefix("acme.")


@pytest.fixture
def run_check(folder):
    """Takes a list of actions or a whole graph."""

    def run(project, *flags):
        compiled = graph(*project) if isinstance(project, list) else project
        return run_cli("check", write_graph(folder / "shop.json", compiled), *flags)

    return run


@pytest.fixture
def check(run_check):
    """Each finding as its code and its action."""

    def run(project, *flags):
        result = run_check(project, "--json", *flags)
        findings = json.loads(result.stdout)["findings"]
        assert result.exit_code == int(any(finding["severity"] == "error" for finding in findings))
        return [brief(finding) for finding in findings]

    return run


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
        assert result.exit_code == (1 if found["breaking"] or found["errors"] else 0)
        found["breaks"] = {
            one["name"].removeprefix("acme."): [action.rpartition(".")[2] for action in one["actions"]]
            for one in found["breaking"]
        }
        found["codes"] = {(warning["side"], warning["code"]) for warning in found["warnings"]}
        found["new"] = [brief(error) for error in found["errors"]]
        return found

    return run


@pytest.fixture
def disk(tmp_path):
    return OnDisk(tmp_path)
