"""Which artifacts exist, their versions, and which a node gets. The same whatever their source."""

import functools
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.catalog.images import PROGRAM_IMAGES

AGENT_SOURCE = Path(__file__).parent.parent / "agent"
ARCHITECTURES = ("amd64", "arm64")
#: The architecture of what has none.
ANY = "any"
CHART_FILE = "chart.tgz"

CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl")
OWN = ("agent", "pause-image", "probe-image")
KUBERNETES = ("kubelet", "kube-proxy", *CONTROL_PLANE)
NODE_IMAGES = ("pause-image", "probe-image", "coredns-image")
IMAGES = ("pause-image", "probe-image", *PROGRAM_IMAGES)
VERSIONS = {
    "etcd": "3.6.14",
    "containerd": "2.3.4",
    "crictl": "1.36.0",
    "runc": "1.4.3",
    "cni": "1.9.1",
    "coredns-image": "1.14.6",
    "metrics-server-image": "0.8.1",
    "local-path-provisioner-image": "0.0.37",
    "busybox-image": "1.37.0",
    "metallb-controller-image": "0.16.2",
    "metallb-speaker-image": "0.16.2",
    "traefik-image": "3.7.1",
    "helm": "4.2.0",
}
_FILES = {
    "etcd": ("etcd", "etcdctl", "etcdutl"),
    "containerd": ("containerd", "containerd-shim-runc-v2", "ctr"),
    "cni": ("bridge", "host-local", "loopback", "portmap"),
    "agent": ("kubewright-agent",),
}


@dataclass(frozen=True)
class Artifact:
    name: str
    version: str

    @property
    def directory(self) -> str:
        return f"{self.name}-{self.version}"

    def folder_on_nodes(self, suffix: str) -> str:
        """Each source's build of what units run has its own, so that none is overwritten while in use."""
        return self.directory + ("" if self.is_image or self.name in (*OWN, "helm") else suffix)

    @property
    def is_extra_image(self) -> bool:
        return self.name.startswith("image-")

    @property
    def is_image(self) -> bool:
        return self.name in IMAGES or self.is_extra_image

    @property
    def files(self) -> tuple[str, ...]:
        """What the directory is sure to hold. nft has its libraries there too."""
        return ("image.tar",) if self.is_image else _FILES.get(self.name, (self.name,))

    def arch_on(self, machine: str) -> str:
        """The architecture that it is kept under, for such a machine."""
        return machine


@dataclass(frozen=True)
class ChartArchive(Artifact):
    """One version of a Helm chart in a repository."""

    repository: str
    chart: str
    sha256: str = ""

    @property
    def files(self) -> tuple[str, ...]:
        return (CHART_FILE,)

    def arch_on(self, machine: str) -> str:
        return ANY


def chart(repository: str, name: str, version: str, sha256: str = "") -> ChartArchive:
    """Like-named charts of different repositories are different artifacts."""
    place = hashlib.sha256(f"{repository}{sha256}".encode()).hexdigest()[:12]
    return ChartArchive(f"chart-{name}-{place}", version, repository, name, sha256)


def artifact(name: str, kubernetes_version: str) -> Artifact:
    # Upstream, nft is the one that this kube-proxy was released with.
    if name in (*KUBERNETES, "nft"):
        return Artifact(name, kubernetes_version)
    if name in OWN:
        return Artifact(name, _source_version(name))
    return Artifact(name, VERSIONS[name])


def for_node(kubernetes_version: str, role: str, runs_etcd: bool) -> tuple[Artifact, ...]:
    worker = ("containerd", "crictl", "runc", "cni", "nft", "kubelet", "kube-proxy", *NODE_IMAGES)
    by_role = {"control-plane": (*CONTROL_PLANE, *worker), "worker": worker, "etcd": ("nft",), "bastion": ()}
    etcd = ("etcd",) if runs_etcd or role == "etcd" else ()
    return tuple(artifact(name, kubernetes_version) for name in ("agent", *etcd, *by_role[role]))


def extra_image(reference: str) -> Artifact:
    """An image of `artifacts.images`. No two references share a name."""
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", reference.partition("@")[0].rpartition("/")[2])[:48]
    return Artifact(f"image-{hashlib.sha256(reference.encode()).hexdigest()[:12]}", readable)


def image_name(artifact: Artifact) -> str:
    """What pods call one of kubewright's own images."""
    if artifact.name not in IMAGES:
        raise ValueError(f"{artifact.name} is not one of {IMAGES}")
    return f"localhost/kubewright/{artifact.name.removesuffix('-image')}:{artifact.version}"


@functools.cache
def _source_version(name: str) -> str:
    pause, probe = AGENT_SOURCE / "cmd" / "pause", AGENT_SOURCE / "cmd" / "probe"
    if name != "agent":
        return _hash(_go_files(pause if name == "pause-image" else probe))
    own = [path for path in _go_files(AGENT_SOURCE) if pause not in path.parents and probe not in path.parents]
    return _hash([*own, AGENT_SOURCE / "go.mod", AGENT_SOURCE / "go.sum"])


def _go_files(directory: Path) -> list[Path]:
    return [path for path in directory.rglob("*.go") if not path.name.endswith("_test.go")]


def _hash(paths: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for path in sorted(paths):
        digest.update(path.relative_to(AGENT_SOURCE).as_posix().encode() + b"\0")
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:12]


def need_offline_build(wanted: Artifact, arch: str) -> None:
    if wanted.name == "traefik-image" and arch != "amd64":
        raise Failure(
            f"addons.gateway: the offline source has Traefik for amd64 only, and the nodes are {arch}. Set"
            " `addons.gateway: false`, or take upstream's binaries with `artifacts.source: upstream`,"
            " `artifacts.mirror` or `artifacts.bundle`."
        )
