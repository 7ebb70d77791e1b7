import json

import pytest

from dataform_catalog_tests.publish.scenario import first_version, second_version


def canonical(changes):
    return sorted(json.dumps(change, sort_keys=True) for change in changes)


@pytest.mark.parametrize("embedded", [True, False])
def test_a_dry_run_writes_nothing_and_its_changes_are_the_real_runs(new_world, embedded):
    world = new_world(embedded=embedded)
    for version in (first_version, second_version):
        version(world)
        before = world.export()
        dry = world.sync(dry_run=True)
        assert (world.blindata.writes, world.export()) == ([], before)
        real = world.sync()
        assert canonical(one for one in dry["changes"] if one["operation"] != "create") == canonical(
            real["changes"]
        )
        assert (dry["repositories"], dry["warnings"]) == (real["repositories"], real["warnings"])
        assert {"create", "update"} <= {change["operation"] for change in dry["changes"]}
