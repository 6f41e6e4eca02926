"""The floor: machines that have every file, image and certificate, switched on at once. No Pulumi, and no SSH."""

from benchmarks import baseline
from benchmarks.figures import Figures
from kubewright import spec
from kubewright.base import layout
from kubewright.render import dns, rbac
from tests.support.stack import Stack, pinned

BOOTSTRAP_AGAIN = f"[ ! -e {layout.STATE}/etcd.env ] || sed -i s/=existing/=new/ {layout.STATE}/etcd.env"


def measure(figures: Figures, stack: Stack) -> None:
    baseline.switch_off(stack, BOOTSTRAP_AGAIN)
    first = stack.nodes("control-plane")[0]
    pki = stack.machine(first).disk / layout.PKI[1:]
    api = baseline.DirectApi(stack.address(first), pki / "server-ca.crt", pki / "operator.crt", pki / "operator.key")
    resolver = dns.objects(spec.from_mapping(pinned(stack.cluster), stack.name))
    with figures.timing("floor"):
        baseline.switch_on(stack)
        baseline.wait("the API", lambda: api.request("GET", "/readyz")[0] == 200)
        for manifest in (*rbac.objects("floor"), *resolver):
            api.apply(manifest)
        baseline.await_nodes(api, stack)
        baseline.test(api, stack)
