import re
from pathlib import Path

from dataform_catalog.config import load_config
from dataform_catalog_tests.world import run_cli

ROOT = Path(__file__).parents[2]


def test_it_writes_a_deployment_like_the_checkouts_own():
    assert run_cli("init").exit_code == 0
    for name in ("workspace.yaml", "dagster.yaml"):
        assert Path(name).read_text() == (ROOT / name).read_text()
    assert load_config().dataform.projects == ()
    assert load_config().sync.on_release


def test_it_overwrites_nothing():
    Path("dagster.yaml").write_text("mine")
    result = run_cli("init")
    assert (result.exit_code, Path("dagster.yaml").read_text()) == (0, "mine")
    assert "Kept dagster.yaml" in result.stderr


def test_the_commented_settings_are_valid_and_are_the_defaults():
    run_cli("init", "--config", "new/settings.yaml")
    path = Path("new/settings.yaml")
    defaults = load_config(path)
    path.write_text(re.sub(r"(?m)^( *)# (?= *(- )?[a-z]\w*:)", r"\1", path.read_text()))
    uncommented = load_config(path)
    assert (uncommented.blindata.user, uncommented.dataform.local[0].name) == ("dataform-sync", "shop")
    examples = {"blindata": True, "dataform": {"local"}}
    assert uncommented.model_dump(exclude=examples) == defaults.model_dump(exclude=examples)
