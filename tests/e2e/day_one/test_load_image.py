"""An image built a minute ago runs with no registry."""

import gzip
import json

from tests.support import images
from tests.support.stack import eventually


def test_a_loaded_image_runs_and_a_new_build_takes_its_place(stack):
    [worker], [controller] = stack.nodes("worker"), stack.nodes("control-plane")

    def served_by(image):
        pod = {"nodeName": worker, "terminationGracePeriodSeconds": 0, "containers": [{"name": "it", "image": image}]}
        stack.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "loaded"}, "spec": pod})
        try:
            stack.kubectl("wait", "--for=condition=Ready", "pod/loaded", "--timeout=90s")
            return eventually(lambda: stack.kubectl("exec", "loaded", "--", "wget", "-qO-", "http://127.0.0.1:8080/"))
        finally:
            stack.kubectl("delete", "pod/loaded")

    def build(name, tag, page):
        return images.docker_save(stack.folder / name, tag, files={"data/index.html": page})

    build("first.tar", "loaded:1", "first")
    nodes = json.loads(stack.kubewright("load-image", "first.tar", "--json").stdout)["nodes"]
    assert {node: each["loaded"] for node, each in nodes.items()} == {controller: ["loaded:1"], worker: ["loaded:1"]}
    assert served_by("loaded:1") == "first"

    (stack.folder / "second.tgz").write_bytes(gzip.compress(build("second.tar", "loaded:1", "second").read_bytes()))
    build("podman.tar", "localhost/loaded:2", "podman")
    said = stack.kubewright("load-image", "second.tgz", "podman.tar", "--pool", "workers").stdout
    assert "`image: localhost/loaded:2`" in said and controller not in said
    assert served_by("loaded:1") == "second" and served_by("localhost/loaded:2") == "podman"
    assert "localhost/loaded" not in stack.ssh(controller, "/opt/kubewright/bin/crictl images")
