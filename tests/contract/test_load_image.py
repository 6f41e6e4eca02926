"""`kubewright load-image`, over OpenSSH on loopback, into a real containerd that runs no container."""

import bz2
import gzip
import json
import lzma
import subprocess
import tempfile
from pathlib import Path
from types import SimpleNamespace

import pytest
import zstandard
from click.testing import CliRunner

from kubewright.artifacts import store
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.cli import load_image as cli
from kubewright.live import load_image
from kubewright.live.stack import LiveCluster
from kubewright.remote import shell
from tests.contract import sshd
from tests.support import images
from tests.support.images import Built
from tests.support.stack import VERSION, eventually

ARCH = store.this_arch()
OTHER = {"amd64": "arm64", "arm64": "amd64"}[ARCH]
CONFIG = """version = 3
root = "{0}/root"
state = "{0}/state"
imports = []
disabled_plugins = ["io.containerd.internal.v1.opt"]
grpc.address = "{0}/socket"
[plugins."io.containerd.nri.v1.nri"]
disable = true
[plugins."io.containerd.cri.v1.images"]
snapshotter = "native"
[plugins."io.containerd.cri.v1.runtime".cni]
conf_dir = "{0}/cni"
"""


def program(artifact, name):
    return str(store.plain(versions.artifact(artifact, VERSION), ARCH, store.Sources(source="offline"), name))


@pytest.fixture(scope="module")
def node():
    with tempfile.TemporaryDirectory(dir="/tmp") as short:  # For the socket's path.
        folder = Path(short)
        (folder / "config.toml").write_text(CONFIG.format(folder))
        (folder / "crictl.yaml").write_text(f"runtime-endpoint: unix://{folder}/socket\n")
        ctr = (program("containerd", "ctr"), f"--address={folder}/socket")
        crictl = (program("crictl", "crictl"), f"--config={folder}/crictl.yaml")
        command = [program("containerd", "containerd"), "--config", folder / "config.toml"]
        with (folder / "log").open("w") as log, subprocess.Popen(command, stdout=log, stderr=log) as server:
            try:
                eventually(lambda: not subprocess.run([*crictl, "images"], capture_output=True).returncode, 60)
                # As a login script would.
                greeting = 'ForceCommand echo "{welcome"; eval "$SSH_ORIGINAL_COMMAND"\n'
                with sshd.serving(folder, lambda: greeting) as port:
                    yield SimpleNamespace(folder=folder, port=port, ctr=ctr, crictl=crictl)
            finally:
                server.terminate()


@pytest.fixture
def load(node, monkeypatch, tmp_path):
    """On a cluster of the nodes `name=(pool, architecture, port)`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(load_image, "IMPORT", (*node.ctr, *load_image.IMPORT[1:], "--snapshotter=native"))
    monkeypatch.setattr(load_image, "LIST", (*node.crictl, *load_image.LIST[1:]))
    monkeypatch.setattr(shell, "as_root", lambda _, *command, plain=shell.as_root: plain("root", *command))
    host_key = " ".join((node.folder / "host.pub").read_text().split()[:2])

    class Cluster(LiveCluster):
        login = property(lambda _: {"key": (node.folder / "login").read_text()})

        def __init__(self, nodes):
            self.prior, self.targets = SimpleNamespace(nodes={}), {}
            for name, (pool, arch, port) in nodes.items():
                self.prior.nodes[name] = SimpleNamespace(
                    contact=SimpleNamespace(setup=f"pool/{pool}/setup"),
                    facts=SimpleNamespace(arch=arch),
                    setup=SimpleNamespace(kubelet=pool != "etcd"),
                )
                where = {"host": "127.0.0.1", "port": port, "user": "tester", "host_key": host_key, "bastion": None}
                self.targets[name] = {"name": name, **where}

    def run(*arguments, stdin=None, **more):
        monkeypatch.setattr(cli, "LiveCluster", lambda *_: Cluster({"a": ("workers", ARCH, node.port), **more}))
        return CliRunner().invoke(cli.command, arguments, input=stdin)

    return run


def id_in_the_cri(node, name):
    """As the kubelet asks for a pod's image."""
    done = subprocess.run([*node.crictl, "inspecti", name], capture_output=True)
    return json.loads(done.stdout)["status"]["id"] if not done.returncode else None


def with_other_platforms(tag, image):
    others = [Built.saying("other", f"linux/{OTHER}"), Built.saying("fast", f"linux/{ARCH}/v9")]
    return images.containerd_store(tag, [*others, image], not_pulled=[Built.saying("absent", "linux/s390x")])


FORMS = {
    "old:1": lambda tag, image: images.old_docker({tag: image}),
    "new:1": lambda tag, image: images.new_docker({tag: image}),
    "gzipped:1": lambda tag, image: gzip.compress(images.new_docker({tag: image})),
    "team/bzipped:1": lambda tag, image: bz2.compress(images.old_docker({tag: image})),
    "team/xz:1": lambda tag, image: lzma.compress(images.new_docker({tag: image})),
    "example.com:5000/team/zstd:1": lambda tag, image: zstandard.compress(images.new_docker({tag: image})),
    "platforms:1": with_other_platforms,
    "localhost/podman:1": lambda tag, image: images.old_docker({tag: image}),
    "localhost/oci:1": lambda tag, image: images.tar(images.podman_oci(tag, image)),
    "zstd-layers:1": lambda tag, image: images.tar(images.podman_oci(tag, image, zstandard.compress)),
}


