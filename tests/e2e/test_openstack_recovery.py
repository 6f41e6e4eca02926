"""A cluster in the lab cloud, built again from its last backup."""

import pytest

from tests.e2e.test_recovery import WORD, keep_a_secret, last_snapshot, lose_the_state
from tests.support import checks
from tests.support.project import cluster


@pytest.mark.soak
def test_a_destroyed_cluster_is_built_again_on_new_servers(lab_stack):
    stack = lab_stack(cluster({"control": {"role": "control-plane"}}), name="anew")
    try:
        stack.up()
        keep_a_secret(stack)
        old_kubeconfig = (stack.folder / "kubeconfig").rename(stack.folder / "old-kubeconfig")
        file = last_snapshot(stack.destroy())
        lose_the_state(stack)
        stack.kubewright("restore", "--yes", str(file))
        stack.read_outputs()
        # The API has a new floating IP.
        as_before = (f"--kubeconfig={old_kubeconfig}", f"--server={stack.outputs['api_endpoint']}")
        assert stack.get("secret/kept", *as_before)["data"] == WORD and checks.all_ready(stack)
    finally:
        stack.pulumi("destroy", "--yes", "--skip-preview", check=False)
