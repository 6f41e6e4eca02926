"""The images of upstream's programs that kubewright repacks, so that every node has them."""

from dataclasses import dataclass

UNPRIVILEGED, ROOT = "65535:65535", "0:0"


@dataclass(frozen=True)
class ProgramImage:
    """Online, the program is taken from the image `repository` of `registry`, where it is at `path`."""

    registry: str
    repository: str
    path: str
    user: str = UNPRIVILEGED
    #: The names that it has on the PATH.
    links: tuple[str, ...] = ()
    #: Whether it connects to servers outside the cluster, and so needs the public CAs.
    public_cas: bool = False

    @property
    def program(self) -> str:
        return self.path.rpartition("/")[2]


_DOCKER_HUB = "registry-1.docker.io"
PROGRAM_IMAGES = {
    "coredns-image": ProgramImage("registry.k8s.io", "coredns/coredns", "/coredns"),
    "metrics-server-image": ProgramImage("registry.k8s.io", "metrics-server/metrics-server", "/metrics-server"),
    "local-path-provisioner-image": ProgramImage(
        _DOCKER_HUB,
        "rancher/local-path-provisioner",
        "/usr/bin/local-path-provisioner",
        links=("local-path-provisioner",),
    ),
    # The provisioner's helper pods run its shell scripts, as root.
    "busybox-image": ProgramImage(
        _DOCKER_HUB,
        "library/busybox",
        "/bin/busybox",
        ROOT,
        ("busybox", "sh", "cat", "chmod", "chown", "ls", "mkdir", "rm"),
    ),
    "metallb-controller-image": ProgramImage("quay.io", "metallb/controller", "/controller"),
    # Only root keeps the capability that its chart adds, for ARP.
    "metallb-speaker-image": ProgramImage("quay.io", "metallb/speaker", "/speaker", ROOT),
    "traefik-image": ProgramImage(_DOCKER_HUB, "library/traefik", "/usr/local/bin/traefik", public_cas=True),
}
