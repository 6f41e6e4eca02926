import datetime
import json

import pytest

from kubewright.state.export import Export


def expiry_of(resources):
    return Export({"deployment": {"resources": resources}}).expires


def cluster(name, expires):
    arguments = json.dumps({"ttl_seconds": expires and 60})
    outputs = {"environment": {"KUBEWRIGHT_STEP": arguments}, "stdout": json.dumps({"expires": expires})}
    return [
        {"urn": f"urn::{name}", "type": "kubewright:index:Cluster"},
        {"urn": f"urn::{name}/lifetime", "type": "command:local:Command", "outputs": outputs},
    ]


EARLY, LATE = "2026-01-01T00:00:00+00:00", "2026-02-01T00:00:00+00:00"


def test_a_stack_expires_with_the_last_of_its_clusters():
    assert expiry_of([*cluster("a", LATE), *cluster("b", EARLY)]) == datetime.datetime.fromisoformat(LATE)


@pytest.mark.parametrize(
    "beside",
    [
        cluster("permanent", None),
        cluster("older", LATE)[:1],
        [{"urn": "urn::database", "type": "some:Database", "protect": True}],
    ],
)
def test_anything_meant_to_last_keeps_the_whole_stack(beside):
    assert expiry_of([*cluster("brief", EARLY), *beside]) is None


def test_a_stack_with_no_cluster_never_expires():
    assert expiry_of([{"urn": "urn::bucket", "type": "some:Bucket"}]) is None
