"""The download path, against a mirror on loopback."""

import gzip
import hashlib
import io
import json
import platform
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubewright.artifacts import kubectl, store, tree, upstream
from kubewright.artifacts.sources import RegistryAccess, Sources
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.catalog.images import PROGRAM_IMAGES
from kubewright.spec import values
from tests.unit.artifacts.releases import contents, elf, program, tar, untar

PINNED, NEWER = "1.34.3", "1.34.999"
both_architectures = pytest.mark.parametrize("arch", versions.ARCHITECTURES)


def fetch(mirror, name, arch="amd64", version=PINNED):
    return contents(store.fetch(versions.artifact(name, version), arch, mirror.sources))


def kept(cache):
    return [path for path in cache.rglob("*") if path.is_file() and path.suffix != ".lock"]


@both_architectures
@pytest.mark.parametrize("name", [*versions.KUBERNETES, "etcd", "containerd", "cni", "runc"])
def test_a_release_gives_its_programs_and_nothing_else(mirror, name, arch):
    mirror.everything(PINNED, arch)
    assert fetch(mirror, name, arch) == {file: program(file, arch) for file in versions.artifact(name, PINNED).files}


@both_architectures
def test_nft_comes_with_its_libraries_out_of_kube_proxys_image(mirror, arch):
    mirror.kubernetes(PINNED, arch)
    files = fetch(mirror, "nft", arch)
    assert set(files) == {"nft", "lib/nft", "lib/ld.so", "lib/libnftables.so.1", "lib/libc.so.6"}
    assert files["lib/libnftables.so.1"] == elf(arch, b"libc.so.6")


@both_architectures
def test_coredns_is_repacked_under_the_name_that_pods_use(mirror, arch):
    mirror.coredns()
    archive = untar(fetch(mirror, "coredns-image", arch)["image.tar"])
    (top,) = json.loads(archive["index.json"])["manifests"]
    assert top["annotations"]["io.containerd.image.name"] == versions.image_name(versions.artifact("coredns-image", ""))
    (layer,) = json.loads(archive[f"blobs/sha256/{top['digest'][7:]}"])["layers"]
    assert untar(archive[f"blobs/sha256/{layer['digest'][7:]}"]) == {"coredns": program("coredns", arch)}


def test_the_operators_kubectl_is_for_the_operators_system(mirror, monkeypatch):
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    content = tar({"kubernetes/client/bin/kubectl": b"for a Mac"})
    mirror.put(f"dl.k8s.io/release/v{kubectl.VERSION}/kubernetes-client-darwin-arm64.tar.gz", content)
    mirror.pins["kubernetes-client"][kubectl.VERSION]["darwin-arm64"] = hashlib.sha512(content).hexdigest()
    path = kubectl.for_operator("arm64", mirror.sources)
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"for a Mac", 0o755)


def test_many_steps_at_once_download_once(mirror):
    mirror.kubernetes(PINNED, "amd64")
    with ThreadPoolExecutor(12) as threads:
        assert all(threads.map(lambda name: fetch(mirror, name), versions.KUBERNETES * 2))
    assert mirror.asked == [f"/dl.k8s.io/release/v{PINNED}/kubernetes-server-linux-amd64.tar.gz"]


def test_a_wrong_checksum_is_refused_by_name_and_nothing_is_kept(mirror, cache):
    file = mirror.release("etcd", "amd64")
    good = file.read_bytes()
    file.write_bytes(good[:-1])
    with pytest.raises(Failure, match=rf"^etcd-[0-9.]+ \(amd64\): .*{file.name} is damaged"):
        fetch(mirror, "etcd")
    assert kept(cache) == []
    file.write_bytes(good)
    assert fetch(mirror, "etcd")["etcd"] == program("etcd", "amd64")


def test_a_pin_wins_over_the_mirrors_own_checksum(mirror, cache):
    mirror.kubernetes(PINNED, "amd64", pin=False)
    with pytest.raises(Failure, match=r"^kubelet-1\.34\.3 \(amd64\): .* is damaged"):
        fetch(mirror, "kubelet")
    assert kept(cache) == []


def test_a_damaged_image_layer_is_refused(mirror):
    mirror.coredns()
    for blob in mirror.root.glob("**/blobs/*"):
        blob.write_bytes(blob.read_bytes().replace(b"coredns for", b"CoreDNS for"))
    with pytest.raises(Failure, match=r"^coredns-image-.* is damaged"):
        fetch(mirror, "coredns-image")


