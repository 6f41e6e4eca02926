"""Judges what `facts.sh` found on a host, before anything on it is changed."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address

from kubewright.artifacts.sources import Sources
from kubewright.base.diagnosis import Diagnosis
from kubewright.state.records import HostFacts, HostSetup

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
CLOCK_TOLERANCE = 30
#: etcd asks for 10 ms. Past the second figure, it loses its leader under any load.
SYNC_ADVISED_MS, SYNC_LIMIT_MS = 10, 100
#: The oldest kernel and the oldest nft for kube-proxy's nftables mode.
NFTABLES_KERNEL, NFTABLES_PROGRAM = (5, 13), (1, 0, 1)
#: An older one crashes on sets that this one or a later has added.
NFT_ADVISED = (1, 1, 3)


class Facts:
    def __init__(self, pairs: Sequence[tuple[str, str]]) -> None:
        self._pairs = pairs

    def all(self, key: str) -> list[str]:
        return [value for name, value in self._pairs if name == key]

    def __getitem__(self, key: str) -> str:
        return next(iter(self.all(key)), "")

    def has_older(self, program: str, version: tuple[int, ...]) -> bool:
        """False if the host does not have it at all."""
        return bool(self[program]) and tuple(map(int, self[program].split("."))) < version

    @property
    def resolv_conf(self) -> str | None:
        """A file whose resolvers a pod can reach. With a stub on loopback, CoreDNS would ask itself."""
        for key, path in (
            ("resolvers", "/etc/resolv.conf"),
            ("upstream_resolvers", "/run/systemd/resolve/resolv.conf"),
        ):
            servers = [ip_address(server.partition("%")[0]) for server in self[key].split()]
            if servers and not any(server.is_loopback for server in servers):
                return path
        return None

    @property
    def sync_ms(self) -> float:
        """The best of a few tries: a slow disk is always slow, a busy one is not."""
        return min((int(value) for value in self.all("sync_microseconds")), default=0) / 1000

    def for_graph(self, needs: HostSetup, disk_id: str, host_key: str | None, tagged: tuple[str, ...]) -> HostFacts:
        warnings = []
        if self.sync_ms > SYNC_ADVISED_MS:
            warnings.append(f"its disk takes {self.sync_ms:.0f} ms to sync; etcd asks for {SYNC_ADVISED_MS} ms at most")
        if needs.kubelet and not needs.own_resolvers and self.resolv_conf is None:
            warnings.append("it has no DNS resolver, so pods find only the cluster's names; set `network.dns_servers`")
        if needs.kubelet and needs.nftables and self.has_older("nft", NFT_ADVISED):
            warnings.append(
                f"its nft {self['nft']} crashes on sets that nft 1.1.3 or later adds, as in a pod, and Services then"
                " stop updating; install a newer one, or remove it so that kubewright's is used"
            )
        seen = ARCHITECTURES[self["arch"]], int(self["cgroup"]), bool(self["container"]), self.resolv_conf
        return HostFacts(*seen, disk_id, needs.reboot, host_key, tagged, tuple(warnings), bool(self["emulated"]))


def clock_skew(facts: Facts, asked: float, answered: float) -> float:
    """How far the host's clock is outside the time that the question took."""
    return min(int(facts["time"]) + 1 - asked, 0) or max(int(facts["time"]) - answered, 0)


def problems(
    node: str, cluster_id: str, address: str, facts: Facts, needs: HostSetup, skew: float, of_kubeadm: bool = False
) -> Iterator[Diagnosis]:
    def found(code: str, seen: str, fix: str, cause: str = "") -> Diagnosis:
        return Diagnosis(node, code, seen, fix=fix, cause=cause)

    if facts["cluster_id"] not in ("", cluster_id) or (facts["cluster_id"] and facts["name"] != node):
        seen = f"this host is {facts['name']} of the cluster with the id {facts['cluster_id']}; it was left untouched"
        yield found("foreign-host", seen, "take it out of that cluster first, or list another host")
    if not (facts["cluster_id"] or of_kubeadm):
        yield from _leftovers(node, facts, needs)
    if facts["sudo_logging"].lower().startswith("log_"):
        fix = "exempt the login user with `Defaults:USER !log_input` in sudoers, or log in as root"
        yield found("sudo-logs-input", "its sudo records what commands read, which would put keys in its logs", fix)
    if not facts["systemd"]:
        yield found("unsupported-host", "systemd is not PID 1", "use an image that boots with systemd")
    if facts["arch"] not in ARCHITECTURES:
        yield found("unsupported-host", f"its processor is {facts['arch']}", "use an amd64 or arm64 machine")
    if abs(skew) > CLOCK_TOLERANCE:
        seen = f"its clock is {abs(skew):.0f} s {'ahead of' if skew > 0 else 'behind'} this machine's"
        yield found("clock-skew", seen, "set the clock that is wrong", "one of the two has no working time server")
    if address not in facts["addresses"].split():
        held = ", ".join(each for each in facts["addresses"].split() if not each.startswith("127."))
        seen = f"it has no link with the address {address}, only {held}"
        yield found("wrong-address", seen, "set the host's `internal_address` to the one that the other nodes reach")
    if {"noexec", "ro"} & set(facts["programs_mount"].split(",")):
        fix = "mount a file system that allows both at /opt/kubewright"
        yield found("opt-unusable", "programs cannot be written to or run from /opt/kubewright", fix)
    wanted_mib = {"/opt/kubewright": 1024 if needs.kubelet else 256}
    wanted_mib |= {"/var/lib/containerd": 1024 * needs.kubelet, "/var/lib/etcd": 512 * needs.etcd}
    for folder, kib in (line.split() for line in facts.all("free")):
        if int(kib) // 1024 < wanted_mib[folder]:
            seen = f"{folder} has {int(kib) // 1024} MiB free, and needs {wanted_mib[folder]}"
            yield found("disk-full", seen, "free the space, or use a larger disk")
    if facts.sync_ms > SYNC_LIMIT_MS:
        seen = f"the disk under /var/lib/etcd takes {facts.sync_ms:.0f} ms to sync; etcd asks for {SYNC_ADVISED_MS}"
        yield found("disk-slow", seen, "put /var/lib/etcd on a faster disk or volume type")
    if _would_crash_libnftables(facts, needs):
        yield Diagnosis(
            node,
            "unsupported-host",
            f"it has libnftables {facts['libnftables']}, as for firewalld, and no nft program",
            cause="the offline source's nft would be used, whose sets crash every program that has that library",
            fix="install the package nftables; if the host is a node already, reboot it afterwards",
        )
    if needs.kubelet:
        yield from _kubelet_problems(node, facts, needs)


