"""A state that is older than the cluster."""

import json

from kubewright.base import layout
from tests.graph.samples import host_key
from tests.support.stack import changed


def test_an_up_with_no_change_opens_no_connection(stack):
    stack.up()  # Another test may have left the cluster file as it found it, and the cluster not.
    logins = {node: stack.logins(node) for node in stack.nodes()}
    stack.up("--expect-no-changes")
    assert {node: stack.logins(node) - 1 for node in logins} == logins


def test_an_old_state_neither_undoes_nor_destroys_and_is_recovered(stack):
    [controller], old, key = stack.nodes("control-plane"), stack.state(), host_key(7)
    stack.cluster["authorized_keys"] = [key]
    stack.up()

    # The record is read over SSH, as on any back end, by the step that a destroy begins with.
    stack.run("pulumi", "stack", "import", stdin=old)
    assert "[state-outdated]" in stack.refused("up")
    destroyed = stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
    assert destroyed.returncode and "[state-outdated]" in destroyed.stdout
    assert key.split()[1] in stack.ssh(controller, "cat /home/*/.ssh/authorized_keys")
    assert "PRIVATE" not in stack.ssh(controller, f"tr -cd '[:print:]' <{layout.STATE_COPY}")
    assert "Nothing was changed" in stack.kubewright("recover", check=False).stderr
    assert json.loads(stack.kubewright("recover", "--yes", "--json").stdout)["saved"]
    assert not [name for name in changed(stack.up()) if name.endswith("/files")]
