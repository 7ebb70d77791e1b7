import subprocess
import sys
from pathlib import Path

import pytest

from dataform_catalog.dataform.repositories import repository_id
from dataform_catalog.errors import InputError
from dataform_catalog_tests.dataform.support import SHOP, codes, entry, hosted, local, repository, tables
from dataform_catalog_tests.graphs import declaration, graph, table, write_graph

LOCAL_SHOP = repository("shop", location="local")


@pytest.fixture
def file(tmp_path):
    return write_graph(tmp_path / "graph.json", graph(table("staging.orders")))


def test_a_folder_is_named_without_compiling(cli, folder):
    assert local(entry(dev=folder)).discover().selected == (LOCAL_SHOP,)
    assert not cli.calls


def test_dataform_json_gives_the_project(tmp_path):
    (tmp_path / "dataform.json").write_text('{\n\t"defaultDatabase": "acme"}', encoding="utf-8-sig")
    assert local(entry(dev=tmp_path)).discover().selected == (LOCAL_SHOP,)


def test_the_preferred_environment_names_the_repository_whatever_the_filters(folder):
    shop = entry(dev=folder, prod={"path": folder, "defaultDatabase": "acme-prod"})
    listing = local(shop, environments={"include": ["dev"]}).discover()
    assert listing.selected == (repository("shop", "acme-prod", "local"),)


def test_an_unreadable_preferred_environment_does_not_rename_the_repository(file, tmp_path):
    repositories = local(entry(dev=file, production=tmp_path / "missing.json"), entry("other", dev=file))
    listing = repositories.discover()
    assert ([name.id for name in listing.selected], list(listing.failures)) == (["other"], ["shop"])
    with pytest.raises(InputError, match=r"missing\.json"):
        repositories.read(LOCAL_SHOP)


def test_a_graph_with_no_default_project_is_named_after_what_it_builds(file):
    write_graph(file, graph(declaration("src.d.s"), table("acme.d.t"), project=None))
    assert local(entry(dev=file)).discover().selected == (LOCAL_SHOP,)
    write_graph(file, graph(declaration("src.d.s"), project=None))
    assert "defaultProject" in str(local(entry(dev=file)).discover().failures["shop"])


def test_a_repository_that_is_filtered_out_is_present_and_cannot_fail(file, tmp_path):
    entries = entry(dev=file), entry("broken", dev=tmp_path / "missing.json")
    listing = local(*entries, repositories={"exclude": ["broken", "*/local/*/shop"]}).discover()
    assert (listing.selected, listing.present, listing.failures) == ((), {LOCAL_SHOP}, {})


def test_two_entries_of_one_name_are_reported(file):
    listing = local(entry(dev=file), entry(str(LOCAL_SHOP), dev=file)).discover()
    assert "Two entries" in str(listing.failures[str(LOCAL_SHOP)])


def test_a_whole_resource_name_replaces_the_hosted_repository(dataform, file):
    settings = {"local": [entry(str(SHOP), production=file)]}
    assert hosted(dataform, **settings).discover().selected == (SHOP,)
    snapshot = hosted(dataform, **settings).read(SHOP)
    assert (snapshot.hosted, tables(snapshot)) == (False, {"production": ["orders"]})


def test_unreadable_and_filtered_environments_are_unread(file, tmp_path):
    shop = entry(a=file, prod=file, dev=tmp_path / "missing.json", test=file)
    snapshot = local(shop, environments={"exclude": ["test"]}).read(LOCAL_SHOP)
    assert (list(tables(snapshot)), snapshot.unread) == (["prod", "a"], {"dev", "test"})
    assert codes(snapshot) == ["COMPILATION_UNAVAILABLE"]


def test_a_local_name_that_is_not_configured_is_an_error(file):
    with pytest.raises(InputError, match="No entry"):
        local(entry(dev=file)).read(repository("shop", "other", "local"))


@pytest.mark.parametrize(
    ("name", "id_"), [("shop.json", "shop"), ("my shop, v1.2.json", "my-shop-v1-2"), (",.json", "repository")]
)
def test_a_file_name_becomes_a_valid_id(tmp_path, name, id_):
    assert repository_id(tmp_path / name) == id_


def test_the_current_folder_gives_its_whole_name(tmp_path, monkeypatch):
    (tmp_path / "cafe\u0301.v2").mkdir()
    monkeypatch.chdir(tmp_path / "cafe\u0301.v2")
    assert repository_id(Path()) == "caf\u00e9-v2"


def test_local_repositories_do_not_import_a_google_client(file):
    program = f"""
import sys
from dataform_catalog.config import parse_config
from dataform_catalog.dataform import probes, repositories
config = parse_config({{"dataform": {{"local": [{entry(dev=str(file))!r}]}}}}, ".")
reader = repositories.Repositories(config)
reader.read(reader.discover().selected[0])
list(probes.checks(config))
print([name for name in sys.modules if name.startswith(("google.auth", "google.cloud."))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
