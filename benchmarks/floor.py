"""The floor: machines that have every file, image and certificate, switched on at once. No Pulumi, and no SSH."""

from benchmarks import baseline
from benchmarks.figures import Figures
from kubewright import spec
from kubewright.base import layout
from kubewright.remote import nodes
from kubewright.render import dns, membership, rbac
from kubewright.steps import inventory
from tests.support.stack import Stack, pinned

BOOTSTRAP_AGAIN = f"[ ! -e {layout.STATE}/etcd.env ] || sed -i s/=existing/=new/ {layout.STATE}/etcd.env"


def measure(figures: Figures, stack: Stack, name: str) -> None:
    entries = [stack.get("configmap", node, f"--namespace={layout.NAMESPACE}") for node in stack.nodes()]
    for entry in entries:
        entry["metadata"] = {key: entry["metadata"][key] for key in ("name", "namespace", "labels")}
    baseline.switch_off(stack, BOOTSTRAP_AGAIN)
    first = stack.nodes("control-plane")[0]
    pki = stack.machine(first).disk / layout.PKI[1:]
    resolver = dns.objects(spec.from_mapping(pinned(stack.cluster), stack.name))
    files = (pki / file for file in ("server-ca.crt", "operator.crt", "operator.key"))
    with baseline.api_at(stack.address(first), *(file.read_text() for file in files)) as api, figures.timing(name):
        baseline.switch_on(stack)
        baseline.wait("the API", lambda: api.request("GET", "/readyz")[0] == 200)
        for manifest in (*rbac.objects("floor"), *membership.roles(), *entries, *resolver):
            api.apply(manifest)
        for node in stack.nodes():
            inventory.grant(api, node)
            nodes.describe(api, node, stack.address(node), {}, [], None)
        baseline.test(api, stack.nodes())