@both_architectures
def test_a_newer_patch_release_goes_by_its_published_checksum(mirror, arch):
    mirror.kubernetes(NEWER, arch, pin=False)
    assert fetch(mirror, "kubelet", arch, NEWER) == {"kubelet": program("kubelet", arch)}


@pytest.mark.parametrize(
    ("published", "says"), [(b"0" * 128, "is damaged"), (b"<html>", "holds no SHA-512"), (None, "sha512: .* 404")]
)
def test_a_newer_patch_release_is_never_taken_unchecked(mirror, cache, published, says):
    file = mirror.kubernetes(NEWER, "amd64", pin=False)
    checksum = file.with_name(f"{file.name}.sha512")
    checksum.write_bytes(published) if published else checksum.unlink()
    with pytest.raises(Failure, match=f"^kubelet-{NEWER} .*{says}"):
        fetch(mirror, "kubelet", version=NEWER)
    assert kept(cache) == []


def test_a_mirror_that_is_down_is_named_and_nothing_else_is_tried():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(Failure, match=f"^runc-.*{url}/.* cannot be reached"):
            store.fetch(versions.artifact("runc", PINNED), "amd64", Sources(mirror=url))


def test_damage_in_the_cache_is_named_and_heals(mirror):
    mirror.release("runc", "amd64")
    runc = versions.artifact("runc", PINNED)
    store.fetch(runc, "amd64", mirror.sources)[0].compressed.write_bytes(b"rot")
    with pytest.raises(Failure, match=r"^runc-.* was damaged in the cache"):
        store.plain(runc, "amd64", mirror.sources, "runc")
    assert store.plain(runc, "amd64", mirror.sources, "runc").read_bytes() == program("runc", "amd64")


def test_an_unknown_architecture_is_refused(mirror):
    with pytest.raises(Failure, match="no node binaries for riscv64"):
        fetch(mirror, "runc", "riscv64")


def test_sources_survive_the_state(tmp_path):
    registry = RegistryAccess("quay.io", ("https://mirror.example.org",), "me", "PASSWORD")
    sources = Sources("https://files.example.org", tmp_path / "b", (registry,), (tmp_path / "ca",), ("a:1",))
    assert Sources.from_json(json.loads(json.dumps(sources.as_json()))) == sources


@both_architectures
def test_every_version_in_the_catalog_and_every_minor_release_has_a_pin(arch):
    pins = upstream.pins()
    for name in ("etcd", "containerd", "crictl", "runc", "cni", "helm"):
        assert re.fullmatch("[0-9a-f]{64}", pins[name][versions.VERSIONS[name]][arch])
    for name in PROGRAM_IMAGES:
        assert versions.VERSIONS[name] in pins[name.removesuffix("-image")]
    for minor in range(values.OLDEST_MINOR, values.NEWEST_MINOR + 1):
        assert re.fullmatch("[0-9a-f]{128}", pins["kubernetes-server"][f"1.{minor}.0"][f"linux-{arch}"])


@both_architectures
@pytest.mark.parametrize("name", PROGRAM_IMAGES)
def test_an_images_program_is_repacked_with_its_names_and_its_user(mirror, name, arch):
    about = PROGRAM_IMAGES[name]
    mirror.image(name.removesuffix("-image"))
    archive = untar(fetch(mirror, name, arch)["image.tar"])

    def blob(descriptor):
        return archive[f"blobs/{descriptor['digest'].replace(':', '/')}"]

    manifest = json.loads(blob(json.loads(archive["index.json"])["manifests"][0]))
    config, layer = json.loads(blob(manifest["config"])), blob(manifest["layers"][0])
    layer = gzip.decompress(layer) if manifest["layers"][0]["mediaType"].endswith("+gzip") else layer
    assert config["rootfs"]["diff_ids"] == [f"sha256:{hashlib.sha256(layer).hexdigest()}"]
    assert config["config"]["User"] == about.user
    files = tree.of_layers([io.BytesIO(layer)])
    for path in (*config["config"]["Entrypoint"], *(f"/bin/{link}" for link in about.links)):
        assert tree.read(files, path) == program(about.path[1:], arch)
