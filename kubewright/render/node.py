"""The files that make a machine a Kubernetes node."""

from typing import Any

from kubewright.base import layout
from kubewright.base.layout import KUBELET_CERTIFICATE, KUBERNETES
from kubewright.render import containerd, dns, kubeconfig, machine_defaults, metrics, units
from kubewright.render.control_plane import CIPHER_SUITES
from kubewright.render.files import File, private, structured
from kubewright.render.view import View
from kubewright.spec.kubelet import merged

KUBELET = "kubelet.service"
KUBELET_CONFIG = "/var/lib/kubelet/config.yaml"
KUBE_PROXY = "kube-proxy.service"
BALANCER = "kubewright-balancer.service"
PODNET = "kubewright-podnet.service"
PODGUARD = "kubewright-podguard.service"


def files(view: View) -> list[File]:
    return [
        *containerd.files(view),
        *_kubelet(view),
        *_kube_proxy(view),
        *_balancer(view),
        _pod_network(view),
        view.certificate("ca"),
        view.certificate("client-ca", KUBELET),
        view.certificate(
            "server-ca", KUBELET, KUBE_PROXY, BALANCER, *([PODNET] if view.spec.network.plugin == "builtin" else [])
        ),
        view.tool("nft"),
    ]


def _kubelet(view: View) -> list[File]:
    spec = view.spec
    # CoreDNS does not start without one. The node's own address refuses at once, where any other would time out.
    servers = spec.network.dns_servers or ([] if view.facts["resolv_conf"] else [view.address])
    resolvers = "".join(f"nameserver {server}\n" for server in servers)
    resolv_conf = File(f"{KUBERNETES}/resolv.conf", resolvers, (KUBELET,))
    settings: dict[str, Any] = {
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": False},
            "webhook": {"enabled": True},
            "x509": {"clientCAFile": layout.CLIENT_TRUST},
        },
        "authorization": {"mode": "Webhook"},
        "readOnlyPort": 0,
        "rotateCertificates": True,
        "serverTLSBootstrap": True,
        "tlsCipherSuites": CIPHER_SUITES,
        # Far above what a sound pod needs, and half of the kernel's smallest default.
        "podPidsLimit": 16384,
        "clusterDNS": [dns.address(spec)],
        "clusterDomain": spec.kubernetes.cluster_domain,
        "resolvConf": resolv_conf.path if resolvers else view.facts["resolv_conf"],
        "containerRuntimeEndpoint": containerd.SOCKET,
        "cgroupDriver": containerd.cgroup_driver(view),
        "failCgroupV1": False,
        # The host may swap; pods still may not.
        "failSwapOn": False,
        # The default is under /usr, which some systems keep read-only.
        "volumePluginDir": "/var/lib/kubelet/volume-plugins",
        **machine_defaults.kubelet_settings(view),
    }
    if view.facts["container"]:
        # The disk is the host's, and how full it is says nothing about this node.
        settings["evictionHard"] = {
            "memory.available": "100Mi",
            "nodefs.available": "100Mi",
            "imagefs.available": "100Mi",
        }
        settings["imageGCHighThresholdPercent"] = 100
    settings = merged(merged(settings, spec.kubernetes.with_gates(spec.kubernetes.kubelet)), view.pool.kubelet)
    config = private(KUBELET_CONFIG, structured(settings), KUBELET)
    flags = {
        "config": config.path,
        "kubeconfig": f"{KUBERNETES}/kubelet.conf",
        "bootstrap-kubeconfig": f"{KUBERNETES}/bootstrap-kubelet.conf",
        "hostname-override": view.node.name,
        "node-ip": view.address,
        **({"cloud-provider": "external"} if spec.addons.cloud_controller else {}),
    }
    command, extra = [view.program("kubelet")], machine_defaults.before_kubelet(view)
    unit = units.service(KUBELET, command, flags, after=[containerd.UNIT, BALANCER], extra=extra, mode=units.ROOT_ONLY)
    return [unit, config, machine_defaults.logind(settings), *([resolv_conf] if resolvers else [])]


def _kube_proxy(view: View) -> list[File]:
    """It goes by the kubelet's certificate, so a worker holds no key that was made elsewhere."""
    credential = kubeconfig.by_path(layout.BALANCER_PORT, KUBELET_CERTIFICATE, KUBELET_CERTIFICATE)
    access = private(f"{KUBERNETES}/kube-proxy.conf", credential, KUBE_PROXY)
    scraped_at = view.address if view.spec.addons.control_plane_metrics else "127.0.0.1"
    settings: dict[str, Any] = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": access.path},
        "hostnameOverride": view.node.name,
        "bindAddress": view.address,
        "healthzBindAddress": f"0.0.0.0:{layout.PROXY_HEALTH_PORT}",
        "metricsBindAddress": f"{scraped_at}:{metrics.PROXY_PORT}",
        "mode": view.spec.kubernetes.proxy_mode,
        "clusterCIDR": str(view.spec.network.pods),
    }
    if view.facts["container"]:
        settings["conntrack"] = {"maxPerCore": 0}  # The table's size is the host's.
    settings = merged(settings, view.spec.kubernetes.with_gates(view.spec.kubernetes.kube_proxy))
    config = private(f"{KUBERNETES}/kube-proxy.yaml", structured(settings), KUBE_PROXY)
    # In the unit, so that it also precedes a restart by systemd or by hand. kube-proxy starts even if it fails.
    prepare = "ExecStartPre=-" + " ".join(map(units.word, view.agent("before-kube-proxy")))
    command = [view.program("kube-proxy")]
    return [
        access,
        config,
        units.service(KUBE_PROXY, command, {"config": config.path}, after=[BALANCER], extra=[prepare]),
        # The agent asks this address whether Services answer.
        File(f"{layout.SETTINGS}/api-service", f"{view.spec.network.services[1]}:443\n"),
    ]


def _balancer(view: View) -> list[File]:
    listed = "".join(f"{address}:{layout.API_PORT}\n" for address in view.controllers.values())
    # It reads the list as it changes, so new controllers cost no restart.
    servers = File(f"{layout.SETTINGS}/api-servers", listed)
    flags = {"listen": f"127.0.0.1:{layout.BALANCER_PORT}", "backends-file": servers.path, "ca": layout.SERVER_TRUST}
    if view.node.role == "control-plane":
        flags["prefer"] = f"{view.address}:{layout.API_PORT}"
    return [
        servers,
        units.service(BALANCER, view.agent("balancer"), flags, extra=machine_defaults.oom_protection(view)),
    ]


def _pod_network(view: View) -> File:
    addresses = {"address": view.address, "pods": view.spec.network.pods, "services": view.spec.network.services}
    if view.spec.network.plugin != "builtin":
        return units.service(PODGUARD, view.agent("podguard"), addresses)
    flags = {
        **units.AS_KUBELET,
        "key": KUBELET_CERTIFICATE,
        "node": view.node.name,
        **addresses,
        "backend": view.spec.kubernetes.proxy_mode,
    }
    return units.service(PODNET, view.agent("podnet"), flags, after=[BALANCER])
