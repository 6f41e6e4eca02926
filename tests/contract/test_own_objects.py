"""A real API server, with Pod Security's defaults as a controller gets them, takes kubewright's own objects."""

import contextlib
import json
import ssl
import subprocess
import urllib.error
import urllib.request
from types import SimpleNamespace

import pytest

from kubewright.artifacts import store
from kubewright.base.diagnosis import Diagnosis
from kubewright.catalog import versions
from kubewright.remote.api import Api, path_of
from kubewright.remote.rollout import Rollout
from kubewright.render import admission, dns, runtime_classes
from kubewright.steps import manifests
from tests.support import charts, checks, servers
from tests.support.stack import VERSION, eventually
from tests.unit.render.addons import samples
from tests.unit.render.samples import spec_of

HERE, TOKEN = "127.0.0.1", "for-this-test"
DEPLOYMENT = "/apis/apps/v1/namespaces/kube-system/deployments/coredns"


def program(name):
    return store.plain(versions.artifact(name, VERSION), store.this_arch(), store.Sources(None, None), name)


class LoopbackApi(Api):
    def __init__(self, folder, port):
        self._folder, self._server = folder, f"https://{HERE}:{port}"
        super().__init__(SimpleNamespace(name="c-control-1"), None)

    def request(self, method, path, body=None, kind="application/json"):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": kind}
        asked = urllib.request.Request(self._server + path, body and json.dumps(body).encode(), headers, method=method)
        trust = ssl.create_default_context(cafile=self._folder / "apiserver.crt")
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trust)
        )
        try:
            answer = opener.open(asked, timeout=60)
        except urllib.error.HTTPError as refusal:
            answer = refusal
        with answer:
            return answer.status, answer.read().decode()

    def kubectl(self, *arguments, stdin=b"", waits=0):
        login = [f"--server={self._server}", f"--token={TOKEN}", "--certificate-authority=apiserver.crt"]
        command, home = [program("kubectl"), *login, *arguments], {"HOME": str(self._folder)}
        done = subprocess.run(command, input=stdin, capture_output=True, cwd=self._folder, env=home)
        return done.returncode, done.stderr.decode()


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("api"), servers.free_port(HERE)
    client, peer = (f"http://{HERE}:{servers.free_port(HERE)}" for _ in range(2))
    (config,) = admission.files(spec_of(kubernetes={"pod_security": {"enforce": "restricted"}}), "")
    (folder / "admission.yaml").write_text(config.content)
    (folder / "tokens").write_text(f"{TOKEN},admin,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", "sa.key"], cwd=folder, check=True, capture_output=True)
    etcd = f"""--listen-client-urls={client} --advertise-client-urls={client} --listen-peer-urls={peer}
        --unsafe-no-fsync"""
    server = f"""--etcd-servers={client} --bind-address={HERE} --secure-port={port} --cert-dir=.
        --token-auth-file=tokens --advertise-address=192.0.2.1 --endpoint-reconciler-type=none
        --service-cluster-ip-range=10.96.0.0/16 --service-account-issuer=here
        --service-account-key-file=sa.key --service-account-signing-key-file=sa.key
        --admission-control-config-file=admission.yaml --disable-admission-plugins=ServiceAccount"""
    with contextlib.ExitStack() as running, (folder / "log").open("wb") as log:
        for name, flags in (("etcd", etcd), ("kube-apiserver", server)):
            process = subprocess.Popen([program(name), *flags.split()], cwd=folder, env={}, stdout=log, stderr=log)
            running.enter_context(process)
            running.callback(process.kill)
        found = LoopbackApi(folder, port)
        eventually(lambda: found.kubectl("get", "--raw=/readyz")[0] == 0)
        eventually(lambda: found.get("/api/v1/namespaces/default"))
        yield found


def step(function, api, objects):
    context = SimpleNamespace(api=lambda _: contextlib.nullcontext(api))
    function(SimpleNamespace(name="c", objects=objects, network=None), context)


def test_a_pod_below_the_level_is_refused_outside_kubewrights_namespaces(api):
    def created(namespace):
        return api.request("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", checks.pod("plain", "sleep"))

    status, said = created("default")
    assert status == 403 and "restricted:latest" in said
    assert created("kube-system")[0] == 201


def test_a_runtime_class_comes_and_goes(api):
    spec = spec_of(runtime_classes={"second": {"overhead": {"memory": "64Mi"}}})
    manifest = runtime_classes.manifest("second", spec.runtime_classes["second"])
    step(manifests.run, api, [manifest])
    assert api.get(path_of(manifest))["overhead"] == {"podFixed": {"memory": "64Mi"}}
    step(manifests.delete, api, [manifest])
    assert api.get("/apis/node.k8s.io/v1/runtimeclasses")["items"] == []


def test_dns_goes_back_when_its_new_pods_fail_and_is_as_before_without_its_keys(api, monkeypatch):
    def apply(works, **keys):
        def wait(*_):
            """No controller runs here, so this says what one would."""
            reason = "NewReplicaSetAvailable" if works else "ReplicaSetUpdated"
            progress = {"type": "Progressing", "status": "True", "reason": reason}
            api.patch(f"{DEPLOYMENT}/status", {"status": {"conditions": [progress]}})
            if not works:
                raise Diagnosis("dns", "addon-crashes", "it does not stay up", fix="")

        monkeypatch.setattr(Rollout, "wait", wait)
        step(manifests.run, api, dns.objects(spec_of(dns=keys)))
        return now()

    def now():
        return api.get(DEPLOYMENT)["spec"], api.get("/api/v1/namespaces/kube-system/configmaps/coredns")["data"]

    usual = apply(True)
    for good in ({}, {"extra_plugins": "log", "replicas": 3}):
        serving = apply(True, **good)
        with pytest.raises(Diagnosis, match="back on its last good configuration"):
            apply(False, extra_plugins="cache 9")
        assert now() == serving
    assert serving != usual == apply(True)


@pytest.mark.parametrize("name", ["metrics-server", "local-storage", "load-balancer", "gateway"])
def test_an_add_ons_pods_are_exempt(name):
    spec = samples.spec_of(name, kubernetes={"pod_security": {"enforce": "restricted"}})
    release, (config,) = samples.release_of(name, spec), admission.files(spec, "")
    exempt = json.loads(config.content)["plugins"][0]["configuration"]["exemptions"]["namespaces"]
    workloads = [each for each in charts.rendered(release, spec) if each["kind"] in ("Deployment", "DaemonSet", "Job")]
    assert workloads and {each["metadata"].get("namespace", release.namespace) for each in workloads} <= set(exempt)
