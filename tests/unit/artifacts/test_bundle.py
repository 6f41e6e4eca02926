"""`kubewright bundle`, and artifacts taken from its file."""

import dataclasses
import json
import shutil
import zipfile

import pytest
from click.testing import CliRunner

from kubewright.artifacts import bundle, entry, golang, registry, store
from kubewright.artifacts.sources import Sources
from kubewright.base.errors import Failure
from kubewright.catalog import selection, versions
from kubewright.catalog.charts import CHARTS
from kubewright.cli.bundle import command
from kubewright.spec import load
from tests.unit.artifacts.releases import contents, program

VERSION = "1.34.3"
KUBELET, RUNC = versions.artifact("kubelet", VERSION), versions.artifact("runc", VERSION)


@pytest.fixture
def cluster(tmp_path, mirror, monkeypatch):
    """A cluster file that names the bundle which it is about to get."""
    monkeypatch.setattr(golang, "build", lambda _, package, file, arch: file.write_bytes(program(package, arch)))
    for arch in versions.ARCHITECTURES:
        mirror.everything(VERSION, arch)
    pin = dataclasses.replace(CHARTS["metrics-server"], sha256=None)
    monkeypatch.setitem(CHARTS, "metrics-server", pin)
    mirror.chart(pin.repository, pin.name, pin.version, b"a chart")
    path = tmp_path / "prod.yaml"
    path.write_text(f"""
kubernetes: {{version: {VERSION}}}
local: {{}}
pools: {{control: {{role: control-plane, count: 1}}}}
artifacts: {{mirror: "{mirror.url}", bundle: prod.bundle}}
""")
    monkeypatch.chdir(tmp_path)
    return path


