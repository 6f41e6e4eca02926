"""The offline source: conda-forge, Debian and Go modules."""

import platform
import shutil
import subprocess
from pathlib import Path

from kubewright.artifacts import conda, debian, golang, image, kubernetes, nft, tree
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.catalog.versions import Artifact

MODULES = Path(__file__).parent / "go"
_CONTAINERD = "github.com/containerd/containerd/v2"
_CRI_TOOLS = "sigs.k8s.io/cri-tools"
_CNI = "github.com/containernetworking/plugins"
_CNI_KINDS = {"bridge": "main", "host-local": "ipam", "loopback": "main", "portmap": "meta"}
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
    elif artifact.name == "coredns-image":
        golang.build(MODULES / "coredns", ".", files / "coredns", arch)
        image.replace_with_image(files / "coredns", artifact, arch)
    elif artifact.name == "metrics-server-image":
        package, binary = "sigs.k8s.io/metrics-server/cmd/metrics-server", files / "metrics-server"
        stamps = {"k8s.io/client-go/pkg/version.gitVersion": f"v{artifact.version}"}
        golang.build(MODULES / "metrics-server", package, binary, arch, stamps=stamps)
        image.replace_with_image(binary, artifact, arch)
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
