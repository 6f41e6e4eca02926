"""Stand-ins for the suite's images, for nodes with no route out: upstream's programs on a small Debian."""

import contextlib
import io
import subprocess
import tarfile
from pathlib import Path

from kubewright.artifacts import golang, image, store
from kubewright.artifacts.kubernetes import MODULE
from kubewright.backends.local.image import Recipe, build
from kubewright.backends.local.site import Site
from kubewright.base import layout
from kubewright.catalog import versions
from kubewright.render import containerd
from tests.conformance.programs import program
from tests.support import servers

NGINX = """\
events {}
http { access_log /dev/stdout; server { listen 80; root /usr/share/nginx/html; } }
"""
DEBIAN = Recipe(
    "conformance",
    "trixie",
    ("busybox", "bind9-dnsutils", "curl", "iproute2", "netbase", "netcat-openbsd", "nginx-light", "procps", "socat"),
    {"/etc/nginx/nginx.conf": NGINX, "/usr/share/nginx/html/index.html": "nginx\n"},
    (
        "mkdir /uploads /busybox; busybox --install -s /busybox; ln -sf busybox /usr/bin/sh",
        # Debian's busybox drops variables with odd names, which upstream's passes on.
        "ln -sf /usr/bin/bash /busybox/sh; ln -s busybox /usr/bin/sysctl",
        "echo user-defined-in-image:x:1000:1000::/:/bin/sh >>/etc/passwd",
        "echo user-defined-in-image:x:1000: >>/etc/group",
        "echo group-defined-in-image:x:50000:user-defined-in-image >>/etc/group",
    ),
)
DEBIANS_FIRST = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/busybox"
#: Every pull goes to the stand-ins' registry alone, even of the images that the suite makes up.
MIRROR = f"{containerd.FOLDER}/registries/_default"
#: The tests that no stand-in can pass, by a part of their names, each with the reason.
OUT_OF_REACH = {
    "should succeed with pod and pull policy of Always": (
        "it reads the name Alpine Linux from the image, and no registry in reach has that system"
    ),
}


@contextlib.contextmanager
def served_to(stack, version):
    """From a registry on this machine. Each node pulls them first, so that no test waits for that."""
    (home := stack.folder / "registry").mkdir()
    with servers.registry(home, str(Site.named(stack.name).network[layout.LOCAL_HOST]), private=False) as address:
        pulls = "".join(f"{layout.BIN}/crictl pull {name}\n" for name in push(address, version))
        for node in stack.nodes():
            stack.ssh(node, f"mkdir -p {MIRROR}; echo 'server = \"http://{address}\"' >{MIRROR}/hosts.toml\n{pulls}")
        yield


def push(address, version):
    """Under the names and tags that this release's suite asks for, which it returns."""
    known, pushed = contents(version), []
    for name in subprocess.check_output([program("e2e.test", version), "--list-images"], text=True).split():
        repository, _, tag = name.partition("/")[2].partition(":")
        # A test expects the private one to be out of reach.
        if "authenticated" not in name and (found := known.get(repository.rpartition("/")[2])):
            (layers, settings), blobs = found, {}
            top = image.manifest(layers, {"Env": [DEBIANS_FIRST], **settings}, store.this_arch(), blobs)
            manifest = blobs.pop(top["digest"])
            servers.push(f"http://{address}/v2/{repository}", None, blobs.values(), {tag: manifest})
            pushed.append(name)
    return pushed


def contents(version):
    """Each image's layers and settings, as upstream's Dockerfile for it has them."""
    sources = golang.source(f"{MODULE}@v{version}") / "test/images"
    etcd = store.plain(versions.artifact("etcd", version), store.this_arch(), store.Sources(), "etcd")
    debian = subprocess.check_output(["tar", "-C", build(DEBIAN), "--numeric-owner", "--exclude=./dev/*", "-c", "."])
    keys = {path.name: path for path in (sources / "agnhost/porter").glob("localhost.*")}
    agnhost = [debian, layer({"agnhost": program("agnhost", version), **keys}, links={"agnhost-2": "agnhost"})]

    def web_server(name):
        pages = layer({path.name: path for path in (sources / name / "html").iterdir()})
        return [*agnhost, pages], {"Entrypoint": ["/agnhost"], "Cmd": ["test-webserver"]}

    return {
        "agnhost": (agnhost, {"Entrypoint": ["/agnhost"], "Cmd": ["pause"]}),
        "busybox": ([debian], {"Env": ["PATH=/busybox"], "Cmd": ["sh"]}),
        "etcd": ([debian, layer({"usr/local/bin/etcd": etcd})], {"Cmd": ["etcd"]}),
        "glibc-dns-testing": ([debian], {"Cmd": ["bash"]}),
        "kitten": web_server("kitten"),
        "nautilus": web_server("nautilus"),
        "nginx": ([debian], {"Cmd": ["nginx", "-g", "daemon off;"]}),
        "nonewprivs": (
            [debian, layer({"usr/local/bin/nnp": program("nonewprivs", version)}, mode=0o6755)],
            {"Cmd": ["nnp"]},
        ),
        "nonroot": ([debian], {"User": "1234", "Cmd": ["bash"]}),
        "pause": (agnhost, {"Entrypoint": ["/agnhost", "pause"], "User": image.USER}),
        "sample-apiserver": (
            [debian, layer({"sample-apiserver": program("sample-apiserver", version)})],
            {"Entrypoint": ["/sample-apiserver"]},
        ),
    }


def layer(files, links=None, mode=0o755):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for place, source in files.items():
            member = tarfile.TarInfo(place)
            member.mode, member.size = mode, Path(source).stat().st_size
            with Path(source).open("rb") as content:
                archive.addfile(member, content)
        for place, target in (links or {}).items():
            member = tarfile.TarInfo(place)
            member.type, member.linkname = tarfile.SYMTYPE, target
            archive.addfile(member)
    return packed.getvalue()
