import datetime
import json

import pytest

from kubewright.live import expiry
from kubewright.spec import values


def cluster(name, expires):
    arguments = json.dumps({"ttl_seconds": expires and 60})
    outputs = {"environment": {"KUBEWRIGHT_STEP": arguments}, "stdout": json.dumps({"expires": expires})}
    return [
        {"urn": f"urn::{name}", "type": "kubewright:index:Cluster"},
        {"urn": f"urn::{name}/lifetime", "type": "command:local:Command", "outputs": outputs},
    ]


EARLY, LATE = "2026-01-01T00:00:00+00:00", "2026-02-01T00:00:00+00:00"


def test_a_stack_expires_with_the_last_of_its_clusters():
    assert expiry.of_state([*cluster("a", LATE), *cluster("b", EARLY)]) == datetime.datetime.fromisoformat(LATE)


@pytest.mark.parametrize(
    "beside",
    [
        cluster("lasting", None),
        cluster("older", LATE)[:1],
        [{"urn": "urn::database", "type": "some:Database", "protect": True}],
    ],
)
def test_anything_meant_to_last_keeps_the_whole_stack(beside):
    assert expiry.of_state([*cluster("brief", EARLY), *beside]) is None


def test_a_stack_with_no_cluster_never_expires():
    assert expiry.of_state([{"urn": "urn::bucket", "type": "some:Bucket"}]) is None


@pytest.mark.parametrize(("text", "seconds"), [("90m", 5400), ("2d 12h", 216000), ("1s", 1)])
def test_lengths_of_time(text, seconds):
    assert values.seconds(values.lifetime(text)) == seconds


@pytest.mark.parametrize("text", ["8", "0h", "1M", "1.5h", "-1h", "1h2d", "soon"])
def test_what_is_no_length_of_time_is_refused(text):
    with pytest.raises(ValueError, match="write one like 90m"):
        values.lifetime(text)
