"""A cluster that upstream's kubeadm builds from bare machines, with all joins at once.

The machines get their files as kubewright's local ones do, from a folder that they share. The pod network is the
cheapest there is: a bridge and static routes. The API's address is the first controller's.
"""

import json
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import yaml

from kubewright.artifacts import conda, store
from kubewright.backends.local.site import shared_folder
from kubewright.base import layout
from kubewright.base.files import link_or_copy
from kubewright.base.layout import SHARED
from kubewright.catalog import versions
from tests.support import kubeadm_images
from tests.support.stack import VERSION

API_VERSION = "kubeadm.k8s.io/v1beta4"
PROGRAMS = ("containerd", "runc", "crictl", "cni", "kubelet", "kubectl", "etcd")
CNI = versions.artifact("cni", VERSION).files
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
AT_BOOT = "[Install]\nWantedBy=multi-user.target\n"
PAUSE = versions.image_name(versions.artifact("pause-image", VERSION))
CONTAINERD = f"""version = 3
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "{PAUSE}"
[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
disable_apparmor = true
"""
LITTLE = dict.fromkeys(("memory.available", "nodefs.available", "imagefs.available"), "100Mi")


def written(files):
    return "".join(f"mkdir -p $(dirname {path}); cat >{path} <<'END'\n{text}\nEND\n" for path, text in files.items())


def arguments(flags):
    return [{"name": name, "value": value} for name, value in flags.items()]


