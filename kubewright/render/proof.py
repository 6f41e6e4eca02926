"""The pods and the Service that prove a cluster."""

from kubewright import layout
from kubewright.render.dns import LOCKED_DOWN
from kubewright.render.rbac import Manifest

LABEL = "kubewright.io/proof"
#: Many full-size packets, so that a wrong MTU cannot pass.
BYTES = 262144


def objects(name: str, image: str, domain: str, server: str, client: str) -> list[Manifest]:
    """The client comes last. It succeeds once it has fetched from the server by the Service's name."""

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

    service = {"selector": metadata("server")["labels"], "ports": [{"port": 80, "targetPort": 8080}]}
    url = f"http://{name}-service.{layout.NAMESPACE}.svc.{domain}./bytes/{BYTES}"
    return [
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata("service"), "spec": service},
        pod("server", server, "serve"),
        pod("client", client, "get", url, "22"),
    ]
