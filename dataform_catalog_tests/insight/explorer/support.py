from pathlib import Path
from typing import NamedTuple

from dataform_catalog.insight.explorer.html import render_page
from dataform_catalog.project.graph import Graph
from dataform_catalog.project.graph.from_catalog import read_graph
from dataform_catalog_tests.graphs import assertion, declaration, notebook, operation, table, unique_key
from dataform_catalog_tests.world import resource_name

WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 420, "height": 800}
TAG = "projects/acme/locations/eu/taxonomies/1/policyTags/22"
CONTACT = "STRUCT<email STRING, address STRUCT<city STRING, zip STRING>>"


class Explored(NamedTuple):
    page: Path
    graph: Graph


def sync_shop(world):
    """Types, nested fields, gaps, an operation, a model, run metadata and other jobs' flows."""
    world.configure(capabilities={"runMetadata": True, "formulas": "masked"})
    world.bigquery.add_table(
        "acme.raw.users",
        {"id": "INT64", "age": "INT64", "contact": CONTACT},
        policy_tags={"contact.email": TAG},
    )
    world.tables("mart.people", id="INT64", contact=CONTACT, domain="STRING", place="INT64")
    world.tables("mart.letters", "mart.archive", "mart.scores", id="INT64", email="STRING")
    world.tables("mart.everything")
    world.bigquery.deny("acme.raw.secret")
    world.release(
        declaration("raw.users"),
        declaration("raw.secret"),
        table(
            "mart.people",
            """select id, contact, split(contact.email, '@')[offset(1)] as domain,
            row_number() over (partition by contact.address.city) as place from raw.users where age > 17""",
            description="All of them.",
            columns={"id": "The key.", "contact.email": "Where to write.", "domain": "Who hosts it."},
        ),
        unique_key("mart.people", "id"),
        table("mart.letters", "select id, contact.email from mart.people"),
        table("mart.everything", "select * from raw.secret join mart.people using (id)"),
        table("mart.scores", "select id, email from ml.predict(model mart.churn, table mart.letters)"),
        operation("ops.archive", "insert mart.archive (id, email) select id, email from mart.letters"),
        operation("ops.export", "export data options (uri = 'gs://b/*') as select email from mart.letters"),
        operation(
            "ops.train",
            "create model mart.churn options (model_type = 'kmeans') as select age from raw.users",
        ),
        operation("ops.call", "select id from mart.archive; call ops.unknown()"),
        notebook("ops.plot", "import pandas_gbq\npandas_gbq.read_gbq('acme.mart.scores')"),
        assertion("checks.is_weekday", "select 1 from unnest([1]) where false"),
    )
    world.dataform.invoke(resource_name("shop"), "production")
    world.sync()
    letters = world.blindata.one("entities", name="letters")
    mailer = world.blindata.seed("systems", name="Mailer")
    world.blindata.seed(
        "flows", name="send", fromSystem=letters["system"], fromPhysicalEntity=letters, toSystem=mailer
    )
    assert world.run("explore", "--output", world.folder / "catalog.html").exit_code == 0
    return Explored(world.folder / "catalog.html", read_graph(world.config))


def written(folder, catalog):
    (path := folder / "catalog.html").write_text(render_page(catalog.graph()), encoding="utf-8")
    return path


def lit(page):
    return page.locator(".card .lit > span")


def totals(page, direction="down"):
    return page.locator(f".lineage [data-direction={direction}]")
