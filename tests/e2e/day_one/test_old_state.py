"""A state that is older than the cluster, and a worker that is dead."""

import json

from kubewright.base import layout
from tests.graph.samples import host_key
from tests.support import checks
from tests.support.stack import changed, eventually


def test_an_up_with_no_change_opens_no_connection(stack):
    stack.up()  # Another test may have left the cluster file as it found it, and the cluster not.
    logins = {node: stack.logins(node) for node in stack.nodes()}
    stack.up("--expect-no-changes")
    assert {node: stack.logins(node) - 1 for node in logins} == logins


def test_a_dead_worker_blocks_nothing_and_the_state_from_before_neither_undoes_nor_destroys(stack):
    [controller], worker, key = stack.nodes("control-plane"), f"{stack.name}-workers-1", host_key(7)
    old = stack.state()

    def has_key(node):
        return key.split()[1] in stack.ssh(node, "cat /home/*/.ssh/authorized_keys")

    stack.cluster["authorized_keys"] = [key]
    stack.kubewright("local", "stop", worker)
    try:
        said = stack.refused("up")
    finally:
        stack.kubewright("local", "start", worker)
    assert f"{worker}: no SSH connection" in said and "[ssh-unreachable]" in said and "All else is done" in said
    assert has_key(controller) and not eventually(lambda: [has_key(worker)])[0]

    # The record is read over SSH, as on any back end, by the step that a destroy begins with.
    stack.run("pulumi", "stack", "import", stdin=old)
    assert "[state-outdated]" in stack.refused("up")
    destroyed = stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
    assert destroyed.returncode and "[state-outdated]" in destroyed.stdout and has_key(controller)
    assert "PRIVATE" not in stack.ssh(controller, f"tr -cd '[:print:]' <{layout.STATE_COPY}")
    assert "Nothing was changed" in stack.kubewright("recover", check=False).stderr
    assert json.loads(stack.kubewright("recover", "--yes", "--json").stdout)["saved"]

    eventually(lambda: stack.kubectl("get", "--raw", f"/api/v1/nodes/{worker}/proxy/healthz"))
    ran = changed(stack.up())
    assert f"{worker}/files" in ran and f"{controller}/files" not in ran and has_key(worker)
    assert checks.all_ready(stack)
