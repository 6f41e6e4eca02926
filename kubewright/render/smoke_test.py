"""The pods, the Service and the NetworkPolicy of the smoke test."""

from kubewright.base import layout
from kubewright.render.dns import LOCKED_DOWN
from kubewright.render.rbac import Manifest

LABEL = "kubewright.io/smoke-test"
#: Many full-size packets, so that a wrong MTU cannot pass.
BYTES = 262144
ALLOWED, DENIED = 8080, 8081
#: The client's exit statuses.
NOT_DENIED, NO_SUCH_NAME, NO_DNS, NO_CONNECTION, NO_TRANSFER = range(3, 8)


def objects(
    name: str, image: str, domain: str, server: str, client: str, namespace: str = layout.NAMESPACE
) -> list[Manifest]:
    """The client comes last. It succeeds once it has fetched from the server by the Service's name.

    It must also fail to connect to the server's other port, which the policy denies, or it exits with `NOT_DENIED`.
    """

    def metadata(part: str) -> Manifest:
        return {"name": f"{name}-{part}", "namespace": namespace, "labels": {LABEL: f"{name}-{part}"}}

    def pod(part: str, node: str, *arguments: str) -> Manifest:
        container = {
            "name": part,
            "image": image,
            "imagePullPolicy": "Never",
            "args": arguments,
            "securityContext": LOCKED_DOWN,
        }
        spec = {
            # Through the scheduler, which is thereby tested too.
            "nodeSelector": {"kubernetes.io/hostname": node},
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
        }
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata(part), "spec": spec}

    host = f"http://{name}-service.{namespace}.svc.{domain}."
    selector = metadata("server")["labels"]
    ports = [{"name": f"port-{port}", "port": port} for port in (ALLOWED, DENIED)]
    policy = {"podSelector": {"matchLabels": selector}, "ingress": [{"ports": [{"port": ALLOWED}]}]}
    return [
        {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata("policy"), "spec": policy},
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": metadata("service"),
            "spec": {"selector": selector, "ports": ports},
        },
        pod("server", server, "serve", f":{ALLOWED}", f":{DENIED}"),
        pod("client", client, "denied", f"{host}:{DENIED}", f"{host}:{ALLOWED}/bytes/{BYTES}", "22"),
    ]
