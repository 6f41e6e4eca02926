"""The steps of the storage, load balancer and gateway add-ons, with a real API server, Helm, MetalLB and Traefik.

No pod runs here: the controllers run on this machine, from their images and with their charts' permissions.
"""

import contextlib
import io
import json
import os
import re
import tarfile

import pytest
import requests

from kubewright.artifacts import store, tree
from kubewright.base.diagnosis import Diagnosis
from kubewright.catalog import selection, versions
from kubewright.remote import local_volumes
from kubewright.remote.api import path_of
from kubewright.remote.helm import Helm
from kubewright.render.addons import builtin
from kubewright.render.addons.load_balancer import pool
from kubewright.spec import from_mapping
from kubewright.spec.load_balancer import AddressRange
from kubewright.steps import chart
from kubewright.steps.addons import definitions, gateway, load_balancer, local_storage
from tests.support import api_server, servers, workload
from tests.support.addons import claim, thing
from tests.support.api_server import ADDRESS, TOKEN
from tests.support.stack import eventually, pinned

GATEWAYS = "/apis/gateway.networking.k8s.io/v1"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
DEFAULT = "storageclass.kubernetes.io/is-default-class"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with api_server.running(tmp_path_factory.mktemp("api")) as api:
        yield api


def install(api, name, **addons):
    """As the step does before any node is Ready, so it waits for no pod."""
    addons = {"local_storage": True, "load_balancer": {}, "gateway": True, **addons}
    pools = {"all": {"role": "control-plane", "count": 1}}
    cluster = {"local": {}, "network": {"nodes": "10.213.7.0/24"}, "pools": pools}
    spec = from_mapping(pinned(cluster | {"addons": {key: it for key, it in addons.items() if it is not None}}), "c")
    release = next(each for each in builtin.releases(spec, "") if each.name == name)
    archive = selection.archive_of(name, release.chart)
    args = chart.Args(
        **dict.fromkeys(("cluster_id", "name", "cluster_token"), "c"),
        release=name,
        namespace=release.namespace,
        wait_seconds=120,
        attempt=1,
        chart={"repository": archive.repository},
        values=release.values,
        before_nodes=False,
        network="optional",
        addresses=list(release.addresses),
    )
    content = store.plain(archive, versions.ANY, store.Sources(), versions.CHART_FILE).read_bytes()
    chart.install(Helm(api, name, release.namespace, 120), args, content)
    return args


def uninstall(api, args):
    chart.uninstall(Helm(api, args.release, args.namespace, 120), args.release, args.namespace)