def _would_crash_libnftables(facts: Facts, needs: HostSetup) -> bool:
    """Upstream's nft is older, and a bundle may hold either."""
    if facts["nft"] or not (needs.binaries and "nft" in needs.binaries.artifacts):
        return False
    return facts.has_older("libnftables", NFT_ADVISED) and Sources.from_json(needs.binaries.sources).kind != "upstream"


def _leftovers(node: str, facts: Facts, needs: HostSetup) -> Iterator[Diagnosis]:
    if foreign := facts.all("foreign"):
        yield Diagnosis(
            node,
            "foreign-data",
            f"it holds another cluster's {' and '.join(foreign)}; it was left untouched",
            cause="another installer used this host",
            fix="make sure that nobody needs that cluster, and move those away; `kubewright adopt` takes over one that"
            " kubeadm runs",
        )
    for protocol, wanted in (("tcp", needs.tcp_ports), ("udp", needs.udp_ports)):
        if taken := sorted({int(port, 16) for port in facts[protocol].split()} & set(wanted)):
            seen = f"something listens on {protocol} port {', '.join(map(str, taken))} already"
            yield Diagnosis(node, "port-in-use", seen, fix="stop what `sudo ss -tulpn` shows there")


def _kubelet_problems(node: str, facts: Facts, needs: HostSetup) -> Iterator[Diagnosis]:
    # The pool's script may install them, and the agent checks again after it.
    if (modules := facts.all("missing_module")) and not needs.own_script:
        fix = (
            f"install the modules (kernel-modules-extra-{facts['kernel']} on the RHEL family), "
            "which the pool's `before_join` can do, or allow them in /etc/modprobe.d"
        )
        yield Diagnosis(node, "kernel-feature", f"its kernel cannot load {', '.join(modules)}", fix=fix)
    if lacking := sorted({"cpu", "memory", "pids"} - set(facts["controllers"].split())):
        seen = f"its kernel has no cgroup controller {', '.join(lacking)}"
        yield Diagnosis(node, "kernel-feature", seen, fix="enable it on the kernel's command line (cgroup_enable=)")
    if needs.nftables and tuple(map(int, facts["kernel"].replace("-", ".").split(".")[:2])) < NFTABLES_KERNEL:
        seen = f"its kernel {facts['kernel']} is too old for kube-proxy's nftables mode"
        yield Diagnosis(
            node, "kernel-feature", seen, fix="use Linux 5.13 or later, or `kubernetes.proxy_mode: iptables`"
        )
    if needs.nftables and facts.has_older("nft", NFTABLES_PROGRAM):
        seen = f"its nft {facts['nft']} is too old for kube-proxy's nftables mode"
        fix = "install nft 1.0.1 or later, or use `kubernetes.proxy_mode: iptables`"
        yield Diagnosis(node, "unsupported-host", seen, fix=fix)
    if needs.nftables and facts["no_protocols"]:
        yield Diagnosis(
            node,
            "unsupported-host",
            "it has no /etc/protocols",
            cause="nft would list protocols by number, and a kube-proxy that restarts would then delete every Service",
            fix="install the package netbase (setup on the RHEL family); if the host is a node already, restart"
            " kube-proxy afterwards",
        )
    if not needs.nftables and not facts["iptables"]:
        fix = "install it, or use `kubernetes.proxy_mode: nftables`"
        yield Diagnosis(node, "unsupported-host", "it has no iptables, which that proxy mode needs", fix=fix)
    if not needs.own_resolvers and facts["resolvers"] and facts.resolv_conf is None:
        yield Diagnosis(
            node,
            "no-resolver",
            f"it has no DNS resolver that a pod can reach (/etc/resolv.conf lists {facts['resolvers']})",
            cause="CoreDNS would forward to itself",
            fix="set `network.dns_servers`",
        )
