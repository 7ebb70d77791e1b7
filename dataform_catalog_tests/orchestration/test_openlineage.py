from dataform_catalog_tests.graphs import table
from dataform_catalog_tests.orchestration.support import metadata


def test_a_run_sends_its_events_and_a_consumer_that_is_down_only_warns(world, new_location, consumer):
    world.configure(capabilities={"openLineage": True})
    world.tables("raw.a", "d.t")
    world.release(table("d.t", "select id from raw.a"))
    location = new_location(world)
    assert metadata(location.sync(), "flows")["warning_count"] == 0
    assert [event["inputs"][0]["name"] for event in consumer.events] == ["acme.raw.a"]
    consumer.fail(401)
    assert "OPENLINEAGE_NOT_SENT" in str(metadata(location.sync(), "flows"))
