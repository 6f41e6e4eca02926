"""What must hold of every working cluster, whatever it runs on."""

import base64
import json

from kubewright.catalog import versions
from kubewright.remote.nodes import is_ready
from tests.support import leaks
from tests.support.stack import SECRET, eventually

PROBE = versions.image_name(versions.artifact("probe-image", ""))


def pod_spec(*arguments, node=None, image=PROBE):
    container = {"name": "main", "image": image, "args": list(arguments)}
    placed = {"nodeName": node} if node else {}
    return {"terminationGracePeriodSeconds": 1, "containers": [container], **placed}


def pod(name, *arguments, **where):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": pod_spec(*arguments, **where)}


def web(name, spec, replicas=1, **service):
    labels = {"app": name}
    template = {"metadata": {"labels": labels}, "spec": spec}
    deployment = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    ports = [{"port": 80, "targetPort": 8080}]
    return [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": deployment},
        {
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"name": name},
            "spec": {"selector": labels, "ports": ports, **service},
        },
    ]


def ready_nodes(stack):
    return {node["metadata"]["name"] for node in stack.get("nodes")["items"] if is_ready(node)}


def all_ready(stack):
    return ready_nodes(stack) == set(stack.nodes()) - set(stack.nodes("etcd"))


def service_answers(stack, server, client):
    """By DNS name, from one node to another, seen through `kubectl exec` and `kubectl logs`."""
    stack.apply(*web("hello", pod_spec("serve", node=server)), pod("asker", "sleep", node=client))
    try:
        stack.kubectl("wait", "--for=condition=Ready", "pod/asker", "--timeout=90s")
        answer = eventually(lambda: stack.kubectl("exec", "asker", "--", "/probe", "get", "http://hello", "15"))
        [serving] = stack.get("pods", "-l", "app=hello")["items"]
        assert (answer.strip(), serving["spec"]["nodeName"]) == (serving["metadata"]["name"], server)
        # A pod's own address arrives, so the request crossed the pod network.
        assert f"GET / from {stack.get('pod/asker')['status']['podIP']}:" in stack.kubectl("logs", "deploy/hello")
    finally:
        stack.kubectl("delete", "deploy/hello", "service/hello", "pod/asker", "--cascade=foreground")


def kubelets_are_verified(stack):
    unit = stack.ssh(stack.nodes("control-plane")[0], "tr '\\0' ' ' </proc/$(pgrep -x kube-apiserver)/cmdline")
    assert "--kubelet-certificate-authority=" in unit


def secret_is_encrypted(stack, member):
    stack.kubectl("create", "secret", "generic", "at-rest", "--from-literal=word=swordfish")
    raw = stack.etcdctl(member, "get /registry/secrets/default/at-rest")
    assert "k8s:enc:secretbox:v1:" in raw
    assert "swordfish" not in raw
    assert base64.b64decode(stack.get("secret/at-rest")["data"]["word"]) == b"swordfish"
    stack.kubectl("delete", "secret/at-rest")


def no_secret_shows(stack):
    """No secret value of the state is anywhere else, and no token either, which the state never has."""
    secrets, here = leaks.Secrets.of(stack), leaks.on_this_machine(stack)
    assert "created" in stack.printed
    assert len(json.loads(here["the export"])["deployment"]["resources"]) > 20
    shown = here | leaks.in_a_support_bundle(stack)
    assert secrets.found_in(shown | leaks.on_the_nodes(stack)) == []
    assert [name for name, text in shown.items() if SECRET.search(text)] == []
    # The same search finds them where they are.
    key = stack.ssh(stack.nodes("control-plane")[0], "cat /etc/kubernetes/pki/ca.key")
    assert secrets.found_in({"key": key}) and secrets.found_in({"kubeconfig": stack.outputs["kubeconfig"]})
