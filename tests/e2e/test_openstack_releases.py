"""A cluster that the stored release built in the lab is taken over by today's code."""

import pytest

from tests.support import project, takeover


@pytest.mark.soak
def test_servers_behind_octavia_and_a_bastion_are_taken_over_with_nothing_replaced(lab_stack, tmp_path):
    with takeover.own_project("old") as cloud:
        cluster = project.cluster(takeover.POOLS, access="bastion", api_endpoint="octavia")
        takeover.check(lab_stack(cluster, takeover.write_clouds(tmp_path / "clouds.yaml", "old"), "old-cloud"))
        assert project.holdings(cloud) == []