class Kubeadm:
    """`settings` go over the ClusterConfiguration. `spare` hosts are on the pod network, and in no cluster."""

    pods = "10.244"
    #: Beside those that a cluster needs to run.
    more_images = ()

    def __init__(self, yard, controllers, workers, version=VERSION, spare=(), **settings):
        self.yard, self.controllers, self.workers, self.version = yard, controllers, workers, version
        self.first, self.nodes, self._hosts = controllers[0], [*controllers, *workers], [*controllers, *workers, *spare]
        self._settings, self._initialised = settings, threading.Event()
        self._token, self._key = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}", secrets.token_hex(32)
        #: Of the controllers, by path.
        self.files = {}
        self._fill(shared_folder(yard.site.name))

    def _fill(self, folder):
        arch, sources = store.this_arch(), store.Sources()
        (folder / "bin").mkdir()
        for name in (*PROGRAMS, *versions.NODE_IMAGES):
            artifact = versions.artifact(name, self.version)
            for path in artifact.files:
                place = f"{name}.tar" if artifact.is_image else f"bin/{path}"
                link_or_copy(store.plain(artifact, arch, sources, path), folder / place)
        kubeadm_images.write(folder, self.version)
        parts = (f"kubernetes-{part}=={self.version}" for part in ("server", "node", "client"))
        shutil.copy(conda.environment(*parts, dependencies=False) / "bin/kubeadm", folder / "bin")

    def build(self):
        for host in self._hosts:
            self.yard.boot(host)
        self.before_kubeadm()
        self.on_all(self._hosts, self._install)
        return self

    def before_kubeadm(self):
        pass

    @staticmethod
    def on_all(hosts, work):
        with ThreadPoolExecutor(len(hosts)) as threads:
            return list(threads.map(work, hosts))

    def run(self, node, script):
        return self.yard.run(
            node, f"PATH=/usr/local/bin:$PATH\nexport KUBECONFIG={layout.KUBERNETES}/admin.conf\n{script}"
        )

    def admin_conf(self):
        return self.run(self.first, "cat $KUBECONFIG")

    @property
    def endpoint(self):
        return f"{self.yard.addresses[self.first]}:{layout.API_PORT}"

    def _install(self, node):
        """The others get ready while the first is initialised."""
        if node == self.first:
            try:
                self.run(node, self._prepared(node) + _kubeadm("init --upload-certs", self._init()))
            finally:
                self._initialised.set()
        elif node in self.nodes:
            self.run(node, self._prepared(node))
            self._initialised.wait()
            self.run(node, _kubeadm("join", [self._join(node)]))
        else:
            self.run(node, self._network(node))

    def _network(self, node):
        subnets = {host: f"{self.pods}.{64 + index}.0/24" for index, host in enumerate(self._hosts)}
        ipam = {"type": "host-local", "subnet": subnets.pop(node), "dataDir": "/run/cni/networks"}
        plugin = {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "hairpinMode": True, "ipam": ipam}
        plain = json.dumps({"cniVersion": "1.0.0", "name": "plain", "plugins": [plugin]})
        routes = (f"ip route replace {subnet} via {self.yard.addresses[host]}\n" for host, subnet in subnets.items())
        return written({"/etc/cni/net.d/plain.conflist": plain}) + "".join(routes)

    def _prepared(self, node):
        files = {f"/etc/systemd/system/{name}.service": text + AT_BOOT for name, text in UNITS.items()}
        files |= {"/etc/containerd/config.toml": CONTAINERD, **(self.files if node in self.controllers else {})}
        images = [
            *versions.NODE_IMAGES,
            *(kubeadm_images.PROGRAMS if node in self.controllers else ["kube-proxy"]),
            *self.more_images,
        ]
        return f"""{written(files)}{self._network(node)}
ln -sf {SHARED}/bin/* /usr/local/bin
mkdir -p /opt/cni/bin; ln -s {" ".join(f"{SHARED}/bin/{name}" for name in CNI)} /opt/cni/bin
echo 1 | tee /proc/sys/net/ipv4/ip_forward >/proc/sys/net/bridge/bridge-nf-call-iptables
systemctl enable --quiet containerd kubelet; systemctl start containerd
printf '{SHARED}/%s.tar\\n' {" ".join(images)} | xargs -P0 -n1 ctr -n k8s.io images import --local
"""

    def _registration(self, node):
        return {"name": node, "imagePullPolicy": "Never", "ignorePreflightErrors": ["all"]}

    def cluster_configuration(self):
        return {
            "kubernetesVersion": f"v{self.version}",
            **({"controlPlaneEndpoint": self.endpoint} if len(self.controllers) > 1 else {}),
            "imageRepository": kubeadm_images.REPOSITORY,
            "etcd": {"local": {"imageTag": f"v{versions.VERSIONS['etcd']}"}},
            "dns": {"imageRepository": "localhost/kubewright", "imageTag": versions.VERSIONS["coredns-image"]},
            "networking": {"podSubnet": f"{self.pods}.0.0/16"},
        }

    def kubelet_configuration(self):
        return {
            "cgroupDriver": "cgroupfs",
            "failSwapOn": False,
            "evictionHard": LITTLE,
            "imageGCHighThresholdPercent": 100,
        }

    def _init(self):
        return [
            {
                "apiVersion": API_VERSION,
                "kind": "InitConfiguration",
                "bootstrapTokens": [{"token": self._token}],
                "certificateKey": self._key,
                "localAPIEndpoint": {"advertiseAddress": self.yard.addresses[self.first]},
                "nodeRegistration": self._registration(self.first),
            },
            {
                "apiVersion": API_VERSION,
                "kind": "ClusterConfiguration",
                **self.cluster_configuration(),
                **self._settings,
            },
            {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
            | self.kubelet_configuration(),
            {
                "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
                "kind": "KubeProxyConfiguration",
                "mode": "nftables",
                "conntrack": {"maxPerCore": 0},
            },
        ]

    def _join(self, node):
        discovery = {"apiServerEndpoint": self.endpoint, "token": self._token, "unsafeSkipCAVerification": True}
        controller = {"certificateKey": self._key, "localAPIEndpoint": {"advertiseAddress": self.yard.addresses[node]}}
        return {
            "apiVersion": API_VERSION,
            "kind": "JoinConfiguration",
            "discovery": {"bootstrapToken": discovery},
            "nodeRegistration": self._registration(node),
            **({"controlPlane": controller} if node in self.controllers else {}),
        }


def _kubeadm(verb, documents):
    config = written({"/run/kubeadm.yaml": yaml.safe_dump_all(documents)})
    return f"{config}kubeadm {verb} --config /run/kubeadm.yaml </dev/null\n"
