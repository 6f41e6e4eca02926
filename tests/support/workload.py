"""An application with a volume, a Service's address, a route and an Ingress, as a user's first one has."""

from kubewright.catalog import versions
from tests.support import checks
from tests.support.addons import claim, thing
from tests.support.stack import eventually

SHELL = versions.image_name(versions.artifact("busybox-image", ""))
WORD = "kept-swordfish"


def deploy(stack, node):
    spec = checks.pod_spec("serve") | {"nodeSelector": {"kubernetes.io/hostname": node}}
    spec["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "shop"}}]
    mounts = spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
    write = ["sh", "-c", f"[ -e /data/word ] || echo {WORD}-$HOSTNAME >/data/word"]
    writer = {"name": "write", "image": SHELL, "command": write, "volumeMounts": mounts}
    spec["initContainers"] = [writer | {"securityContext": {"runAsUser": 1234}}]
    route = {"parentRefs": [{"name": "default", "namespace": "gateway-system"}], "hostnames": ["route.test"]}
    route["rules"] = [{"backendRefs": [{"name": "shop", "port": 80}]}]
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "shop", "port": {"number": 80}}}}
    rules = [{"host": "ingress.test", "http": {"paths": [path]}}]
    stack.apply(
        claim("shop"),
        *checks.web("shop", spec, type="LoadBalancer"),
        thing("HTTPRoute", "shop", None, "gateway.networking.k8s.io/v1", spec=route),
        thing("Ingress", "shop", None, "networking.k8s.io/v1", spec={"rules": rules}),
    )
    eventually(lambda: stack.get("deploy/shop")["status"].get("readyReplicas"), 120)


def answers(stack):
    """From this machine, at its own address and at the gateway's. Returns those two."""

    def ask(address, host):
        command = ("curl", "--fail", "--silent", "--noproxy", "*", "--max-time", "3", "--header", f"Host: {host}")
        return stack.run(*command, f"http://{address}/").stdout.startswith("shop-")

    own = eventually(lambda: stack.get("service/shop")["status"]["loadBalancer"].get("ingress"))[0]["ip"]
    [gateway] = (each["value"] for each in stack.get("-n", "gateway-system", "gateway/default")["status"]["addresses"])
    for address, host in ((own, "any.test"), (gateway, "route.test"), (gateway, "ingress.test")):
        eventually(lambda address=address, host=host: ask(address, host), 60)
    return own, gateway


def word(stack):
    """It names the pod that first had the volume."""
    said = eventually(lambda: stack.kubectl("exec", "deploy/shop", "-c", "main", "--", "/probe", "cat", "/data/word"))
    assert said.startswith(WORD)
    return said


def restart(stack):
    stack.kubectl("delete", "pods", "-l", "app=shop")


def remove(stack):
    objects = ("deploy/shop", "service/shop", "httproute/shop", "ingress/shop", "pvc/shop")
    stack.kubectl("delete", "--ignore-not-found", "--wait=false", *objects)
    eventually(lambda: not stack.get("persistentvolumes")["items"], 120)
