"""kubeadm's cluster in Kubespray's layout, set up after the source of Kubespray 2.32 and its defaults.

etcd is a unit of the hosts with a CA of its own, the certificates are in /etc/kubernetes/ssl, the kubelet has other
files, and DNS has another Service. Kubespray itself is not run, since it downloads from public hosts.
"""

import base64
import json
import secrets

import yaml

from kubewright.base import layout
from tests.support import checks
from tests.support.kubeadm import AT_BOOT, Kubeadm, arguments, written

SSL, ETCD_SSL = f"{layout.KUBERNETES}/ssl", "/etc/ssl/etcd/ssl"
ENCRYPTION, SCHEDULER = f"{SSL}/secrets_encryption.yaml", f"{layout.KUBERNETES}/kubescheduler-config.yaml"
DNS = "10.233.0.3"
ETCD_UNIT = "[Service]\nType=notify\nEnvironmentFile=/etc/etcd.env\nExecStart=/usr/local/bin/etcd\nRestart=always\n"
KUBELET_UNIT = """[Service]
EnvironmentFile=-/etc/kubernetes/kubelet.env
ExecStart=/usr/local/bin/kubelet $KUBELET_ARGS
Restart=always
RestartSec=1
"""


def encryption(provider, key_name):
    key = {"name": key_name, "secret": base64.b64encode(secrets.token_bytes(32)).decode()}
    resources = [{"resources": ["secrets"], "providers": [{provider: {"keys": [key]}}, {"identity": {}}]}]
    return yaml.safe_dump(
        {"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources}
    )


class Kubespray(Kubeadm):
    pods = "10.234"

    def __init__(self, yard, controllers, workers, version, etcd=()):
        """`etcd` are hosts of its own."""
        super().__init__(yard, controllers, workers, version, spare=etcd)
        self.members = etcd or controllers

    def build(self):
        scheduler = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        scheduler["clientConnection"] = {"kubeconfig": f"{layout.KUBERNETES}/scheduler.conf"}
        scheduler["leaderElection"] = {"leaseDuration": "15s", "renewDeadline": "10s"}
        self.files |= {ENCRYPTION: encryption("secretbox", "key"), SCHEDULER: yaml.safe_dump(scheduler)}
        super().build()
        self.on_all(self.nodes, self._move_kubelet)
        service = json.loads(self.run(self.first, "kubectl -n kube-system get service kube-dns -o json"))
        service["metadata"] = {"name": "coredns", "namespace": "kube-system", "labels": service["metadata"]["labels"]}
        service["spec"] |= {"clusterIP": DNS, "clusterIPs": [DNS]}
        swap = "kubectl -n kube-system delete service kube-dns; kubectl create -f /run/dns.json"
        self.run(self.first, written({"/run/dns.json": json.dumps(service)}) + swap)
        return self

    def inventory(self, user, key_file):
        lines = {node: f"{node} ansible_host={self.yard.addresses[node]}" for node in (*self.nodes, *self.members)}
        groups = {
            "kube_control_plane": [lines[node] for node in self.controllers],
            "etcd": [lines[node] for node in self.members],
            "kube_node": [lines[node] for node in self.workers],
            "all:vars": [f"ansible_user={user}", f"ansible_ssh_private_key_file={key_file}"],
        }
        return "".join(f"[{group}]\n" + "\n".join(listed) + "\n\n" for group, listed in groups.items())

    def before_kubeadm(self):
        hosts = list(dict.fromkeys([*self.controllers, *self.members]))
        addresses = [self.yard.addresses[node] for node in hosts]
        names = ",".join(["DNS:localhost", *(f"IP:{address}" for address in (*addresses, "127.0.0.1"))])
        leaves = " ".join(f"{use}-{node}" for use in ("member", "node") for node in hosts)
        certificates = self.run(
            self.first,
            f"""mkdir -p {ETCD_SSL}; cd {ETCD_SSL}
            new='openssl req -x509 -newkey rsa:2048 -nodes -days 3650'
            $new -subj /CN=etcd-ca -keyout ca-key.pem -out ca.pem 2>/dev/null
            for leaf in {leaves}; do
                $new -subj /CN=etcd-$leaf -keyout $leaf-key.pem -out $leaf.pem -CA ca.pem -CAkey ca-key.pem \\
                    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=clientAuth,serverAuth \\
                    -addext subjectAltName={names} 2>/dev/null
            done
            tar -c . | base64""",
        )
        link = f"mkdir -p {SSL}; ln -s {SSL} {layout.PKI}\n"
        self.on_all(self.nodes, lambda node: self.run(node, link))
        unpack = f"mkdir -p {ETCD_SSL}; base64 -d /run/etcd-certificates | tar -xC {ETCD_SSL}"
        self.on_all(hosts, lambda node: self.run(node, written({"/run/etcd-certificates": certificates}) + unpack))
        self.on_all(self.members, lambda node: self.run(node, self._etcd(node)))

    def _etcd(self, node):
        address, own = self.yard.addresses[node], f"{ETCD_SSL}/member-{node}"
        members = {each: f"etcd{number}" for number, each in enumerate(self.members, 1)}
        tls = {"TRUSTED_CA_FILE": f"{ETCD_SSL}/ca.pem", "CERT_FILE": f"{own}.pem", "KEY_FILE": f"{own}-key.pem"}
        tls["CLIENT_CERT_AUTH"] = "true"
        settings = {
            "NAME": members[node],
            "DATA_DIR": "/var/lib/etcd",
            "ADVERTISE_CLIENT_URLS": f"https://{address}:2379",
            "LISTEN_CLIENT_URLS": f"https://{address}:2379,https://127.0.0.1:2379",
            **dict.fromkeys(("INITIAL_ADVERTISE_PEER_URLS", "LISTEN_PEER_URLS"), f"https://{address}:2380"),
            "INITIAL_CLUSTER": ",".join(f"{it}=https://{self.yard.addresses[on]}:2380" for on, it in members.items()),
            "INITIAL_CLUSTER_STATE": "new",
            "INITIAL_CLUSTER_TOKEN": "k8s_etcd",
            "METRICS": "basic",
            "PROXY": "off",
            "ELECTION_TIMEOUT": 5000,
            "HEARTBEAT_INTERVAL": 250,
            "AUTO_COMPACTION_RETENTION": 8,
            "QUOTA_BACKEND_BYTES": 2147483648,
            **tls,
            **{f"PEER_{name}": value for name, value in tls.items()},
        }
        files = {
            "/etc/etcd.env": "\n".join(f"ETCD_{name}={value}" for name, value in settings.items()),
            "/etc/systemd/system/etcd.service": ETCD_UNIT + AT_BOOT,
        }
        return f"{written(files)}ln -sf {layout.SHARED}/bin/etcd /usr/local/bin; systemctl enable --quiet --now etcd"

    def cluster_configuration(self):
        addresses = [self.yard.addresses[node] for node in self.controllers]
        external = {
            "endpoints": [f"https://{self.yard.addresses[node]}:2379" for node in self.members],
            "caFile": f"{ETCD_SSL}/ca.pem",
            "certFile": f"{ETCD_SSL}/node-{self.first}.pem",
            "keyFile": f"{ETCD_SSL}/node-{self.first}-key.pem",
        }
        everywhere = {"bind-address": "::", "profiling": "False"}
        api_server = {
            "anonymous-auth": "True",
            "authorization-mode": "Node,RBAC",
            "default-not-ready-toleration-seconds": "300",
            "enable-aggregator-routing": "False",
            "encryption-provider-config": ENCRYPTION,
            "endpoint-reconciler-type": "lease",
            "event-ttl": "1h0m0s",
            "kubelet-preferred-address-types": "InternalDNS,InternalIP,Hostname,ExternalDNS,ExternalIP",
            "request-timeout": "1m0s",
            "service-node-port-range": "30000-32767",
            "storage-backend": "etcd3",
        }
        manager = {"allocate-node-cidrs": "false", "configure-cloud-routes": "false", "node-monitor-period": "5s"}
        volume = {"name": "kubescheduler-config", "hostPath": SCHEDULER, "mountPath": SCHEDULER, "readOnly": True}
        return super().cluster_configuration() | {
            "clusterName": "cluster.local",
            "certificatesDir": SSL,
            "controlPlaneEndpoint": self.endpoint,
            "etcd": {"external": external},
            "networking": {"podSubnet": f"{self.pods}.64.0/18", "serviceSubnet": "10.233.0.0/18"},
            "apiServer": {
                "extraArgs": arguments(everywhere | api_server),
                "certSANs": ["localhost", "127.0.0.1", "::1", "lb-apiserver.kubernetes.local", *addresses],
            },
            "controllerManager": {"extraArgs": arguments(everywhere | manager)},
            "scheduler": {"extraArgs": arguments(everywhere | {"config": SCHEDULER}), "extraVolumes": [volume]},
        }

    def kubelet_configuration(self):
        return super().kubelet_configuration() | {"clusterDNS": [DNS], "maxPods": 100, "podPidsLimit": -1}

    def _move_kubelet(self, node):
        """Workers also get a static pod with the name of Kubespray's proxy to the API servers."""
        config, folder = f"{layout.KUBERNETES}/kubelet-config.yaml", layout.KUBERNETES
        flags = f"--v=2 --node-ip={self.yard.addresses[node]} --hostname-override={node} --config={config}"
        flags += f" --bootstrap-kubeconfig={folder}/bootstrap-kubelet.conf --kubeconfig={folder}/kubelet.conf"
        files = {f"{folder}/kubelet.env": f'KUBELET_ARGS="{flags}"'}
        files["/etc/systemd/system/kubelet.service"] = KUBELET_UNIT + AT_BOOT
        if node in self.workers:
            proxy = checks.pod("nginx-proxy", "sleep")
            proxy["metadata"]["namespace"], proxy["spec"]["hostNetwork"] = "kube-system", True
            files[f"{folder}/manifests/nginx-proxy.yml"] = json.dumps(proxy)
        restart = "systemctl daemon-reload; systemctl restart kubelet"
        self.run(node, f"{written(files)}cp /var/lib/kubelet/config.yaml {config}; {restart}")
