"""Two versions of two repositories that between them make every kind of write."""

from dataform_catalog_tests.graphs import assertion, declaration, notebook, operation, table, unique_key
from dataform_catalog_tests.world import resource_name


def first_version(world):
    world.configure(capabilities={"runMetadata": True}, cleanup={"enabled": True, "graceDays": 0})
    world.tables("raw.a", "d.t", id="INT64", x="INT64")
    world.crawl("acme.raw.a", {"id": "INT64"}, description="Crawled")
    world.release(
        declaration("raw.a", description="Declared"),
        table("d.t", "select id, x from raw.a", columns={"id": "One"}),
        unique_key("d.t", "id"),
        operation("lib.f", "create function lib.f() as (1)"),
        notebook("nb.n", "x = 1", dependencies=["d.t"]),
    )
    world.release(
        declaration("d.t"), table("d.unbuilt", "select id from d.t", columns={"id": "Key"}), repository="next"
    )
    world.dataform.invoke(resource_name("shop"), "production")


def second_version(world):
    world.release(
        declaration("raw.a"),
        table("d.t", "select x as id from raw.a", columns={"id": "Two"}),
        assertion("checks.c", "select x from d.t"),
        commit="decade",
    )
    world.dataform.invoke(resource_name("shop"), "production", states={"checks.c": "FAILED"})
