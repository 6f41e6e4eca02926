"""The upstream source: each project's own release, checked against `pins.toml`."""

import functools
import io
import json
import re
import shutil
import tarfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from kubewright.artifacts import image, nft, tree
from kubewright.artifacts.download import ca_bundle, checked, download, read_small, request, shown
from kubewright.artifacts.registry import Repository
from kubewright.artifacts.sources import Sources
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.catalog.images import PROGRAM_IMAGES
from kubewright.catalog.versions import Artifact, ChartArchive

_GITHUB = "https://github.com/{}/releases/download/v{{version}}/{}".format
_KUBERNETES = "https://dl.k8s.io/release/v{version}/kubernetes-{kind}-{system}.tar.gz"
# The release's address, and the directory in its archive that holds the programs.
_RELEASES = {
    "etcd": (_GITHUB("etcd-io/etcd", "etcd-v{version}-linux-{arch}.tar.gz"), "etcd-v{version}-linux-{arch}/"),
    "containerd": (_GITHUB("containerd/containerd", "containerd-static-{version}-linux-{arch}.tar.gz"), "bin/"),
    "cni": (_GITHUB("containernetworking/plugins", "cni-plugins-linux-{arch}-v{version}.tgz"), ""),
    "crictl": (_GITHUB("kubernetes-sigs/cri-tools", "crictl-v{version}-linux-{arch}.tar.gz"), ""),
    "runc": (_GITHUB("opencontainers/runc", "runc.{arch}"), None),
    "helm": ("https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz", "linux-{arch}/"),
}


@functools.cache
def pins() -> dict[str, Any]:
    with Path(__file__).with_name("pins.toml").open("rb") as file:
        return tomllib.load(file)


def host(artifact: Artifact) -> str:
    if isinstance(artifact, ChartArchive):
        return urlsplit(artifact.repository).netloc
    if artifact.name in _RELEASES:
        return urlsplit(_RELEASES[artifact.name][0]).netloc
    if artifact.name in PROGRAM_IMAGES:
        return PROGRAM_IMAGES[artifact.name].registry
    return urlsplit(_KUBERNETES).netloc


def unpack(artifact: Artifact, arch: str, sources: Sources, files: Path) -> None:
    if artifact.name in PROGRAM_IMAGES:
        _repacked_image(artifact, arch, sources, files)
    elif artifact.name in _RELEASES:
        _release(artifact, arch, sources, files)
    else:
        server = kubernetes_archive(artifact.version, "server", f"linux-{arch}", sources)
        name = artifact.name if artifact.name in versions.KUBERNETES else "kube-proxy.tar"
        extract(server, {f"kubernetes/server/bin/{name}": files / name})
        if artifact.name == "nft":
            nft.assemble(_saved_image(files / name), files)
            (files / name).unlink()


def kubernetes_archive(version: str, kind: str, system: str, sources: Sources) -> Path:
    """The `server` or `client` archive of a release, for a system such as `linux-amd64`."""
    url = sources.address(_KUBERNETES.format(version=version, kind=kind, system=system))
    get = functools.partial(request, ca_file=ca_bundle(sources.trusted_cas))
    digest = pins()[f"kubernetes-{kind}"].get(version, {}).get(system)
    if digest is None:
        published = re.match(rb"[0-9a-f]{128}\b", read_small(checked(get(f"{url}.sha512"))))
        if not published:
            raise Failure(f"{shown(url)}.sha512 holds no SHA-512 checksum.")
        digest = published[0].decode()
    return download(url, digest, get=get)


def extract(archive: Path, targets: Mapping[str, Path]) -> None:
    """Copy these members, and only these, out of a .tar.gz."""
    missing = dict(targets)
    try:
        with tarfile.open(archive, "r:gz") as members:
            for member in members:
                name = member.name.removeprefix("./")
                if name in missing and member.isfile() and (content := members.extractfile(member)):
                    with missing.pop(name).open("wb") as file:
                        shutil.copyfileobj(content, file)
                if not missing:
                    return
    except (tarfile.TarError, EOFError) as error:
        raise Failure(f"The release archive cannot be read ({error}).") from None
    raise Failure(f"The release archive has no {', '.join(missing)}.")


def _release(artifact: Artifact, arch: str, sources: Sources, files: Path) -> None:
    url, directory = _RELEASES[artifact.name]
    values = {"version": artifact.version, "arch": arch}
    get = functools.partial(request, ca_file=ca_bundle(sources.trusted_cas))
    release = download(sources.address(url.format(**values)), pins()[artifact.name][artifact.version][arch], get=get)
    if directory is None:
        shutil.copyfile(release, files / artifact.name)
    else:
        extract(release, {directory.format(**values) + name: files / name for name in artifact.files})


def _repacked_image(artifact: Artifact, arch: str, sources: Sources, files: Path) -> None:
    about, ca_file = PROGRAM_IMAGES[artifact.name], ca_bundle(sources.trusted_cas)
    repository = Repository(sources.address(f"https://{about.registry}/v2"), about.repository, ca_file=ca_file)
    pulled = repository.image(pins()[artifact.name.removesuffix("-image")][artifact.version], arch)
    binary = tree.read(tree.of_layers(io.BytesIO(layer.read_bytes()) for layer in pulled.layers), about.path)
    if binary is None:
        raise Failure(f"The upstream image has no {about.path}.")
    (files / about.program).write_bytes(binary)
    image.replace_with_image(files / about.program, artifact, arch)


def _saved_image(path: Path) -> tree.Tree:
    """The files of an image that `docker save` wrote."""
    with tarfile.open(path) as archive:
        manifest = archive.extractfile("manifest.json")
        assert manifest
        return tree.of_layers(filter(None, map(archive.extractfile, json.load(manifest)[0]["Layers"])))
