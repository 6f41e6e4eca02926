"""kubeadm on the same machines, with every binary and image in place, and all joins at once.

It gets the cheapest pod network there is (a bridge and static routes), and no load balancer.
"""

import base64
import json
import secrets
import shutil
from typing import Any

import yaml

from benchmarks import baseline, kubeadm_images
from benchmarks.figures import Figures
from kubewright import spec
from kubewright.artifacts import conda
from kubewright.backends.local.site import shared_folder
from kubewright.base import layout
from kubewright.base.layout import SHARED
from kubewright.catalog import versions
from tests.support.stack import Stack, pinned

API_VERSION = "kubeadm.k8s.io/v1beta4"
PODS = "10.244.0.0/16"
KUBELET_UNIT = """[Unit]
After=containerd.service
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=1
"""
FORGET = "find /etc/kubernetes /var/lib/kubelet/pki /var/lib/kubelet/config.yaml -mindepth 0 -delete || true"


class Kubeadm:
    def __init__(self, stack: Stack) -> None:
        """Turns the stack's running machines into ones that wait for kubeadm."""
        self._stack, self._version = stack, spec.from_mapping(pinned(stack.cluster), stack.name).kubernetes.version
        self._first = stack.nodes("control-plane")[0]
        self._token, self._key = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}", secrets.token_hex(32)
        folder = shared_folder(stack.name)
        kubeadm_images.write(folder, self._version)
        parts = (f"kubernetes-{part}=={self._version}" for part in ("server", "node", "client"))
        shutil.copy(conda.environment(*parts, dependencies=False) / "bin/kubeadm", folder)
        baseline.on_all(stack.nodes(), self._prepare)

    def _prepare(self, node: str) -> None:
        programs = kubeadm_images.PROGRAMS if node in self._stack.nodes("control-plane") else ("kube-proxy",)
        ipam = {"type": "host-local", "subnet": self._subnet(node), "dataDir": "/run/cni/networks"}
        plugin = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
        self._stack.ssh(
            node,
            f"""cd /etc/systemd/system
for unit in kube*.service kube*.timer etcd.service; do [ ! -e $unit ] || systemctl --quiet disable --now $unit; done
cat >kubelet.service <<'END'\n{KUBELET_UNIT}END
ln -sf {layout.STORE}/kubelet-{self._version}/kubelet {SHARED}/kubeadm /usr/local/bin
rm /etc/cni/net.d/*
echo '{json.dumps({"cniVersion": "1.0.0", "name": "plain", "plugins": [plugin]})}' >/etc/cni/net.d/10-plain.conflist
for program in {" ".join(programs)}; do {layout.BIN}/ctr -n k8s.io images import --local {SHARED}/$program.tar; done
""",
        )

    def _subnet(self, node: str) -> str:
        return f"10.244.{self._stack.nodes().index(node)}.0/24"

    def measure(self, figures: Figures) -> None:
        stack = self._stack
        baseline.switch_off(stack, FORGET)
        with figures.timing("kubeadm"):
            baseline.switch_on(stack)
            self._run(self._first, "init --upload-certs", self._init())
            others = [node for node in stack.nodes() if node != self._first]
            baseline.on_all(others, lambda node: self._run(node, "join", [self._join(node)]))
            api = self._api()
            api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": layout.NAMESPACE}})
            baseline.await_nodes(api, stack)
            baseline.test(api, stack)

    def _run(self, node: str, verb: str, documents: list[dict[str, Any]]) -> None:
        stack = self._stack
        baseline.wait(
            f"{node}'s SSH", lambda: stack.ssh(node, "systemctl is-active containerd", check=False) == "active\n"
        )
        routes = (
            f"ip route replace {self._subnet(each)} via {stack.address(each)}" for each in stack.nodes() if each != node
        )
        config = f"cat >/run/kubeadm.yaml <<'END'\n{yaml.safe_dump_all(documents)}END"
        stack.ssh(node, "\n".join([*routes, config, f"kubeadm {verb} --config /run/kubeadm.yaml </dev/null"]))

    def _registration(self, node: str) -> dict[str, Any]:
        return {"name": node, "imagePullPolicy": "Never", "ignorePreflightErrors": ["all"]}

    def _init(self) -> list[dict[str, Any]]:
        address = self._stack.address(self._first)
        little = dict.fromkeys(("memory.available", "nodefs.available", "imagefs.available"), "100Mi")
        return [
            {
                "apiVersion": API_VERSION,
                "kind": "InitConfiguration",
                "bootstrapTokens": [{"token": self._token}],
                "certificateKey": self._key,
                "localAPIEndpoint": {"advertiseAddress": address},
                "nodeRegistration": self._registration(self._first),
            },
            {
                "apiVersion": API_VERSION,
                "kind": "ClusterConfiguration",
                "kubernetesVersion": f"v{self._version}",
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
        endpoint = f"{self._stack.address(self._first)}:{layout.API_PORT}"
        discovery = {"apiServerEndpoint": endpoint, "token": self._token, "unsafeSkipCAVerification": True}
        controller = {"certificateKey": self._key, "localAPIEndpoint": {"advertiseAddress": self._stack.address(node)}}
        return {
            "apiVersion": API_VERSION,
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": discovery},
            "nodeRegistration": self._registration(node),
            **({"controlPlane": controller} if node in self._stack.nodes("control-plane") else {}),
        }

    def _api(self) -> baseline.DirectApi:
        kubernetes = self._stack.machine(self._first).disk / layout.KUBERNETES[1:]
        user = yaml.safe_load((kubernetes / "admin.conf").read_text())["users"][0]["user"]
        pair = self._stack.folder / "kubeadm-admin.pem"
        pair.write_bytes(b"".join(map(base64.b64decode, user.values())))
        return baseline.DirectApi(self._stack.address(self._first), kubernetes / "pki/ca.crt", pair, pair)
