"""`make test-upgrades`: one cluster goes through every release up to the newest, under load."""

from kubewright.artifacts import store
from kubewright.spec import from_mapping
from kubewright.spec.values import NEWEST
from tests.support import checks, host
from tests.support.plans import up_as_planned
from tests.support.stack import local_stack
from tests.support.traffic import Traffic

FIRST, *LATER = "1.34.3", "1.35.4", "1.36.3", NEWEST
POOLS = {"control": {"role": "control-plane", "count": 3}, "work": {"role": "worker", "count": 2}}


def cluster(version):
    return {"kubernetes": {"version": version}, "local": {}, "pools": POOLS}


def test_a_cluster_is_upgraded_a_release_at_a_time_and_loses_no_write(tmp_path):
    host.prepare()
    for version in (FIRST, *LATER):  # Builds would starve the cluster.
        store.prefetch(from_mapping(cluster(version), "upgraded"))
    with local_stack(tmp_path, "upgraded", cluster(FIRST)) as stack:
        stack.up()
        traffic, members = Traffic(stack), stack.etcd()
        for version in LATER:
            stack.cluster = cluster(version)
            with traffic.running():
                up_as_planned(stack)
            running = {node["status"]["nodeInfo"]["kubeletVersion"] for node in stack.get("nodes")["items"]}
            assert running == {f"v{version}"} and f'"v{version}"' in stack.kubectl("get", "--raw", "/version")
        assert stack.etcd() == members and checks.all_ready(stack)
        stack.kubewright("doctor")
        stack.pulumi("preview", "--expect-no-changes")
