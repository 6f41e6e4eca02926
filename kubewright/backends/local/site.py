"""One local cluster's share of this machine: a bridge in a namespace of its own, and the machines on it."""

import json
import os
import shutil
import sys
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Interface, IPv4Network
from pathlib import Path

from kubewright.backends.local import container, vm
from kubewright.backends.local.container import NAMESPACES, Container, ensure_namespace, remove_namespace
from kubewright.backends.local.machine import Machine, remove_tree
from kubewright.backends.local.process import SYSTEM_PATH, Process, run, spawn
from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.base.paths import offline
from kubewright.lifecycle.local import refuse_contacted

SITES = Path("/var/lib/kubewright-local")
UPLINK = IPv4Network("198.19.255.0/24")


@dataclass(frozen=True)
class Site:
    name: str
    cluster_id: str
    network: IPv4Network
    internet: bool
    #: For a pool's stack: the cluster's site, to whose bridge this one's is linked instead of to this machine.
    joins: str | None = None

    @classmethod
    def named(cls, name: str) -> "Site | None":
        try:
            kept = json.loads((SITES / name / "site.json").read_text())
        except FileNotFoundError:
            return None
        return cls(name, kept["owner"], IPv4Network(kept["network"]), kept["internet"], kept.get("joins"))

    @classmethod
    def of_cluster(cls, cluster_id: str) -> "Site | None":
        """Only root can see sites, or have created one."""
        sites = (cls.named(path.name) for path in SITES.glob("*") if os.access(path, os.R_OK))
        return next((site for site in sites if site and site.cluster_id == cluster_id), None)

    @property
    def directory(self) -> Path:
        return SITES / self.name

    @property
    def hub(self) -> str:
        """The name of the namespace with the bridge, and of the host's link to it."""
        return f"kw-{self.cluster_id[:12]}"

    @property
    def _inside(self) -> tuple[str, str]:
        return ("nsenter", f"--net={NAMESPACES / self.hub}")

    def machine(self, node: str) -> Machine:
        virtual = vm.VirtualMachine(self.directory / node)
        return virtual if virtual.exists() else Container(self.directory / node)

    def machines(self) -> list[Machine]:
        return [found for folder in sorted(self.directory.glob("*/")) if (found := self.machine(folder.name)).exists()]

    def check(self, needs: Iterable[str] = ()) -> None:
        """Refuses a site that would disturb this machine or another cluster. `needs` are programs."""
        require_root()
        if missing := [name for name in needs if not shutil.which(name, path=SYSTEM_PATH)]:
            raise Failure(f"this machine lacks {', '.join(missing)}; run `kubewright setup` with the cluster file")
        if (other := Site.named(self.name)) and other.cluster_id != self.cluster_id:
            raise Failure(
                f"a local cluster named {self.name} exists already under another Pulumi state ({self.directory}); "
                "select that state, or give this cluster another `name`"
            )
        if self.joins:
            self._joined()
            return
        for route in json.loads(run("ip", "-json", "-4", "route", "show")):
            ours = route["dst"] == "default" or route.get("dev") == self.hub
            if not ours and IPv4Network(route["dst"]).overlaps(self.network):
                raise Failure(
                    f"network.nodes {self.network} overlaps this machine's route to {route['dst']} "
                    f"({route.get('dev')}); set `network.nodes` to a free range"
                )

    def up(self) -> None:
        self.check()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        shared_folder(self.name).mkdir(exist_ok=True)
        with replacing(self.directory / "site.json") as draft:
            kept = {"owner": self.cluster_id, "network": str(self.network), "internet": self.internet}
            draft.write_text(json.dumps(kept | {"joins": self.joins}))
        ensure_namespace(self.hub)
        links = self._links()
        if "bridge" not in links:
            self._ip("link add name bridge type bridge")
        if self.joins:
            self._link_to(self._joined(), "host" in links)
            return
        if "host" not in links:
            run("ip", "link", "add", self.hub, "type", "veth", "peer", "name", "host", "netns", self.hub)
        self._ip(
            f"address replace {self._on_link(layout.LOCAL_GATEWAY)} dev bridge",
            "link set dev lo up",
            "link set dev bridge up",
            "link set dev host master bridge up",
        )
        run("ip", "address", "replace", self._on_link(layout.LOCAL_HOST), "dev", self.hub)
        run("ip", "link", "set", self.hub, "up")
        # With no way out, every DNS query is refused at once. At the usual rate, `sudo` would wait for ten seconds.
        run(*self._inside, "sh", "-c", "echo 0 >/proc/sys/net/ipv4/icmp_ratelimit")
        self._set_uplink(self.internet and not offline())

    def _joined(self) -> "Site":
        if not ((site := Site.named(self.joins or "")) and "bridge" in site._links()):
            raise Failure(
                f"the local cluster {self.joins} does not run here; run `kubewright local start` in its stack"
            )
        return site

    def _link_to(self, other: "Site", exists: bool) -> None:
        if not exists:
            self._ip(f"link add host type veth peer name {self.hub} netns {other.hub}")
        self._ip("link set dev bridge up", "link set dev host master bridge up")
        other._ip(f"link set dev {self.hub} master bridge up")

    def down(self) -> None:
        if (kept := Site.named(self.name)) is None or kept.cluster_id != self.cluster_id:
            return
        for machine in self.machines():
            machine.destroy()
        self._set_uplink(False)
        if "host" in self._links():
            self._ip("link delete dev host")
        remove_namespace(self.hub)
        remove_tree(self.directory)

    def create_machine(
        self, node: str, image: Path, address: str, user_data: str, worker: bool = False, virtual: bool = False
    ) -> Machine:
        refuse_contacted([node] if self.machine(node).contacted() else [])
        self.destroy_machine(node)  # A killed run may have left half of one.
        machine = (vm.VirtualMachine if virtual else Container)(self.directory / node)
        machine.create(node, image, str(uuid.uuid4()), worker)
        interface = IPv4Interface(f"{address}/{self.network.prefixlen}")
        machine.give_config_drive(user_data, interface, self.network[layout.LOCAL_GATEWAY])
        return machine

    def start_machine(self, machine: Machine) -> None:
        if machine.port not in self._links():
            machine.plug(self.hub)
        self._ip(f"link set dev {machine.port} master bridge up")
        machine.start()

    def destroy_machine(self, node: str) -> None:
        machine = self.machine(node)
        if machine.exists():
            machine.stop()
            if machine.port in self._links():
                self._ip(f"link delete dev {machine.port}")
            machine.destroy()

    def _set_uplink(self, wanted: bool) -> None:
        """A way out through a user-space network stack, which needs no rule in the host's firewall."""
        record = self.directory / "uplink.json"
        running = Process.recorded(record)
        if running and not wanted:
            running.kill()
        if wanted and not running:
            run(*self._inside, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
            rules = f"""flush ruleset
                add table ip uplink
                add chain ip uplink dns {{ type nat hook prerouting priority -100; }}
                add chain ip uplink out {{ type nat hook postrouting priority 100; }}
                add rule ip uplink dns ip daddr {self.network[layout.LOCAL_GATEWAY]} udp dport 53 dnat to {UPLINK[3]}
                add rule ip uplink out oifname "uplink" masquerade
            """
            run(*self._inside, "nft", "-f", "-", stdin=rules)
            run("slirp4netns", "--version")
            options = ["--configure", "--disable-host-loopback", f"--cidr={UPLINK}", "--netns-type=path"]
            spawn(["slirp4netns", *options, NAMESPACES / self.hub, "uplink"], self.directory / "uplink.log", record)

    def _on_link(self, offset: int) -> str:
        return f"{self.network[offset]}/{self.network.prefixlen}"

    def _links(self) -> set[str]:
        if not (NAMESPACES / self.hub).exists():
            return set()
        return {link["ifname"] for link in json.loads(run("ip", "-netns", self.hub, "-json", "link", "show"))}

    def _ip(self, *commands: str) -> None:
        run("ip", "-netns", self.hub, "-batch", "-", stdin="\n".join(commands) + "\n")


def programs(virtual: bool) -> dict[str, str]:
    """What a site runs on this machine, with Debian's package for each."""
    own = vm.PROGRAMS if virtual else container.PROGRAMS
    return {"ip": "iproute2", "nft": "nftables", "nsenter": "util-linux", **own}


def require_root() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Failure("a `local` cluster needs Linux and root; run it with sudo, or use `openstack` or `ssh`")


def shared_folder(site: str) -> Path:
    """Binaries that all of a site's containers see, read-only. No node has this name: theirs have dashes."""
    return SITES / site / "shared"
