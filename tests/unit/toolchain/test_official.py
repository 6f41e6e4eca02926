"""The download of Pulumi's releases, from a mirror on loopback."""

import hashlib
import io
import tarfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from kubewright.base.errors import Failure
from toolchain import install, official, offline, pins


class Mirror:
    def __init__(self, root):
        self.root = root

    def file(self, release, name):
        return self.root / urlsplit(release.url(name)).path.lstrip("/")

    def publish(self, release, member, algorithm):
        archive = self.file(release, release.archive)
        archive.parent.mkdir(parents=True, exist_ok=True)
        with tarfile.open(archive, "w:gz") as tar:
            entry = tarfile.TarInfo(member)
            entry.size, entry.mode = len(member), 0o755
            tar.addfile(entry, io.BytesIO(member.encode()))
        digest = hashlib.new(algorithm, archive.read_bytes()).hexdigest()
        self.file(release, release.checksums).write_text(f"{'0' * 64}  other.zip\n{digest}  {release.archive}\n")
        return digest


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    mirror = Mirror(tmp_path / "mirror")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=mirror.root)) as server:
        monkeypatch.setenv("KUBEWRIGHT_PULUMI_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("KUBEWRIGHT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("KUBEWRIGHT_OFFLINE", raising=False)
        monkeypatch.setattr(offline, "install", lambda: pytest.fail("fell back although the mirror answers"))
        engine = official.engine()
        monkeypatch.setattr(pins, "SHA256", {engine.archive: mirror.publish(engine, "pulumi/pulumi", "sha256")})
        for name, algorithm in {"command": "sha256", "openstack": "sha1", "tls": "sha1"}.items():
            mirror.publish(official.plugin(name), f"pulumi-resource-{name}", algorithm)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield mirror
        server.shutdown()


def test_the_releases_are_installed_once(mirror):
    toolchain = install.choose()
    assert not toolchain.offline
    assert (toolchain.bin / "pulumi").read_text() == "pulumi/pulumi"
    for name in pins.PLUGINS:
        assert toolchain.plugin(name).read_text() == f"pulumi-resource-{name}"
        assert toolchain.plugin(name).stat().st_mode & 0o777 == 0o755
    mirror.root.rename(mirror.root.with_name("gone"))
    assert install.choose() == toolchain


@pytest.mark.parametrize("name", ["engine", "command", "tls"])
def test_a_wrong_checksum_is_refused_and_the_next_run_recovers(mirror, name):
    release = official.engine() if name == "engine" else official.plugin(name)
    archive = mirror.file(release, release.archive)
    good = archive.read_bytes()
    archive.write_bytes(good + b"\0")
    with pytest.raises(Failure, match=f"{release.archive} is damaged"):
        install.choose()
    assert not official.location().exists()
    archive.write_bytes(good)
    assert install.choose().plugin("tls").exists()


def test_a_pin_outranks_the_mirrors_own_checksum(mirror):
    mirror.publish(official.engine(), "changed/pulumi", "sha256")
    with pytest.raises(Failure, match="is damaged"):
        install.choose()


def test_an_archive_with_no_checksum_is_refused(mirror):
    release = official.plugin("command")
    mirror.file(release, release.checksums).write_text("")
    with pytest.raises(Failure, match="cannot be verified"):
        install.choose()


def test_a_missing_release_is_an_error(mirror):
    mirror.file(official.engine(), official.engine().archive).unlink()
    with pytest.raises(Failure, match="404"):
        install.choose()


def test_an_archive_without_its_program_is_refused(mirror):
    mirror.publish(official.plugin("tls"), "README.md", "sha1")
    with pytest.raises(Failure, match="does not hold pulumi-resource-tls"):
        install.choose()
