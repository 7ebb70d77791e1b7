import subprocess
import sys
from pathlib import Path

import pytest

from dataform_catalog_tests.graphs import graph, table, write_graph


@pytest.mark.parametrize(
    "arguments",
    [
        ["-m", "dataform_catalog.cli", "--help"],
        ["-m", "dataform_catalog.cli", "sync", "--help"],
        ["-m", "dataform_catalog.cli", "sync", "shop.json"],
        ["-c", "from dataform_catalog.lineage import trace"],
    ],
)
def test_neither_dagster_nor_a_google_client_is_imported_until_needed(arguments):
    write_graph(Path("shop.json"), graph(table("d.t")))
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", *arguments], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "dataform_catalog" in imported
    assert not [name for name in imported if name.startswith(("dagster", "google.cloud.", "google.auth"))]
