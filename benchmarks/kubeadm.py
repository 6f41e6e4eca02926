"""kubeadm from bare machines: their first boot, the binaries and images, and then all joins at once.

It gets its files as kubewright's local machines do, from a folder that they share, which is filled beforehand. It also
gets the cheapest pod network there is (a bridge and static routes), and no load balancer.
"""

import base64
import json
import secrets
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

import yaml

from benchmarks import baseline, kubeadm_images
from benchmarks.figures import Figures
from kubewright.artifacts import conda, store
from kubewright.backends.local.site import shared_folder
from kubewright.base import layout
from kubewright.base.files import link_or_copy
from kubewright.base.layout import SHARED
from kubewright.catalog import versions
from tests.support.stack import VERSION
from tests.support.yard import Yard

API_VERSION = "kubeadm.k8s.io/v1beta4"
PODS = "10.244.0.0/16"
CONTROLLERS = FIRST, *_ = [f"control-{key}" for key in "123"]
NODES = [*CONTROLLERS, *(f"worker-{key}" for key in "123")]
PROGRAMS = ("containerd", "runc", "crictl", "cni", "kubelet")
UNITS = {
    "containerd": "[Service]\nExecStart=/usr/local/bin/containerd\nType=notify\nDelegate=yes\nKillMode=process\n",
    "kubelet": """[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
""",
}
CONTAINERD = f"""version = 3
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "{versions.image_name(versions.artifact("pause-image", VERSION))}"
[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{bin_dirs = ["/usr/local/bin"]}}
"""


def measure(figures: Figures) -> None:
    with tempfile.TemporaryDirectory() as folder, Yard(Path(folder), "kubeadm", "10.214.40.0/24") as yard:
        _fill(shared_folder(yard.site.name))
        with figures.timing("kubeadm"):
            _Kubeadm(yard).build()


def _fill(folder: Path) -> None:
    arch, sources = store.this_arch(), store.Sources()
    (folder / "bin").mkdir()
    for name in (*PROGRAMS, *versions.NODE_IMAGES):
        artifact = versions.artifact(name, VERSION)
        for path in artifact.files:
            place = f"{name}.tar" if artifact.is_image else f"bin/{path}"
            link_or_copy(store.plain(artifact, arch, sources, path), folder / place)
    kubeadm_images.write(folder, VERSION)
    parts = (f"kubernetes-{part}=={VERSION}" for part in ("server", "node", "client"))
    shutil.copy(conda.environment(*parts, dependencies=False) / "bin/kubeadm", folder / "bin")


def _subnet(node: str) -> str:
    return f"10.244.{NODES.index(node)}.0/24"


def _written(files: dict[str, str]) -> str:
    return "".join(f"mkdir -p $(dirname {path}); cat >{path} <<'END'\n{text}\nEND\n" for path, text in files.items())