@contextlib.contextmanager
def running(api, folder, namespace, deployment, port, flags, env=None):
    """The Deployment's program, as its service account. `flags` take the place of its own of the same name."""
    pod = api.get(f"/apis/apps/v1/namespaces/{namespace}/deployments/{deployment}")["spec"]["template"]["spec"]
    container, account = pod["containers"][0], pod["serviceAccountName"]
    artifact = versions.artifact(container["image"].rpartition("/")[2].partition(":")[0] + "-image", "")
    with tarfile.open(store.plain(artifact, store.this_arch(), store.Sources(), "image.tar")) as image:
        layer = image.extractfile(max(image.getmembers(), key=lambda member: member.size)).read()
    name = deployment.removeprefix("metallb-")
    (folder / name).write_bytes(tree.read(tree.of_layers([io.BytesIO(layer)]), f"/{name}"))
    (folder / name).chmod(0o755)
    token = api.call("POST", f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token", {})["status"]["token"]
    (folder / "kubeconfig").write_text(api.shell.kubeconfig.read_text().replace(TOKEN, token))
    own = container.get("args") or re.sub(r"(--\S+) ", r"\1=", " ".join(container["command"][1:])).split()
    given = {flag.partition("=")[0].lower(): flag for flag in (*own, *flags)}
    env = {"KUBECONFIG": str(folder / "kubeconfig"), "HOME": str(folder), **(env or {})}
    with servers.running([folder / name, *given.values()], folder, ADDRESS, port, env):
        yield
    os.remove(folder / name)


def test_the_gateway_gets_an_address_and_serves_routes_and_ingresses(api, tmp_path):
    balancer, traefik = install(api, "load-balancer"), install(api, "gateway")
    with pytest.raises(Diagnosis, match=r"did not take the addresses 10\.213\.7\.224-10\.213\.7\.254"):
        load_balancer.verify(api, balancer.addresses, 1)
    with pytest.raises(Diagnosis, match="its Service got no address"):
        gateway.verify(api, 1)

    metrics, health = servers.free_port(ADDRESS), servers.free_port(ADDRESS)
    flags = [f"--port={metrics}", f"--health-probe-port={health}", "--webhook-mode=disabled"]
    flags += ["--namespace=metallb-system"]
    own_pod = {"containers": [{"name": "main", "image": "none"}]}
    api.apply(thing("Pod", "test", "metallb-system", spec=own_pod))
    with running(api, tmp_path, "metallb-system", "metallb-controller", health, flags, {"METALLB_POD_NAME": "test"}):
        load_balancer.verify(api, balancer.addresses, 60)
        eventually(lambda: api.get("/api/v1/namespaces/gateway-system/services/traefik")["status"]["loadBalancer"])
        listed = ["10.213.7.224/27", "10.213.8.255-10.213.11.0", "10.213.12.9"]
        more = [str(AddressRange.parse(each).trimmed()) for each in listed]
        load_balancer.configure(api, more)
        load_balancer.verify(api, more, 60)

        # As many addresses as before, so the pool's count cannot tell.
        swapped, theirs = [*more[:-1], "10.213.12.10-10.213.12.10"], pool(["10.213.12.10/32"])[0]
        theirs["metadata"] = theirs["metadata"] | {"name": "theirs"}
        api.apply(theirs)
        load_balancer.configure(api, swapped)
        with pytest.raises(Diagnosis, match=r"(?s)did not take the addresses.*overlaps with already defined"):
            load_balancer.verify(api, swapped, 5)
        api.delete(path_of(theirs))
        load_balancer.verify(api, swapped, 60)
    load_balancer.configure(api, more)
    with pytest.raises(Diagnosis, match="did not take the addresses"):
        load_balancer.verify(api, more, 1)
    with pytest.raises(Diagnosis, match="did not program its Gateway"):
        gateway.verify(api, 1)

    # Port 80 of this machine is not ours to take.
    ports = {name: servers.free_port(ADDRESS) for name in ("web", "websecure", "traefik", "metrics")}
    moved = {"ports": {"web": {"port": ports["web"]}}, "gateway": {"listeners": {"web": {"port": ports["web"]}}}}
    install(api, "gateway", values={"gateway": moved})
    flags = [f"--entryPoints.{name}.address={ADDRESS}:{port}/tcp" for name, port in ports.items()]
    with running(api, tmp_path, "gateway-system", "traefik", ports["web"], flags):
        gateway.verify(api, 60)
        status = api.get(f"{GATEWAYS}/namespaces/gateway-system/gateways/default")["status"]
        assert [each["value"] for each in status["addresses"]] == ["10.213.7.224"]

        redirect = {"type": "RequestRedirect", "requestRedirect": {"hostname": "routed.test", "statusCode": 302}}
        route = {"parentRefs": [{"name": "default", "namespace": "gateway-system"}], "rules": [{"filters": [redirect]}]}
        api.apply(thing("HTTPRoute", "shop", "default", "gateway.networking.k8s.io/v1", spec=route))
        session = requests.Session()
        session.trust_env = False
        url = f"http://{ADDRESS}:{ports['web']}/"
        eventually(lambda: "routed.test" in session.get(url, allow_redirects=False).headers.get("Location", ""))

        backend = {"defaultBackend": {"service": {"name": "shop", "port": {"number": 80}}}}
        ingresses = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
        made = api.call("POST", ingresses, thing("Ingress", "shop", "default", "networking.k8s.io/v1", spec=backend))
        assert made["spec"]["ingressClassName"] == "traefik"
        eventually(lambda: "10.213.7.224" in json.dumps(api.get(f"{ingresses}/shop")["status"]))

    install(api, "gateway", load_balancer=None)
    service = api.get("/api/v1/namespaces/gateway-system/services/traefik")["spec"]
    assert (service["type"], [each["nodePort"] for each in service["ports"]]) == ("NodePort", [30080, 30443])

    uninstall(api, traefik)
    uninstall(api, balancer)
    assert api.get(f"{GATEWAYS}/namespaces/default/httproutes/shop")
    assert not api.get(f"{GATEWAYS}/gatewayclasses/traefik")
    assert not api.get(f"{definitions.PATH}/ipaddresspools.metallb.io")


def test_someone_elses_definitions_are_left_as_they_are_or_refused(api):
    name = "tlsroutes.gateway.networking.k8s.io"
    path = f"{definitions.PATH}/{name}"

    def theirs(version):
        api.delete(path)
        eventually(lambda: not api.get(path))
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        spec = {"group": gateway.GROUP, "scope": "Namespaced", "names": {"plural": "tlsroutes", "kind": "TLSRoute"}}
        spec["versions"] = [{"name": version, "served": True, "storage": True, "schema": schema}]
        body = thing("CustomResourceDefinition", name, None, "apiextensions.k8s.io/v1", spec=spec)
        body["metadata"]["annotations"] = {"api-approved.kubernetes.io": "unapproved, a test's"}
        return api.call("POST", f"{definitions.PATH}?fieldManager=helm", body)["spec"]

    before = theirs("v1alpha2")
    with pytest.raises(Diagnosis, match=rf"(?s)too old.*{name} does not serve v1"):
        install(api, "gateway")
    assert api.get(path)["spec"] == before
    before = theirs("v1")
    uninstall(api, install(api, "gateway"))
    assert api.get(path)["spec"] == before
    api.delete(path)
    eventually(lambda: not api.get(path))


def test_a_second_default_class_is_refused_until_the_file_chooses(api):
    own = thing("StorageClass", "ceph", None, "storage.k8s.io/v1", provisioner="ceph.example.org")
    own["metadata"]["annotations"] = {DEFAULT: "true"}
    api.call("POST", CLASSES, own)
    with pytest.raises(Diagnosis, match="default StorageClass is ceph already"):
        install(api, "local-storage")
    assert not api.get(f"{CLASSES}/local-path")
    install(api, "local-storage", values={"local-storage": {"storageClass": {"defaultClass": False}}})
    assert api.get(f"{CLASSES}/local-path")["metadata"]["annotations"][DEFAULT] == "false"
    api.delete(f"{CLASSES}/ceph")
    args = install(api, "local-storage")
    assert api.get(f"{CLASSES}/local-path")["metadata"]["annotations"][DEFAULT] == "true"

    with pytest.raises(Diagnosis, match="could not write to a new volume of the class local-path"):
        local_storage.verify(api, args.values, 1)
    assert api.get(f"{local_storage.BASE}/pods")["items"] == []
    uninstall(api, args)


def test_the_provisioner_makes_a_local_volume_whose_node_then_stays(api, tmp_path):
    args = install(api, "local-storage")
    settings = api.get(f"{local_storage.BASE}/configmaps/local-path-config")["data"]
    (tmp_path / "config.json").write_text(settings["config.json"])
    api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "made"}})
    wanted = claim("made", "default")
    notes = {"selected-node": "made", "storage-provisioner": "rancher.io/local-path"}
    wanted["metadata"]["annotations"] = {f"volume.kubernetes.io/{key}": value for key, value in notes.items()}
    port = servers.free_port(ADDRESS)
    flags = [f"--config={tmp_path}/config.json", f"--kubeconfig={tmp_path}/kubeconfig"]
    env = {"POD_NAMESPACE": args.namespace, "HEALTH_PORT": str(port)}
    with running(api, tmp_path, args.namespace, "local-path-provisioner", port, flags, env):
        api.apply(wanted)
        [helper] = eventually(lambda: api.get(f"{local_storage.BASE}/pods")["items"])
        assert helper["spec"]["containers"][0]["image"] == workload.SHELL
        api.patch(f"{local_storage.BASE}/pods/{helper['metadata']['name']}/status", {"status": {"phase": "Succeeded"}})
        [volume] = eventually(
            lambda: [it for it in api.get(local_volumes.VOLUMES)["items"] if "pvc-" in it["metadata"]["name"]]
        )
        eventually(lambda: not api.get(f"{local_storage.BASE}/pods")["items"])
    assert volume["spec"]["local"]["path"].startswith("/opt/local-path-provisioner/pvc-")
    uninstall(api, args)
    with pytest.raises(Diagnosis, match="pvc/made"):
        local_volumes.refuse_loss(api, "made")
    api.delete("/api/v1/nodes/made")


