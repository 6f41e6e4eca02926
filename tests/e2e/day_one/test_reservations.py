"""A change of kubelet settings ends no pod."""

from tests.support import checks


def test_a_reservation_that_would_end_a_pod_is_refused(stack):
    [worker] = stack.nodes("worker")
    cores = int(stack.get("node", worker)["status"]["capacity"]["cpu"])
    pod = checks.pod("large", "sleep", node=worker)
    pod["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "600m"}}
    running = "crictl ps --quiet --label io.kubernetes.pod.name=large 2>&1; systemctl show -p InvocationID kubelet"
    stack.apply(pod)
    try:
        stack.kubectl("wait", "--for=condition=Ready", "pod/large", "--timeout=90s")
        before = stack.ssh(worker, running)
        assert len(before.split()) == 2
        with stack.for_a_moment() as cluster:
            cluster["pools"]["workers"]["kubelet"] = {"kubeReserved": {"cpu": f"{cores * 1000 - 500}m"}}
            said = stack.refused("up")
        assert "[pods-would-not-fit]" in said and "leave them 500m" in said
        assert stack.ssh(worker, running) == before
    finally:
        stack.kubectl("delete", "pod/large")
        stack.up()
