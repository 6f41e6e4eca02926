"""The offline source: conda-forge, Debian and Go modules."""

import platform
import shutil
import subprocess
from pathlib import Path

from kubewright.artifacts import conda, debian, golang, image, kubernetes, nft, tree
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.catalog.images import PROGRAM_IMAGES
from kubewright.catalog.versions import Artifact

MODULES = Path(__file__).parent / "go"
_CONTAINERD = "github.com/containerd/containerd/v2"
_CRI_TOOLS = "sigs.k8s.io/cri-tools"
_CNI = "github.com/containernetworking/plugins"
_CNI_KINDS = {"bridge": "main", "host-local": "ipam", "loopback": "main", "portmap": "meta"}
#: The folder of each one's module, its package, and the variable for its version.
_GO_IMAGES = {
    "coredns-image": ("coredns", ".", None),
    "metrics-server-image": (
        "metrics-server",
        "sigs.k8s.io/metrics-server/cmd/metrics-server",
        "k8s.io/client-go/pkg/version.gitVersion",
    ),
    "local-path-provisioner-image": ("metallb", "github.com/rancher/local-path-provisioner", "main.VERSION"),
    "metallb-controller-image": ("metallb", "go.universe.tf/metallb/controller", None),
    "metallb-speaker-image": ("metallb", "go.universe.tf/metallb/speaker", None),
}
_CONDA_PLATFORMS = {"amd64": "linux-64", "arm64": "linux-aarch64"}
_GNU_NAMES = {"amd64": "x86_64", "arm64": "aarch64"}


def build(artifact: Artifact, arch: str, files: Path) -> None:
    if artifact.name in versions.KUBERNETES:
        _kubernetes(artifact, arch, files / artifact.name)
    elif artifact.name == "helm":
        package = f"kubernetes-helm=={artifact.version}"
        prefix = conda.environment(package, platform=_CONDA_PLATFORMS[arch], dependencies=False)
        shutil.copyfile(prefix / "bin" / "helm", files / "helm")
    elif artifact.name == "nft":
        nft.assemble(tree.of_directory(debian.extracted("nftables", arch)), files)
    elif artifact.name in _GO_IMAGES:
        (module, package, stamp), binary = _GO_IMAGES[artifact.name], files / PROGRAM_IMAGES[artifact.name].program
        golang.build(MODULES / module, package, binary, arch, stamps={stamp: f"v{artifact.version}"} if stamp else {})
        image.replace_with_image(binary, artifact, arch)
    elif artifact.name == "busybox-image":
        shutil.copyfile(debian.extracted("busybox-static", arch) / "usr/bin/busybox", files / "busybox")
        image.replace_with_image(files / "busybox", artifact, arch)
    elif artifact.name == "traefik-image":
        _traefik(artifact, arch, files / "traefik")
    else:
        for name in artifact.files:
            _go_program(artifact, name, arch, files / name)


def _go_program(artifact: Artifact, name: str, arch: str, output: Path) -> None:
    module = MODULES / artifact.name
    if artifact.name == "etcd":
        golang.build(module, f"go.etcd.io/etcd/{'server' if name == 'etcd' else name}/v3", output, arch)
    elif artifact.name == "containerd":
        tags = ["urfave_cli_no_docs", "osusergo", "netgo", "static_build", *(["no_grpc"] if "shim" in name else [])]
        stamps = {f"{_CONTAINERD}/version.Version": f"v{artifact.version}"}
        golang.build(module, f"{_CONTAINERD}/cmd/{name}", output, arch, stamps=stamps, tags=tags)
    elif artifact.name == "crictl":
        stamps = {f"{_CRI_TOOLS}/pkg/version.Version": f"v{artifact.version}"}
        golang.build(module, f"{_CRI_TOOLS}/cmd/crictl", output, arch, stamps=stamps)
    elif artifact.name == "cni":
        stamps = {f"{_CNI}/pkg/utils/buildversion.BuildVersion": f"v{artifact.version}"}
        golang.build(module, f"{_CNI}/plugins/{_CNI_KINDS[name]}/{name}", output, arch, stamps=stamps)
    else:
        tags = ["seccomp", "urfave_cli_no_docs", "osusergo", "netgo"]
        golang.build(module, "github.com/opencontainers/runc", output, arch, tags=tags, cgo=_seccomp_compiler(arch))


def _traefik(artifact: Artifact, arch: str, binary: Path) -> None:
    versions.need_offline_build(artifact, arch)
    prefix = conda.environment(f"traefik=={artifact.version}", platform=_CONDA_PLATFORMS[arch], dependencies=False)
    shutil.copyfile(prefix / "bin" / "traefik", binary)
    # That build is position-independent: it needs the loader, and no library. Every node's nft has this one.
    loader = (debian.extracted("nftables", arch) / "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2").read_bytes()
    image.replace_with_image(binary, artifact, arch, {"lib64/ld-linux-x86-64.so.2": loader})


def _kubernetes(artifact: Artifact, arch: str, output: Path) -> None:
    specs = [f"kubernetes-{part}=={artifact.version}" for part in ("server", "node", "client")]
    try:
        prefix = conda.environment(*specs, platform=_CONDA_PLATFORMS[arch], dependencies=False)
    except conda.Missing:
        kubernetes.build(f"{kubernetes.MODULE}/cmd/{artifact.name}", artifact.version, arch, output)
    else:
        shutil.copyfile(prefix / "bin" / artifact.name, output)


def _seccomp_compiler(arch: str) -> dict[str, str]:
    """cgo's variables for linking libseccomp statically, with what that needs installed."""
    if platform.system() != "Linux":
        raise Failure("runc can be built on Linux only. Set `artifacts.mirror` or `artifacts.bundle`.")
    if platform.machine() == _GNU_NAMES[arch]:
        has_tools = shutil.which("gcc") and shutil.which("pkg-config")
        if not has_tools or subprocess.run(["pkg-config", "--exists", "libseccomp"]).returncode:
            debian.install("gcc", "libc6-dev", "pkg-config", "libseccomp-dev")
        return {"CC": "gcc"}
    triplet = f"{_GNU_NAMES[arch]}-linux-gnu"
    if not (shutil.which(f"{triplet}-gcc") and shutil.which("pkg-config")):
        debian.install(f"gcc-{triplet.replace('_', '-')}", f"libc6-dev-{arch}-cross", "pkg-config")
    root = debian.extracted("libseccomp-dev", arch)
    return {
        "CC": f"{triplet}-gcc",
        "PKG_CONFIG_SYSROOT_DIR": str(root),
        "PKG_CONFIG_LIBDIR": str(root / "usr/lib" / triplet / "pkgconfig"),
    }