class _Kubeadm:
    def __init__(self, yard: Yard) -> None:
        self._yard, self._initialised = yard, threading.Event()
        self._token, self._key = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}", secrets.token_hex(32)

    def build(self) -> None:
        for node in NODES:
            self._yard.boot(node)
        baseline.on_all(NODES, self._install)
        config = yaml.safe_load(self._yard.run(FIRST, f"cat {layout.KUBERNETES}/admin.conf"))
        pems = (config["clusters"][0]["cluster"]["certificate-authority-data"], *config["users"][0]["user"].values())
        with baseline.api_at(self._yard.addresses[FIRST], *(base64.b64decode(each).decode() for each in pems)) as api:
            api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": layout.NAMESPACE}})
            baseline.test(api, NODES)

    def _install(self, node: str) -> None:
        """The others get ready while the first is initialised."""
        if node == FIRST:
            try:
                self._yard.run(node, self._prepared(node) + _kubeadm("init --upload-certs", self._init()))
            finally:
                self._initialised.set()
        else:
            self._yard.run(node, self._prepared(node))
            self._initialised.wait()
            self._yard.run(node, _kubeadm("join", [self._join(node)]))

    def _prepared(self, node: str) -> str:
        ipam = {"type": "host-local", "subnet": _subnet(node), "dataDir": "/run/cni/networks"}
        plugin = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
        files = {f"/etc/systemd/system/{name}.service": text for name, text in UNITS.items()}
        files["/etc/containerd/config.toml"] = CONTAINERD
        files["/etc/cni/net.d/plain.conflist"] = json.dumps(
            {"cniVersion": "1.0.0", "name": "plain", "plugins": [plugin]}
        )
        images = [*versions.NODE_IMAGES, *(kubeadm_images.PROGRAMS if node in CONTROLLERS else ["kube-proxy"])]
        routes = (f"ip route replace {_subnet(it)} via {self._yard.addresses[it]}\n" for it in NODES if it != node)
        return f"""{_written(files)}{"".join(routes)}
ln -s {SHARED}/bin/* /usr/local/bin
echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/bridge/bridge-nf-call-iptables
systemctl start containerd
printf '{SHARED}/%s.tar\\n' {" ".join(images)} | xargs -P0 -n1 /usr/local/bin/ctr -n k8s.io images import --local
"""

    def _registration(self, node: str) -> dict[str, Any]:
        return {"name": node, "imagePullPolicy": "Never", "ignorePreflightErrors": ["all"]}

    def _init(self) -> list[dict[str, Any]]:
        address = self._yard.addresses[FIRST]
        little = dict.fromkeys(("memory.available", "nodefs.available", "imagefs.available"), "100Mi")
        return [
            {
                "apiVersion": API_VERSION,
                "kind": "InitConfiguration",
                "bootstrapTokens": [{"token": self._token}],
                "certificateKey": self._key,
                "localAPIEndpoint": {"advertiseAddress": address},
                "nodeRegistration": self._registration(FIRST),
            },
            {
                "apiVersion": API_VERSION,
                "kind": "ClusterConfiguration",
                "kubernetesVersion": f"v{VERSION}",
                "controlPlaneEndpoint": f"{address}:{layout.API_PORT}",
                "encryptionAlgorithm": "ECDSA-P256",
                "imageRepository": kubeadm_images.REPOSITORY,
                "etcd": {"local": {"imageTag": f"v{versions.VERSIONS['etcd']}"}},
                "dns": {"imageRepository": "localhost/kubewright", "imageTag": versions.VERSIONS["coredns-image"]},
                "networking": {"podSubnet": PODS},
            },
            {
                "apiVersion": "kubelet.config.k8s.io/v1beta1",
                "kind": "KubeletConfiguration",
                "cgroupDriver": "cgroupfs",
                "failSwapOn": False,
                "evictionHard": little,
                "imageGCHighThresholdPercent": 100,
            },
            {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
                "kind": "KubeProxyConfiguration",
                "mode": "nftables",
                "conntrack": {"maxPerCore": 0},
            },
        ]

    def _join(self, node: str) -> dict[str, Any]:
        endpoint = f"{self._yard.addresses[FIRST]}:{layout.API_PORT}"
        discovery = {"apiServerEndpoint": endpoint, "token": self._token, "unsafeSkipCAVerification": True}
        controller = {"certificateKey": self._key, "localAPIEndpoint": {"advertiseAddress": self._yard.addresses[node]}}
        return {
            "apiVersion": API_VERSION,
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": discovery},
            "nodeRegistration": self._registration(node),
            **({"controlPlane": controller} if node in CONTROLLERS else {}),
        }


def _kubeadm(verb: str, documents: list[dict[str, Any]]) -> str:
    config = _written({"/run/kubeadm.yaml": yaml.safe_dump_all(documents)})
    return f"{config}PATH=/usr/local/bin:$PATH kubeadm {verb} --config /run/kubeadm.yaml </dev/null\n"
