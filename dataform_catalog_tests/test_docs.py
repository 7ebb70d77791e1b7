"""The manual stays true: its examples run, and its tables list what the code has."""

import re
import shlex
import shutil
from pathlib import Path

import click
import pytest
import yaml
from pydantic import BaseModel

from dataform_catalog.cli import main
from dataform_catalog.config import Config, parse_config
from dataform_catalog.diagnostics import Code
from dataform_catalog_tests.world import run_cli

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def page(name):
    return PAGES[ROOT / "docs" / name]


def blocks(language):
    found = (re.findall(rf"(?ms)^```{language}\n(.*?)^```", text) for text in PAGES.values())
    return [block for of_page in found for block in of_page]


def test_configuration_examples_are_valid(tmp_path):
    loaded = map(yaml.safe_load, blocks("yaml"))
    examples = [one for one in loaded if isinstance(one, dict) and one.keys() & Config.model_fields.keys()]
    assert len([parse_config(example, tmp_path) for example in examples]) >= 4


def commands(block):
    lines = (line for line in block.splitlines() if line.startswith("dataform-catalog "))
    return [shlex.split(re.split(r" [>|]", line)[0], comments=True)[1:] for line in lines]


def test_command_examples_use_real_commands_and_flags():
    examples = [command for block in blocks("sh") for command in commands(block)]
    assert len(examples) > 8
    for name, *arguments in examples:
        command = main.commands[name]
        command.make_parser(click.Context(command)).parse_args(arguments)


def test_the_readmes_first_steps_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A path that exists wins over a Git reference.
    for name in ("my-project", "main"):
        shutil.copy(ROOT / "dataform_catalog/example/graph.json", name)
    (block,) = (block for block in blocks("sh") if "check ./my-project" in block and "explore" in block)
    assert [run_cli(*command).exit_code for command in commands(block)] == [0] * 4
    assert "stg_customers" in Path("catalog.html").read_text("utf-8")


def test_every_setting_is_documented():
    for field in Config.model_fields.values():
        model = next(
            one
            for one in (field.annotation, *getattr(field.annotation, "__args__", ()))
            if isinstance(one, type)
        )
        assert issubclass(model, BaseModel)
        for setting in model.model_fields.values():
            assert re.search(rf"`({field.alias})?\.{setting.alias}\b", page("configuration.md")), (
                setting.alias
            )


def test_every_warning_code_is_documented():
    assert set(re.findall(r"(?m)^\| `([A-Z_]+)`", page("warnings.md"))) == set(Code)


def test_every_property_is_documented():
    paths = (ROOT / "dataform_catalog/catalog/properties.py", *ROOT.glob("dataform_catalog/publish/**/*.py"))
    source = "".join(path.read_text("utf-8") for path in paths)
    written = set(re.findall(r'"((?:dataform|big[qQ]uery)[A-Z]\w+)"', source))
    assert len(written) > 40
    assert {name for name in written if f"`{name}`" not in page("mapping.md")} == set()


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(path):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", PAGES[path]):
        target = (path.parent / file).resolve() if file else path
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", PAGES[target])
            assert anchor in {re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings}
