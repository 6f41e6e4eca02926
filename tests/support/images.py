"""Image archives as `docker save` and `podman save` write them, with no engine."""

import gzip
import hashlib
import io
import json
import subprocess
import tarfile

from kubewright.artifacts import debian, store

OCI = "application/vnd.oci.image"
HTTPD = ("httpd", "-f", "-p", "8080", "-h", "/data")


def docker_save(path, tag, cmd=HTTPD, files=None):
    """`FROM busybox`, with that CMD and these texts by path: Debian's static busybox, with its programs in /bin."""
    busybox = debian.extracted("busybox-static", store.this_arch()) / "usr/bin/busybox"
    programs = subprocess.check_output([busybox, "--list"], text=True).split()
    base = {"bin": None, "data": None, "tmp": None, "bin/busybox": busybox.read_bytes()}
    base |= {f"bin/{name}": "busybox" for name in programs if name != "busybox"}
    own = {name: text.encode() for name, text in (files or {}).items()}
    layers = [tar(base), tar(own)] if own else [tar(base)]
    path.write_bytes(new_docker({tag: Built(layers, settings={"Cmd": list(cmd), "Env": ["PATH=/bin"]})}))
    return path


def tar(members):
    """Bytes are a file, a text is a symbolic link, and None is a folder."""
    written = io.BytesIO()
    with tarfile.open(fileobj=written, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.mode = 0o755
            if isinstance(content, bytes):
                member.size = len(content)
            else:
                member.type, member.linkname = (tarfile.SYMTYPE, content) if content else (tarfile.DIRTYPE, "")
            archive.addfile(member, io.BytesIO(content) if member.size else None)
    return written.getvalue()


def digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


class Built:
    def __init__(self, layers, platform=None, settings=None):
        self.layers = layers
        parts = (platform or f"linux/{store.this_arch()}").split("/")
        self.platform = dict(zip(("os", "architecture", "variant"), parts, strict=False))
        rootfs = {"type": "layers", "diff_ids": list(map(digest, layers))}
        self.config = json.dumps({**self.platform, "config": settings or {}, "rootfs": rootfs}).encode()
        self.id = digest(self.config)

    @classmethod
    def saying(cls, text, platform=None):
        return cls([tar({"shared": b"base"}), tar({"said": text.encode()})], platform)


class Layout(dict):
    """The files of an OCI layout."""

    def blob(self, kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        self[f"blobs/{digest(content).replace(':', '/')}"] = content
        return {"mediaType": f"{OCI}.{kind}", "digest": digest(content), "size": len(content)}

    def manifest(self, image, compress=None):
        kind = "layer.v1.tar" + {None: "", gzip.compress: "+gzip"}.get(compress, "+zstd")
        layers = [self.blob(kind, (compress or bytes)(layer)) for layer in image.layers]
        content = {"schemaVersion": 2, "config": self.blob("config.v1+json", image.config), "layers": layers}
        return {**self.blob("manifest.v1+json", content), "platform": image.platform}

    def finished(self, manifests):
        index = json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()
        return {**self, "index.json": index, "oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}


def _docker_list(images, path_of):
    entries = [
        {"Config": path_of(image.config), "RepoTags": tag and [tag], "Layers": list(map(path_of, image.layers))}
        for tag, image in images.items()
    ]
    return {"manifest.json": json.dumps(entries).encode()}


def _docker_names(tag):
    full = tag if "/" in tag else f"docker.io/library/{tag}"
    return {"io.containerd.image.name": full, "org.opencontainers.image.ref.name": tag.rpartition(":")[2]}


def old_docker(images):
    """Before Docker 25, and podman's default, by tag. Each layer is behind a link, as podman has it."""

    def path_of(content):
        name = digest(content).removeprefix("sha256:")
        files[name], files[f"v1-{name}/layer.tar"] = content, f"../{name}"
        return name if content.startswith(b"{") else f"v1-{name}/layer.tar"

    files = {}
    listed = _docker_list(images, path_of)
    return tar(files | listed)


def new_docker(images):
    layout = Layout()
    tops = [layout.manifest(it) | ({"annotations": _docker_names(tag)} if tag else {}) for tag, it in images.items()]
    return tar(layout.finished(tops) | _docker_list(images, lambda it: f"blobs/{digest(it).replace(':', '/')}"))


def containerd_store(tag, images, not_pulled=()):
    """Docker with containerd's image store: one index of platforms, with an attestation."""
    layout = Layout()
    inner = [layout.manifest(image, gzip.compress) for image in (*images, Built([b"{}"], "unknown/unknown"))]
    inner += [Layout().manifest(image) for image in not_pulled]
    top = layout.blob("index.v1+json", {"schemaVersion": 2, "manifests": inner})
    return tar(layout.finished([{**top, "annotations": _docker_names(tag)}]))


def podman_oci(name, image, compress=gzip.compress):
    """The files of `podman save --format oci-dir`. `tar` makes them an oci-archive."""
    layout = Layout()
    top = layout.manifest(image, compress)
    return layout.finished([{**top, "annotations": {"org.opencontainers.image.ref.name": name}}])