@pytest.mark.parametrize("tag", FORMS)
def test_the_cri_has_the_image_under_the_name_that_a_pod_uses(node, load, tag):
    image = Built.saying(tag)
    Path("an image.tar").write_bytes(FORMS[tag](tag, image))
    done = load("an image.tar", "--json")
    assert done.exit_code == 0, done.exception
    assert json.loads(done.stdout)["nodes"]["a"]["loaded"] == [tag]
    assert id_in_the_cri(node, tag) == image.id
    assert tag in {file.read_text() for file in node.folder.glob("root/*.native/snapshots/*/said")}
    assert ("`localhost/`" in done.stdout) == tag.startswith("localhost/") and "imagePullPolicy" not in done.stdout


def test_a_pipe_and_a_folder_and_then_only_what_has_changed(node, load):
    one, two, newer = map(Built.saying, ("one", "two", "newer"))
    for name, content in images.podman_oci("folder:1", one).items():
        Path("layout", name).parent.mkdir(parents=True, exist_ok=True)
        Path("layout", name).write_bytes(content)
    done = load("-", "layout", stdin=gzip.compress(images.old_docker({"one:latest": one, "two:1": two})))
    assert done.stdout.count(" loaded\n") == 3 and "`imagePullPolicy: IfNotPresent` for one:latest" in done.stdout
    assert [id_in_the_cri(node, name) for name in ("one", "two:1", "folder:1")] == [one.id, two.id, one.id]

    done = load("-", "--json", stdin=images.new_docker({"one:latest": one, "two:1": newer}))
    outcome = json.loads(done.stdout)["nodes"]["a"]
    assert (outcome["already_there"], outcome["loaded"]) == (["one:latest"], ["two:1"])
    assert id_in_the_cri(node, "two:1") == newer.id


def test_a_dead_node_is_named_and_the_others_are_served(node, load):
    image, closed = Built.saying("survivor"), sshd.free_port()
    others = {"dead": ("spare", ARCH, closed), "odd": ("spare", OTHER, closed), "member": ("etcd", ARCH, closed)}
    archive = images.new_docker({"survivor:1": image})
    done = load("-", stdin=archive, **others)
    assert isinstance(done.exception, Failure) and id_in_the_cri(node, "survivor:1") == image.id
    assert "dead: no SSH connection" in str(done.exception) and "Not loaded on dead." in str(done.exception)
    results = {row.split()[0]: row.split()[2] for row in done.stdout.partition("\n\n")[0].splitlines()[1:]}
    assert results == {"a": "loaded", "dead": "failed", "odd": "left"}

    assert load("-", "--pool=workers", stdin=archive, **others).exit_code == 0
    assert "These have: spare, workers." in str(load("-", "--pool=etcd", stdin=archive, **others).exception)


def test_an_import_that_fails_or_that_the_cri_does_not_see_is_a_failure(node, load, monkeypatch):
    archive = images.new_docker({"unseen:1": Built([images.tar({"large": bytes(8 << 20)})])})
    importing = load_image.IMPORT
    monkeypatch.setattr(load_image, "IMPORT", (*importing, "--no-such-flag"))
    assert "ended with status 1" in (said := str(load("-", stdin=archive).exception)) and "no-such-flag" in said
    monkeypatch.setattr(load_image, "IMPORT", tuple(word.replace("k8s.io", "elsewhere") for word in importing))
    monkeypatch.setattr(load_image, "CRI_SECONDS", 0)
    assert "its CRI does not show it" in str(load("-", stdin=archive).exception)


GOOD, SECOND = Built.saying("good"), Built.saying("second")
WHOLE = images.new_docker({"bad:1": GOOD})
REFUSED = {
    "empty": (b"", "is not an image archive"),
    "text": (b"FROM busybox\n" * 100, "is not an image archive"),
    "export": (images.tar({"etc/passwd": b""}), "`docker export`"),
    "another manifest": (images.tar({"manifest.json": b'{"name": "extension"}'}), "'manifest.json' is not valid"),
    "no images": (images.tar({"manifest.json": b"[]"}), "holds no image"),
    "old, by id": (images.old_docker({None: GOOD}), "no name and tag"),
    "new, one by id": (images.new_docker({"bad:1": GOOD, None: SECOND}), "no name and tag"),
    "only a tag": (images.tar(images.podman_oci("latest", GOOD)), "no name and tag"),
    "bad name": (images.old_docker({"Bad Name:1": GOOD}), "not an image reference"),
    "cut": (WHOLE[:3000], "cut short"),
    "cut gzip": (gzip.compress(WHOLE)[:-30], "cut short"),
    "a changed byte": (WHOLE.replace(b"good", b"evil"), "has another digest"),
    "architecture": (images.new_docker({"bad:1": Built.saying("", f"linux/{OTHER}")}), f"`--platform linux/{ARCH}`"),
    "windows": (images.new_docker({"bad:1": Built.saying("", f"windows/{ARCH}")}), "is built for windows/"),
    "same name": (images.new_docker({"fine:1": SECOND}), "different images named docker.io/library/fine:1"),
    "missing": (None, "Cannot read bad.tar: No such file"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_nothing_is_sent_if_one_archive_is_refused(load, monkeypatch, case):
    content, says = REFUSED[case]
    monkeypatch.setattr(shell.Shell, "connect", lambda *_, **__: pytest.fail("a node was reached"))
    Path("fine.tar").write_bytes(images.new_docker({"fine:1": GOOD}))
    if content is not None:
        Path("bad.tar").write_bytes(content)
    refused = load("fine.tar", "bad.tar").exception
    assert isinstance(refused, Failure) and says in str(refused)
