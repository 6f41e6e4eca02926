"""What a node's operating system needs, and the pool's own files."""

from kubewright.base import layout
from kubewright.catalog.ports import pod_network_ports
from kubewright.render import metrics, units
from kubewright.render.files import File, structured
from kubewright.render.view import View
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node, Pool

POD_LINKS = ("kubewright.*", "cni0")
NODE_PORTS = "30000-32767"
MODULES = "/etc/modules-load.d/kubewright.conf"
SYSCTLS = "/etc/sysctl.d/zz-kubewright.conf"
FIREWALL = f"{layout.SETTINGS}/firewall.json"
BEFORE_JOIN = f"{layout.BIN}/before-join"


def for_pods() -> list[File]:
    unmanaged = ";".join(f"interface-name:{link}" for link in (*POD_LINKS, "veth*"))
    return [
        File(MODULES, "".join(f"{module}\n" for module in layout.KERNEL_MODULES)),
        File(SYSCTLS, "net.ipv4.ip_forward = 1\nnet.bridge.bridge-nf-call-iptables = 1\n"),
        File("/etc/NetworkManager/conf.d/kubewright.conf", f"[keyfile]\nunmanaged-devices+={unmanaged}\n"),
        File(
            "/etc/systemd/network/00-kubewright.network",
            f"[Match]\nName={' '.join(POD_LINKS)}\n[Link]\nUnmanaged=yes\n",
        ),
    ]


def time_servers(spec: Spec) -> list[File]:
    if not (servers := spec.network.time_servers):
        return []
    return [
        File("/etc/systemd/timesyncd.conf.d/kubewright.conf", f"[Time]\nNTP={' '.join(servers)}\n"),
        File(
            "/etc/chrony/sources.d/kubewright.sources",
            "".join(f"server {server} iburst prefer\n" for server in servers),
        ),
        # Beside an image's NTS pools, chrony would use no plain server until one of those had answered.
        File("/etc/chrony/conf.d/kubewright.conf", "authselectmode ignore\n"),
    ]


def updaters_off(spec: Spec) -> list[File]:
    """Flatcar and Fedora CoreOS would reboot undrained. On the machines that kubewright makes, user data stops it."""
    never = f"[Unit]\nConditionPathExists=!{layout.STATE}\n"
    updaters = ("locksmithd", "zincati") if spec.ssh else ()
    return [File(f"{units.FOLDER}/{name}.service.d/kubewright.conf", never) for name in updaters]


def firewall(view: View) -> File:
    """The agent's `host.Settings`. As a file, they take their turn and are rolled back like any other."""
    settings = {
        "address": view.address,
        "ports": firewall_ports(view.spec, view.node, vrrp=view.vip is not None),
        "pods": "" if view.node.role == "etcd" else str(view.spec.network.pods),
    }
    return File(FIREWALL, structured(settings))


def listening(spec: Spec, node: Node) -> dict[str, list[int]]:
    """The ports that must be free on a host, by protocol."""
    tcp = [layout.ETCD_PORT, layout.ETCD_PEER_PORT, 2381] if node.runs_etcd else []
    if node.role == "control-plane":
        tcp += [layout.API_PORT, layout.APPROVER_PORT, 10257, 10259]
    if node.role == "etcd":
        return {"tcp": tcp, "udp": []}
    ports = {
        "tcp": [*tcp, layout.BALANCER_PORT, 10248, 10249, layout.KUBELET_PORT, layout.PROXY_HEALTH_PORT],
        "udp": [],
    }
    for protocol, port in pod_network_ports(spec):
        ports[protocol].append(port)
    return ports


def firewall_ports(spec: Spec, node: Node, vrrp: bool) -> list[str]:
    ports = [f"{layout.ETCD_PORT}-{layout.ETCD_PEER_PORT}/tcp"] if node.runs_etcd else []
    if node.role == "control-plane":
        ports += [f"{layout.API_PORT}/tcp", *(["112"] if vrrp else [])]
    if node.role != "etcd":
        ports += [f"{layout.KUBELET_PORT}/tcp", f"{layout.PROXY_HEALTH_PORT}/tcp"]
        ports += [f"{port}/{protocol}" for protocol, port in pod_network_ports(spec)]
        ports += [f"{NODE_PORTS}/tcp", f"{NODE_PORTS}/udp"]
    return ports + [f"{port}/tcp" for port in metrics.ports(spec, node)]


def pool_files(pool: Pool, secret: bool) -> list[File]:
    found = [
        File(
            file.path,
            _text_if_possible(file.source.read_bytes()) if file.source else file.content or "",
            mode=file.mode or ("0600" if secret else "0644"),
            restart=file.restart,
        )
        for file in pool.files
        if file.secret == secret
    ]
    if pool.before_join and not secret:
        script = pool.before_join if pool.before_join.startswith("#!") else f"#!/bin/sh\nset -e\n{pool.before_join}"
        found.append(File(BEFORE_JOIN, script, mode="0700"))
    return found


def _text_if_possible(content: bytes) -> str | bytes:
    """Text shows in a preview."""
    try:
        return content.decode()
    except UnicodeDecodeError:
        return content
