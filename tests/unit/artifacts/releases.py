"""Small files with the names and layout of the upstream releases."""

import hashlib
import io
import json
import struct
import tarfile
from dataclasses import dataclass
from pathlib import Path

from kubewright.artifacts import entry
from kubewright.artifacts.sources import Sources
from kubewright.catalog import versions
from kubewright.catalog.images import PROGRAM_IMAGES

OCI = "application/vnd.oci.image"


def program(name, arch):
    return f"{name} for {arch}".encode()


def contents(blobs):
    return {blob.path: b"".join(entry.plain_chunks(blob)) for blob in blobs}


def tar(files, mode="w:gz"):
    """Bytes make a file, and text a symbolic link."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()


def untar(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {member.name: archive.extractfile(member).read() for member in archive}


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def oci_image(name, architectures):
    """An image with the one file `name`: its blobs, and its manifests with the index last."""

    def described(kind, content, into):
        into.append(content if isinstance(content, bytes) else json.dumps(content).encode())
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(into[-1]), "size": len(into[-1])}

    def document(kind, **fields):
        return described(kind, {"schemaVersion": 2, "mediaType": f"{OCI}.{kind}", **fields}, manifests)

    blobs, manifests, listed = [], [], []
    for arch in architectures:
        platform = {"os": "linux", "architecture": arch}
        layer = described("layer.v1.tar", tar({name: program(name, arch)}, "w"), blobs)
        rootfs = {"type": "layers", "diff_ids": [layer["digest"]]}
        config = described("config.v1+json", {**platform, "rootfs": rootfs}, blobs)
        listed.append({**document("manifest.v1+json", config=config, layers=[layer]), "platform": platform})
    document("index.v1+json", manifests=listed)
    return blobs, manifests


def elf(arch, needs=None):
    """Just the headers that name a loader and a library."""
    machine, loader = {"amd64": 62, "arm64": 183}[arch], b"/lib64/ld.so.2"
    strings = b"\0" + loader + b"\0" + (needs or b"") + b"\0"
    start = 64 + 3 * 56
    tags = [(5, start), *([(1, len(loader) + 2)] if needs else []), (0, 0)]
    dynamic = b"".join(struct.pack("<qQ", *tag) for tag in tags)
    end = start + len(strings)
    segments = [(1, 0, end + len(dynamic)), (3, start + 1, len(loader) + 1), (2, end, len(dynamic))]
    header = struct.pack("<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, machine, 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0)
    table = b"".join(struct.pack("<IIQQQQQQ", kind, 4, at, at, at, size, size, 1) for kind, at, size in segments)
    return header + table + strings + dynamic


def kube_proxy_image(arch):
    lib = f"usr/lib/{'x86_64' if arch == 'amd64' else 'aarch64'}-linux-gnu"
    base = {"lib": "usr/lib", f"{lib}/ld.so.2": b"loader", f"{lib}/libc.so.6": elf(arch), f"{lib}/unused.so": b"x"}
    nft = {
        "usr/sbin/nft": elf(arch, b"libnftables.so.1"),
        f"{lib}/libnftables.so.1": "libnftables.so.1.1.0",
        f"{lib}/libnftables.so.1.1.0": elf(arch, b"libc.so.6"),
    }
    layers = {"blobs/one": tar(base, "w"), "blobs/two": tar(nft)}
    return tar({"manifest.json": json.dumps([{"Layers": list(layers)}]).encode(), **layers}, "w")


@dataclass
class Mirror:
    url: str
    root: Path
    pins: dict
    asked: list

    @property
    def sources(self):
        return Sources(mirror=self.url)

    def put(self, path, content):
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
        return file

    def kubernetes(self, version, arch, pin=True):
        files = {name: program(name, arch) for name in versions.KUBERNETES} | {"kube-proxy.tar": kube_proxy_image(arch)}
        content = tar({f"kubernetes/server/bin/{name}": content for name, content in files.items()})
        path = f"dl.k8s.io/release/v{version}/kubernetes-server-linux-{arch}.tar.gz"
        self.put(f"{path}.sha512", hashlib.sha512(content).hexdigest().encode() + b"\n")
        if pin:
            self.pins["kubernetes-server"][version][f"linux-{arch}"] = hashlib.sha512(content).hexdigest()
        return self.put(path, content)

    def release(self, name, arch):
        version = versions.VERSIONS[name]
        repository, file, folder = {
            "etcd": ("etcd-io/etcd", f"etcd-v{version}-linux-{arch}.tar.gz", f"etcd-v{version}-linux-{arch}/"),
            "containerd": ("containerd/containerd", f"containerd-static-{version}-linux-{arch}.tar.gz", "bin/"),
            "cni": ("containernetworking/plugins", f"cni-plugins-linux-{arch}-v{version}.tgz", "./"),
            "crictl": ("kubernetes-sigs/cri-tools", f"crictl-v{version}-linux-{arch}.tar.gz", "./"),
            "runc": ("opencontainers/runc", f"runc.{arch}", None),
            "helm": (None, f"helm-v{version}-linux-{arch}.tar.gz", f"linux-{arch}/"),
        }[name]
        names = (*versions.Artifact(name, version).files, "README.md")
        content = tar({folder + each: program(each, arch) for each in names}) if folder else program(name, arch)
        self.pins[name][version][arch] = hashlib.sha256(content).hexdigest()
        place = f"github.com/{repository}/releases/download/v{version}" if repository else "get.helm.sh"
        return self.put(f"{place}/{file}", content)

    def chart(self, repository, name, version, content, **listed):
        entry = {"version": version, "urls": [f"{name}-{version}.tgz"], "digest": digest(content)[7:], **listed}
        place = repository.removeprefix("https://")
        self.put(f"{place}/index.yaml", json.dumps({"entries": {name: [entry]}}).encode())
        return self.put(f"{place}/{name}-{version}.tgz", content)

    def coredns(self):
        self.image("coredns")

    def image(self, name):
        about = PROGRAM_IMAGES[f"{name}-image"]
        blobs, manifests = oci_image(about.path[1:], versions.ARCHITECTURES)
        for kind, items in (("blobs", blobs), ("manifests", manifests)):
            for content in items:
                self.put(f"{about.registry}/v2/{about.repository}/{kind}/{digest(content)}", content)
        self.pins[name][versions.VERSIONS[f"{name}-image"]] = digest(manifests[-1])

    def everything(self, version, arch):
        self.kubernetes(version, arch)
        self.coredns()
        self.image("metrics-server")
        for name in ("etcd", "containerd", "cni", "crictl", "runc", "helm"):
            self.release(name, arch)
