import click

from kubewright.base.errors import Failure
from kubewright.cli import options
from kubewright.live.stack import LiveCluster
from kubewright.steps import smoke_test
from kubewright.steps.stored_cluster import built


@click.command("smoke-test")
@options.as_json
@options.on_a_stack
def command(cluster: LiveCluster, as_json: bool) -> None:
    """Test pods, DNS, Services and NetworkPolicy, as the last step of `pulumi up` does.

    With `network.plugin: none`, the result decides whether the API accepts NetworkPolicies.
    """
    arguments = built(cluster.prior.smoke_test)
    if arguments.policy not in ("required", "probed"):
        raise Failure(
            "an earlier release built this cluster, and its nodes lack the test's image; run `pulumi up` first"
        )
    with cluster.api() as api:
        warnings = smoke_test.check(api, arguments)
    options.show(as_json, {"warnings": warnings}, "\n".join(warnings) or "The cluster works, and enforces policies.")
