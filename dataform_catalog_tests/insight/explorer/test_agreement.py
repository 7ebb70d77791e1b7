"""The page and `impact` give one answer, for every table, column and nested field."""

import random

import pytest
from playwright.sync_api import expect

from dataform_catalog.insight.impact.as_json import to_json
from dataform_catalog.insight.impact.walk import find_impact
from dataform_catalog.project.graph import Node
from dataform_catalog.project.graph.from_catalog import read_graph
from dataform_catalog_tests.graphs import declaration, table
from dataform_catalog_tests.insight.catalogs import Drawn
from dataform_catalog_tests.insight.explorer.support import sync_shop, totals, written

pytestmark = pytest.mark.stack

ANSWERS = """(questions) => questions.map(([name, upstream, valuesOnly]) => {
  const start = places.find((place) => place.fullName === name);
  const answer = answerFor(start, upstream ? "up" : "down", valuesOnly);
  const top = (place) => (place.column ?? place).fullName;
  const gap = (one) => [one.code, one.subject, one.action ?? "", ...one.at.map(top).sort()].join(" ");
  const step = (one) => [top(one.source), top(one.target), one.action?.id ?? ""].join(" ");
  return {
    tables: answer.tables.filter((table) => table.holdsData).map(top),
    systems: answer.tables.filter((table) => table.kind === "SYSTEM").map(top),
    columns: answer.columns.map(top),
    actions: answer.actions.map((action) => action.id),
    qualityChecks: answer.checks.map((check) => check.code),
    steps: distinct(answer.steps.map(step)),
    gaps: answer.gaps.map(gap),
    gapsElsewhere: answer.gapsElsewhere.map(gap),
  };
})"""


def answer_of_impact(graph, node, upstream, values_only):
    found = to_json(find_impact(graph, [node], upstream=upstream, values_only=values_only))
    found["steps"] = [f"{step['from']} {step['to']} {step['action'] or ''}" for step in found["steps"]]
    for key in ("gaps", "gapsElsewhere"):
        found[key] = [
            " ".join([gap["code"], gap["table"], gap["action"] or "", *gap["at"]]) for gap in found[key]
        ]
    return found


def check_every_answer(page, graph):
    """Returns the parts of an answer that were ever filled."""
    tables = [one for one in graph.tables.values() if one.holds_data]
    columns = [column for one in tables for column in one.columns]
    nested = [column._replace(path=path) for column in columns for path in graph.nested(column)]
    nodes = [*(Node(one.name) for one in tables), *columns, *nested]
    questions = [
        (node, upstream, only) for node in nodes for upstream in (False, True) for only in (False, True)
    ]
    answers = page.evaluate(ANSWERS, [[str(node), *flags] for node, *flags in questions])
    for question, answer in zip(questions, answers, strict=True):
        expected = answer_of_impact(graph, *question)
        assert {key: sorted(answer[key]) for key in answer} == {
            key: sorted(expected[key]) for key in answer
        }, question
    return {key for answer in answers for key in answer if answer[key]}


def test_on_a_blindata_catalog_with_every_kind_of_link(visit, shop):
    filled = check_every_answer(visit(shop.page), shop.graph)
    assert filled == {
        "tables",
        "systems",
        "columns",
        "actions",
        "qualityChecks",
        "steps",
        "gaps",
        "gapsElsewhere",
    }


@pytest.mark.parametrize("seed", range(3))
def test_on_tangles_with_cycles(visit, folder, seed):
    dice, catalog = random.Random(seed), Drawn()
    for name in "abcdefgh":
        catalog.table(name, "xyz")
    for _ in range(25):
        ends = (dice.choice("abcdefgh") + dice.choice([".x", ".y", ".z", ""]) for _ in range(2))
        catalog.flow(*ends)
    assert "columns" in check_every_answer(visit(written(folder, catalog)), catalog.graph())


def test_on_a_wildcard_whose_shards_are_built(visit, world):
    world.tables("raw.hits", "log.day_1", "log.day_2", "mart.days")
    shards = [table(f"log.day_{day}", "select id from raw.hits") for day in (1, 2)]
    world.release(declaration("log.day_*"), *shards, table("mart.days", "select id from `log.day_*`"))
    world.sync()
    world.run("explore", "--output", path := world.folder / "catalog.html")
    page = visit(path, "#table=acme.log.day_*&column=id")
    check_every_answer(page, read_graph(world.config))
    expect(page.locator(".card .head strong")).to_have_text(["hits", "day_1", "day_2", "day_*", "days"])


def test_the_line_under_the_graph_is_the_last_line_of_impact(visit, world, folder):
    page = visit(sync_shop(world).page, "#table=acme.raw.users&column=contact.email")
    last_line = world.run("impact", "acme.raw.users.contact.email").stdout.splitlines()[-1]
    assert "gaps on the way" in last_line
    assert totals(page).inner_text().startswith(last_line)