def test_a_node_with_the_only_copy_of_a_volume_stays_until_that_is_given_up(api):
    def volume(name, node, policy="Delete", owners=()):
        body = claim(name, "default")
        body["metadata"]["ownerReferences"] = list(owners)
        reference = {"namespace": "default", "name": name, "uid": api.apply(body)["metadata"]["uid"]}
        rule = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}
        spec = {"claimRef": reference, "persistentVolumeReclaimPolicy": policy, "local": {"path": f"/opt/{name}"}}
        spec |= {"nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}}
        made = thing("PersistentVolume", f"pv-{name}", spec=spec | {"accessModes": ["ReadWriteOnce"]})
        made["spec"]["capacity"] = {"storage": "1Gi"}
        made["metadata"]["annotations"] = {"pv.kubernetes.io/provisioned-by": "rancher.io/local-path"}
        api.apply(made)

    def give_up(*words):
        assert api.kubectl("delete", "--wait=false", *words)[0] == 0

    def held():
        with pytest.raises(Diagnosis, match="node-holds-volumes") as refusal:
            local_volumes.refuse_loss(api, "one")
        return refusal.value.evidence.splitlines()

    volume("data", "one")
    volume("kept", "one", "Retain")
    volume("scratch", "one", owners=[{"apiVersion": "v1", "kind": "Pod", "name": "job", "uid": "1"}])
    volume("elsewhere", "two")
    local_volumes.refuse_loss(api, "three")
    assert held() == ["--namespace default pvc/data", "--namespace default pvc/kept"]
    for line in held():
        give_up(*line.split())
    assert held() == ["pv/pv-kept"]
    give_up("pv/pv-kept")
    local_volumes.refuse_loss(api, "one")
    assert api.get(path_of(claim("elsewhere", "default")))
