import json
import sys

import pytest

from dataform_catalog_tests.dataform.support import SHOP
from dataform_catalog_tests.graphs import graph, table
from dataform_catalog_tests.standins.dataform import DataformStandIn

FAKE_CLI = """#!{python}
import json, os, pathlib, sys, time
here = pathlib.Path(__file__).parent
call = dict(arguments=sys.argv[1:], variables=dict(os.environ), pid=os.getpid())
with (here / "calls").open("a") as calls:
    print(json.dumps(call), file=calls)
if "install" in sys.argv:
    sys.exit(pathlib.Path(sys.argv[-1], "node_modules").mkdir())
reply = json.loads((here / "reply").read_text())
time.sleep(reply["sleep"])
print(reply["stdout"])
print(reply["stderr"], file=sys.stderr)
sys.exit(reply["status"])
"""


class FakeCli:
    def __init__(self, folder):
        self.folder = folder
        self.reply(json.dumps(graph(table("staging.orders"))))

    def install(self, *programs):
        for program in programs:
            (self.folder / program).write_text(FAKE_CLI.format(python=sys.executable))
            (self.folder / program).chmod(0o755)

    def reply(self, stdout="", stderr="", status=0, sleep=0):
        reply = {"stdout": stdout, "stderr": stderr, "status": status, "sleep": sleep}
        (self.folder / "reply").write_text(json.dumps(reply))

    @property
    def calls(self):
        log = self.folder / "calls"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    """A PATH with nothing on it."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return FakeCli(tmp_path / "bin")


@pytest.fixture
def cli(bare_path):
    bare_path.install("dataform", "node")
    return bare_path


@pytest.fixture
def folder(tmp_path):
    project = tmp_path / "mon dépôt"
    (project / "definitions").mkdir(parents=True)
    settings = (
        "defaultProject: acme\ndefaultDataset: staging\ndefaultLocation: EU\ndataformCoreVersion: 3.0.62\n"
    )
    (project / "workflow_settings.yaml").write_text(settings)
    return project


@pytest.fixture
def dataform():
    with DataformStandIn() as stand_in:
        stand_in.add_repository(SHOP)
        yield stand_in
        assert not stand_in.writes
