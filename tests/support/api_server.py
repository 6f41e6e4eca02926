"""A real etcd and API server on loopback, with no node, as the steps see a cluster."""

import base64
import contextlib
import json
import subprocess

import requests

from kubewright.artifacts import store
from kubewright.catalog import versions
from kubewright.remote.api import Api
from tests.support import servers
from tests.support.stack import VERSION, eventually

ADDRESS, TOKEN = "127.0.0.1", "operator-token"


def program(artifact, name=None):
    return store.plain(versions.artifact(artifact, VERSION), store.this_arch(), store.Sources(), name or artifact)


class Controller:
    """Stands in for a controller's shell and its agent's relay: kubectl and Helm run on this machine."""

    name = "controller"

    def __init__(self, folder, url):
        self.folder, self.url, self.kubeconfig = folder, url, folder / "kubeconfig"
        self._ca, self._session = str(folder / "certificates/apiserver.crt"), requests.Session()
        self._session.trust_env, self.headers = False, {}
        config = {
            "clusters": [{"name": "c", "cluster": {"server": url, "certificate-authority": self._ca}}],
            "users": [{"name": "c", "user": {"token": TOKEN}}],
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}],
        }
        self.kubeconfig.write_text(json.dumps({"apiVersion": "v1", "kind": "Config", "current-context": "c", **config}))

    def ask(self, question):
        headers = {"Authorization": f"Bearer {TOKEN}", "Content-Type": question["type"], **self.headers}
        method, url = question["method"], self.url + question["path"]
        try:
            answer = self._session.request(method, url, data=question["body"], headers=headers, verify=self._ca)
        except OSError as error:
            return {"status": 0, "body": str(error)}
        return {"status": answer.status_code, "body": answer.text}

    def run(self, path, *arguments, stdin=b"", **_):
        own = [each for each in arguments if not each.startswith(("--kubeconfig", "--cache-dir"))]
        env = {"HOME": str(self.folder), "KUBECONFIG": str(self.kubeconfig)}
        command = [program(path.rpartition("/")[2]), *own]
        return subprocess.run(command, input=stdin, capture_output=True, cwd=self.folder, env=env)

    def script(self, _name, _release, verb, *arguments, stdin=b""):
        if verb == "put":
            values, _, chart = stdin.partition(b"\n")
            (self.folder / "values.json").write_bytes(values)
            (self.folder / "chart.tgz").write_bytes(chart)
        if verb in ("put", "clear"):
            return {}
        done = self.run(*arguments[1:], stdin=stdin)
        output, said = (base64.b64encode(each).decode() for each in (done.stdout, done.stderr))
        return {"status": str(done.returncode), "output": output, "said": said}


@contextlib.contextmanager
def running(folder):
    client, peer, port = (servers.free_port(ADDRESS) for _ in range(3))
    (folder / "etcd").mkdir()
    (folder / "tokens").write_text(f"{TOKEN},operator,1,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key", "2048"], check=True, capture_output=True)
    etcd = [program("etcd"), f"--data-dir={folder}/etcd/data", "--unsafe-no-fsync"]
    etcd += [f"--{kind}-client-urls=http://{ADDRESS}:{client}" for kind in ("listen", "advertise")]
    etcd += [f"--listen-peer-urls=http://{ADDRESS}:{peer}"]
    flags = {
        "etcd-servers": f"http://{ADDRESS}:{client}",
        "bind-address": ADDRESS,
        "secure-port": port,
        "advertise-address": "192.0.2.1",
        "endpoint-reconciler-type": "none",
        "cert-dir": folder / "certificates",
        "token-auth-file": folder / "tokens",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.96.0.0/16",
        "service-account-issuer": "test",
        "service-account-key-file": folder / "key",
        "service-account-signing-key-file": folder / "key",
        # No controller makes service accounts here, and no pod serves a webhook.
        "disable-admission-plugins": "ServiceAccount,ValidatingAdmissionWebhook",
    }
    server = [program("kube-apiserver"), *(f"--{name}={value}" for name, value in flags.items())]
    with servers.running(etcd, folder / "etcd", ADDRESS, client), servers.running(server, folder, ADDRESS, port):
        controller = Controller(folder, f"https://{ADDRESS}:{port}")
        api = Api(controller, controller)
        eventually(lambda: api.request("GET", "/readyz")[0] == 200, 180)
        yield api
