from pathlib import Path

import pytest

from dataform_catalog.config import load_config
from dataform_catalog.errors import InputError

LOCAL = "dataform:\n  local:\n    - name: shop\n      environments:\n        dev: {path: ./café shop%s}\n"


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "catalog.yaml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "catalog.yaml")


def test_paths_are_relative_to_the_file(tmp_path):
    config = load(tmp_path, LOCAL % "")
    assert config.dataform.local[0].environments["dev"].path == tmp_path / "café shop"
    assert config.catalog.path == tmp_path / ".dataform-catalog/catalog.db"


def test_the_flag_beats_the_variable_which_beats_the_working_folder(tmp_path, monkeypatch):
    for name in ("catalog", "variable", "flag"):
        (tmp_path / f"{name}.yaml").write_text(f"dataform: {{projects: [{name}]}}")
    monkeypatch.chdir(tmp_path)
    assert load_config().dataform.projects == ("catalog",)
    monkeypatch.setenv("DATAFORM_CATALOG_CONFIG", "variable.yaml")
    assert load_config().dataform.projects == ("variable",)
    assert load_config(Path("flag.yaml")).dataform.projects == ("flag",)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it_reads_the_same(tmp_path, encoding):
    assert load(tmp_path, (LOCAL % "").replace("\n", "\r\n"), encoding) == load(tmp_path, LOCAL % "")


def test_values_that_yaml_would_convert_stay_as_typed(tmp_path):
    config = load(tmp_path, LOCAL % ", schemaSuffix: 010, vars: {country: no, day: 2026-01-01, rate: 1.10}")
    environment = config.dataform.local[0].environments["dev"]
    assert (environment.schema_suffix, *environment.vars.values()) == ("010", "no", "2026-01-01", "1.10")


def test_an_empty_section_means_its_defaults(tmp_path):
    assert load(tmp_path, "capabilities:\n#  lineage: false\ncatalog:\n") == load(tmp_path, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "capabilities: {colunmLineage: false}",
            "capabilities.colunmLineage: unknown key. Did you mean columnLineage?",
        ),
        (
            LOCAL % ", schema_suffix: x",
            "local[0].environments.dev.schema_suffix: unknown key. Did you mean schemaSuffix?",
        ),
        ("dataform: {projects: acme}", "dataform.projects: must be a list"),
        ("dataform:\n\tprojects: []", "line 2"),
        ("sync: {}\nsync: {}", "line 2: sync is given twice"),
        ("catalog: {path: ~nobody-at-all/c.db}", "catalog.path: starts with ~"),
        ('catalog: {path: "C:\\0data"}', "catalog.path: holds a control character"),
        (f"catalog: {{path: {'x' * 300}}}", "catalog.path: has a name of more than 255 bytes"),
        ("- a", "the file: must hold keys and values"),
        ("sync: {schedule: daily}", "sync.schedule: must be a cron"),
        ("sync: {schedule: 0 0 31 2 *}", "sync.schedule: must be a cron"),
        ("sync: {failOn: [NO_ENVIRONMENTS]}", "Did you mean NO_ENVIRONMENT?"),
        ("cleanup: {maxRemovedShare: 50}", "cleanup.maxRemovedShare"),
        ("systems: {projectSystemNamePattern: '{project}'}", "must hold {projectId}"),
        ("blindata: {url: 'https://b.example', tenant: t}", "give either user"),
        ("blindata: {url: b.example, tenant: t, user: u}", "blindata.url: must be a URL"),
    ],
)
def test_a_mistake_is_named_with_its_place(tmp_path, text, message):
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)
    assert message in str(raised.value)


def test_a_file_in_a_legacy_encoding_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        load(tmp_path, LOCAL % "", "cp1252")


@pytest.mark.parametrize(
    "text",
    [
        "blindata: {apiKey: hunter2}",
        "blindata: {url: 'https://u:hunter2@b.example'}",
        "blindata: {apiKey: 'hunter2}",
    ],
)
def test_a_secret_typed_into_the_file_is_not_repeated(tmp_path, text):
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)
    assert "hunter2" not in str(raised.value)
