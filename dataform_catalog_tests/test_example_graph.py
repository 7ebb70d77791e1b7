"""The bundled example's three parts (project, graph and table schemas) agree."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

import dataform_catalog

EXAMPLE = Path(dataform_catalog.__file__).parent / "example"
GRAPH = json.loads((EXAMPLE / "graph.json").read_bytes())


@pytest.mark.stack
@pytest.mark.skipif(not shutil.which("npx"), reason="compiling needs Node")
def test_recompiling_the_example_gives_its_graph():
    command = ["npx", "--yes", "@dataform/cli@3.0.69", "compile", "--json", "--timeout=3m"]
    compiled = subprocess.run(command, cwd=EXAMPLE / "ecommerce-demo", capture_output=True, timeout=400)

    assert compiled.returncode == 0, compiled.stderr.decode()
    assert json.loads(compiled.stdout) == GRAPH


def test_the_tables_file_has_every_table_with_the_columns_that_its_action_documents():
    columns = {
        tuple(table["tableReference"][part] for part in ("projectId", "datasetId", "tableId")): [
            field["name"] for field in table["schema"]["fields"]
        ]
        for table in json.loads((EXAMPLE / "tables.json").read_bytes())
    }

    def target(action):
        return tuple(action["target"][part] for part in ("database", "schema", "name"))

    assert set(columns) == set(map(target, GRAPH["tables"] + GRAPH["declarations"]))
    for action in GRAPH["tables"]:
        paths = [column["path"] for column in action["actionDescriptor"]["columns"]]
        assert [path[0] for path in paths if len(path) == 1] == columns[target(action)]