def run(*arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def written(cluster, cache):
    """The bundle, on a machine with an empty cache."""
    run(cluster, "--arch", "amd64")
    shutil.rmtree(cache)
    return cluster.with_suffix(".bundle")


def test_a_bundle_alone_gives_all_that_the_cluster_needs(cluster, mirror, cache):
    run(cluster, "--arch", "amd64", "--arch", "arm64")
    spec = load(cluster)
    wanted = [(artifact, arch) for artifact in store.needed(spec) for arch in versions.ARCHITECTURES]
    expected = [contents(store.fetch(*each, mirror.sources)) for each in wanted]
    shutil.rmtree(cache)
    mirror.asked.clear()
    assert [contents(store.fetch(*each, Sources.of(spec))) for each in wanted] == expected
    assert (len(wanted), mirror.asked) == (38, [])


def test_the_pinned_charts_images_are_bundled_and_go_to_nodes_only_from_a_bundle(cluster, monkeypatch, cache):
    image = "registry.example.org/sidecar:1"
    monkeypatch.setitem(CHARTS, "metrics-server", dataclasses.replace(CHARTS["metrics-server"], images=(image,)))
    monkeypatch.setattr(registry, "pull", lambda reference, _, __, file: file.write_text(reference))
    bundled = cluster.read_text()
    cluster.write_text(bundled.replace(", bundle: prod.bundle", ""))
    run(cluster, "--arch", "amd64", "-o", "prod.bundle")
    spec = load(cluster)
    assert selection.on_machine(spec, spec.nodes[0]).images == ()
    shutil.rmtree(cache)
    cluster.write_text(bundled)
    spec = load(cluster)
    assert selection.on_machine(spec, spec.nodes[0]).images == (image,)
    found = store.fetch(selection.loaded_images(spec)[image], "amd64", Sources.of(spec))
    assert contents(found) == {"image.tar": image.encode()}


def test_the_list_names_every_file_and_writes_nothing(cluster):
    listed = json.loads(run(cluster, "--list", "--json", "--arch", "arm64"))["artifacts"]
    assert [member["name"] for member in listed] == [artifact.name for artifact in store.needed(load(cluster))]
    rows = [line.split() for line in run(cluster, "--list", "--arch", "arm64").splitlines()[1:]]
    assert [row[2:] for row in rows] == [
        [file["path"], str(file["size"]), file["sha256"]] for member in listed for file in member["files"]
    ]
    assert not cluster.with_suffix(".bundle").exists()


def test_the_same_artifacts_give_the_same_bundle(cluster, written, tmp_path):
    run(cluster, "--arch", "amd64", "-o", "again")
    assert (tmp_path / "again").read_bytes() == written.read_bytes()


def test_a_damaged_artifact_is_refused_by_name_and_the_others_serve(written, cache):
    with zipfile.ZipFile(written) as archive:
        listed = json.loads(archive.read(bundle.INDEX))["artifacts"]
        (file,) = next(member["files"] for member in listed if member["name"] == "kubelet")
        packed = archive.read(f"blobs/{file['sha256']}.zst")
    written.write_bytes(written.read_bytes().replace(packed, packed.replace(b"kubelet", b"Kubelet")))
    with pytest.raises(Failure, match=r"^kubelet-1\.34\.3 \(amd64\): Damaged in .*prod\.bundle"):
        store.fetch(KUBELET, "amd64", Sources(bundle=written))
    assert not list(cache.rglob("*.zst"))
    assert contents(store.fetch(RUNC, "amd64", Sources(bundle=written))) == {"runc": program("runc", "amd64")}


def test_any_damaged_byte_gives_the_right_content_or_a_refusal(mirror, tmp_path):
    mirror.release("runc", "amd64")
    path, target = tmp_path / "small.bundle", tmp_path / "entry"
    bundle.write(path, [(RUNC, "amd64", store.fetch(RUNC, "amd64", mirror.sources))], Sources())
    target.mkdir()
    good, refused = path.read_bytes(), 0
    for at, flip in ((at, flip) for at in range(len(good)) for flip in (0x0C, 0xFF)):
        path.write_bytes(good[:at] + bytes([good[at] ^ flip]) + good[at + 1 :])
        try:
            bundle.extract(path, RUNC, "amd64", target)
        except Failure:
            refused += 1
        else:
            assert contents(entry.read(target)) == {"runc": program("runc", "amd64")}
    assert refused > len(good)


@pytest.mark.parametrize(
    ("artifact", "arch", "says"),
    [
        (versions.artifact("kubelet", "1.35.0"), "amd64", r"which has 1\.34\.3 \(amd64\)"),
        (KUBELET, "arm64", "--arch arm64"),
    ],
)
def test_what_a_bundle_lacks_is_named(written, artifact, arch, says):
    with pytest.raises(Failure, match=f"^{artifact.directory} .*Not in .*{says}"):
        store.fetch(artifact, arch, Sources(bundle=written))


def test_a_cut_or_missing_bundle_is_named(written):
    written.write_bytes(written.read_bytes()[:-100])
    with pytest.raises(Failure, match=r"prod\.bundle is not a bundle, or is cut short"):
        store.fetch(KUBELET, "amd64", Sources(bundle=written))
    written.unlink()
    with pytest.raises(Failure, match=r"prod\.bundle: No such file"):
        store.fetch(KUBELET, "amd64", Sources(bundle=written))


def test_damage_in_the_cache_never_gets_into_a_bundle(cluster, mirror):
    store.fetch(RUNC, "amd64", mirror.sources)[0].compressed.write_bytes(b"rot")
    with pytest.raises(Failure, match=r"^runc-.* was damaged in the cache"):
        run(cluster, "--arch", "amd64")
    assert not cluster.with_suffix(".bundle").exists()


def test_the_cluster_file_is_never_overwritten(cluster):
    with pytest.raises(Failure, match="is the cluster file"):
        run(cluster, "-o", cluster)


@pytest.mark.parametrize(
    "wrong", [{"path": "../runc"}, {"path": "runc\n"}, {"mode": 0o4755}, {"size": -1}, {"sha256": "0" * 64 + "\n"}]
)
def test_an_index_with_an_impossible_file_is_refused(tmp_path, wrong):
    file = {"path": "runc", "mode": 0o755, "size": 1, "sha256": "0" * 64} | wrong
    member = {"name": "runc", "version": RUNC.version, "arch": "amd64", "files": [file]}
    with zipfile.ZipFile(path := tmp_path / "a.bundle", "w") as archive:
        archive.writestr(bundle.INDEX, json.dumps({"format": bundle.FORMAT, "artifacts": [member]}))
    with pytest.raises(Failure, match="is not a bundle"):
        bundle.extract(path, RUNC, "amd64", tmp_path)
