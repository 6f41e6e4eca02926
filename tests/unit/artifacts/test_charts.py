"""Charts as artifacts: from a repository, a registry, a Go module or a folder."""

import dataclasses
import json
import os

import pytest

from kubewright.artifacts import chart_folder, store
from kubewright.artifacts.sources import RegistryAccess, Sources
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.catalog.charts import CHARTS
from tests.support import servers
from tests.unit.artifacts.releases import contents, digest, untar

REPOSITORY = "https://charts.example.org/stable"


def fetch(repository, name, version, sources, sha256=""):
    return contents(store.fetch(versions.chart(repository, name, version, sha256), "amd64", sources))["chart.tgz"]


def pinned(name, sources):
    return fetch(CHARTS[name].repository, CHARTS[name].name, CHARTS[name].version, sources)


def test_a_chart_is_fetched_once_for_all_architectures(mirror):
    mirror.chart(REPOSITORY, "shop", "v1.10.0", b"shop")
    assert fetch(REPOSITORY, "shop", "1.10.0", mirror.sources) == b"shop"
    store.fetch(versions.chart(REPOSITORY, "shop", "1.10.0"), "arm64", mirror.sources)
    assert len(mirror.asked) == 2


@pytest.mark.parametrize(
    ("name", "version", "message"),
    [("shop", "2.0.0", "no version 2.0.0 of shop. It has 1.0.0"), ("shoe", "1.0.0", "has no chart shoe")],
)
def test_what_a_repository_lacks_is_named(mirror, name, version, message):
    mirror.chart(REPOSITORY, "shop", "1.0.0", b"shop")
    with pytest.raises(Failure, match=message):
        fetch(REPOSITORY, name, version, mirror.sources)


def test_a_page_that_is_no_index_is_refused(mirror):
    mirror.put("charts.example.org/stable/index.yaml", b"<html>")
    with pytest.raises(Failure, match="is not a chart repository's index"):
        fetch(REPOSITORY, "shop", "1.0.0", mirror.sources)


def test_an_archive_must_match_its_index_and_a_pinned_one_its_pin(mirror):
    mirror.chart(REPOSITORY, "shop", "1.0.0", b"shop").write_bytes(b"other")
    with pytest.raises(Failure, match="is damaged"):
        fetch(REPOSITORY, "shop", "1.0.0", mirror.sources)
    pin = CHARTS["metrics-server"]
    mirror.chart(pin.repository, pin.name, pin.version, b"what the index vouches for")
    with pytest.raises(Failure, match=f"not {pin.sha256}"):
        pinned("metrics-server", mirror.sources)


def test_a_stale_index_is_overruled_by_the_charts_own_digest(mirror):
    mirror.chart(REPOSITORY, "shop", "1.0.0", b"shop").write_bytes(b"packed again")
    with pytest.raises(Failure, match="give its digest as the chart's `sha256`"):
        fetch(REPOSITORY, "shop", "1.0.0", mirror.sources)
    assert fetch(REPOSITORY, "shop", "1.0.0", mirror.sources, digest(b"packed again")[7:]) == b"packed again"


def test_a_chart_comes_from_a_registry_with_a_login_and_a_private_ca(tmp_path, monkeypatch, mirror):
    def described(kind, content):
        return {"mediaType": f"application/vnd.cncf.helm.{kind}", "digest": digest(content), "size": len(content)}

    layers = [described("chart.provenance.v1.prov", b"signed"), described("chart.content.v1.tar+gzip", b"shop")]
    manifest = {"schemaVersion": 2, "mediaType": "application/vnd.oci.image.manifest.v1+json", "layers": layers}
    tagged = {"1.0.0_b7": json.dumps({**manifest, "config": described("config.v1+json", b"{}")}).encode()}
    monkeypatch.setenv("PASSWORD", servers.PASSWORD)
    with servers.registry(tmp_path, "127.0.0.1") as host:
        servers.push(f"https://{host}/v2/team/shop", tmp_path / "ca.crt", [b"{}", b"signed", b"shop"], tagged)
        sources = Sources(trusted_cas=(tmp_path / "ca.crt",))
        with pytest.raises(Failure, match="wants a login"):
            fetch(f"oci://{host}/team", "shop", "1.0.0+b7", sources)
        sources = dataclasses.replace(sources, registries=(RegistryAccess(host, (), servers.USER, "PASSWORD"),))
        assert fetch(f"oci://{host}/team", "shop", "1.0.0+b7", sources) == b"shop"
        with pytest.raises(Failure, match=f"has the digest {digest(b'shop')[7:]}"):
            fetch(f"oci://{host}/team", "shop", "1.0.0+b7", sources, "0" * 64)
        # As Bitnami's index has it.
        mirror.chart(REPOSITORY, "shop", "1.0.0+b7", b"another", urls=[f"oci://{host}/team/shop:1.0.0_b7"])
        index = mirror.sources.address(REPOSITORY)
        assert fetch(index, "shop", "1.0.0+b7", sources) == b"shop"


def test_offline_a_pinned_chart_comes_from_its_module_if_the_hash_matches(monkeypatch):
    pin = CHARTS["metrics-server"]
    monkeypatch.setitem(CHARTS, "metrics-server", dataclasses.replace(pin, module_sum=CHARTS["flannel"].module_sum))
    with pytest.raises(Failure, match="checksum mismatch"):
        pinned("metrics-server", Sources())
    monkeypatch.setitem(CHARTS, "metrics-server", dataclasses.replace(pin, module_additions=(("extra", "text"),)))
    files = untar(pinned("metrics-server", Sources()))
    assert f"version: {pin.version}".encode() in files["chart/Chart.yaml"]
    assert files["chart/extra"] == b"text"
    with pytest.raises(Failure, match="has no offline source"):
        pinned("calico", Sources())


def test_a_folder_is_known_by_its_files_alone(tmp_path):
    kept = {"Chart.yaml": "a", "templates/a.yaml": "b", "files/ci": "c", ".helmignore": "# x\n*.bak\nci/\n/notes\n"}
    ignored = {"templates/a.bak": "", "templates/.a.swp": "", "ci/values.yaml": "", "notes": "", ".git/HEAD": ""}
    for folder, files in (("mine", kept | {"files/notes": ""}), ("yours", ignored | {"files/notes": ""} | kept)):
        for name, text in files.items():
            (tmp_path / folder / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name).write_text(text)
    os.utime(tmp_path / "yours/Chart.yaml", (1, 1))
    (tmp_path / "yours/Chart.yaml").chmod(0o700)
    packed = chart_folder.pack(tmp_path / "mine")
    assert set(untar(packed)) == {f"chart/{name}" for name in (*kept, "files/notes")}
    assert chart_folder.pack(tmp_path / "yours") == packed
    (tmp_path / "yours/templates/a.yaml").write_text("edited")
    assert chart_folder.pack(tmp_path / "yours") != packed


def test_sources_in_the_project_read_the_same_in_every_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sources = Sources(bundle=tmp_path / "config/prod.bundle")
    assert sources.as_json()["bundle"] == "config/prod.bundle"
    assert Sources.from_json(sources.as_json()) == sources
