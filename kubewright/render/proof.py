"""The pods and the Service that prove a cluster."""

from kubewright import layout
from kubewright.render.dns import LOCKED_DOWN
from kubewright.render.rbac import Manifest

LABEL = "kubewright.io/proof"
#: Many full-size packets, so that a wrong MTU cannot pass.
BYTES = 262144


def objects(name: str, image: str, domain: str, server: str, client: str, denied: bool = False) -> list[Manifest]:
    """The client comes last. It succeeds once it has fetched from the server by the Service's name.

    With `denied`, what follows those: a policy that admits nobody to the server, and a client that must now fail.
    """

    def metadata(part: str) -> Manifest:
        return {"name": f"{name}-{part}", "namespace": layout.NAMESPACE, "labels": {LABEL: f"{name}-{part}"}}

    def pod(part: str, node: str, *arguments: str) -> Manifest:
        container = {
            "name": part,
            "image": image,
            "imagePullPolicy": "Never",
            "args": arguments,
            "securityContext": LOCKED_DOWN,
        }
        spec = {
            # Through the scheduler, which is thereby proved too.
            "nodeSelector": {"kubernetes.io/hostname": node},
            "tolerations": [{"operator": "Exists"}],
            "restartPolicy": "Never",
            "automountServiceAccountToken": False,
            "terminationGracePeriodSeconds": 1,
            "containers": [container],
        }
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata(part), "spec": spec}

    url = f"http://{name}-service.{layout.NAMESPACE}.svc.{domain}./bytes/{BYTES}"
    if denied:
        everyone = {"podSelector": {"matchLabels": metadata("server")["labels"]}, "policyTypes": ["Ingress"]}
        policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata("denial")}
        return [{**policy, "spec": everyone}, pod("denied", client, "get", url, "2")]
    service = {"selector": metadata("server")["labels"], "ports": [{"port": 80, "targetPort": 8080}]}
    return [
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata("service"), "spec": service},
        pod("server", server, "serve"),
        pod("client", client, "get", url, "22"),
    ]
