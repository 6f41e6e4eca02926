"""Pulls from Debian's docker-registry, with TLS from a private CA and a login."""

import dataclasses
import json

import pytest

from kubewright.artifacts import store
from kubewright.artifacts.registry import Repository
from kubewright.artifacts.sources import RegistryAccess, Sources
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.catalog.reference import Reference
from tests.support import servers
from tests.support.servers import PASSWORD, USER
from tests.unit.artifacts.releases import contents, digest, oci_image, untar

BLOBS, MANIFESTS = oci_image("app", versions.ARCHITECTURES)


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    """Its host, and the CA's file."""
    folder = tmp_path_factory.mktemp("registry")
    with servers.registry(folder, "127.0.0.1") as host:
        tagged = dict(zip(("amd64", "arm64", "1.0"), MANIFESTS, strict=True))
        servers.push(f"https://{host}/v2/team/app", folder / "ca.crt", BLOBS, tagged)
        yield host, folder / "ca.crt"


@pytest.fixture
def sources(registry, monkeypatch):
    monkeypatch.setenv("REGISTRY_PASSWORD", PASSWORD)
    host, ca = registry
    return Sources(registries=(RegistryAccess(host, (), USER, "REGISTRY_PASSWORD"),), trusted_cas=(ca,))


def pull(reference, sources, arch="amd64"):
    """The name that containerd will give the image, and the digests in its archive."""
    blobs = store.fetch(versions.extra_image(reference), arch, dataclasses.replace(sources, images=(reference,)))
    archive = untar(contents(blobs)["image.tar"])
    (top,) = json.loads(archive["index.json"])["manifests"]
    held = {digest(content) for name, content in archive.items() if name == f"blobs/sha256/{digest(content)[7:]}"}
    return top["annotations"]["io.containerd.image.name"], held


@pytest.mark.parametrize(("arch", "index"), [("amd64", 0), ("arm64", 1)])
def test_one_platform_is_pulled_under_its_index(registry, sources, arch, index):
    reference = f"{registry[0]}/team/app:1.0"
    expected = {*map(digest, [MANIFESTS[-1], MANIFESTS[index], *BLOBS[2 * index : 2 * index + 2]])}
    assert pull(reference, sources, arch) == (reference, expected)


def test_a_pull_by_digest(registry, sources):
    reference = f"{registry[0]}/team/app@{digest(MANIFESTS[0])}"
    assert pull(reference, sources) == (reference, {*map(digest, [MANIFESTS[0], *BLOBS[:2]])})


def test_mirrors_are_tried_in_order_and_the_image_keeps_its_name(registry, sources, mirror):
    access = RegistryAccess("127.0.0.1:1", (mirror.url, f"https://{registry[0]}"), USER, "REGISTRY_PASSWORD")
    name, _ = pull("127.0.0.1:1/team/app:1.0", dataclasses.replace(sources, registries=(access,)))
    assert (name, mirror.asked) == ("127.0.0.1:1/team/app:1.0", ["/v2/team/app/manifests/1.0"])


def test_the_mirrors_login_never_goes_to_the_registry_itself(registry, sources, mirror):
    access = RegistryAccess(registry[0], (mirror.url,), USER, "REGISTRY_PASSWORD")
    with pytest.raises(Failure, match=f"{mirror.url}.* 404"):
        pull(f"{registry[0]}/team/app:1.0", dataclasses.replace(sources, registries=(access,)))


@pytest.mark.parametrize(
    ("tag", "changed", "says"),
    [
        ("1.0", {"trusted_cas": ()}, "TLS failed.*`trusted_cas`"),
        ("1.0", {"registries": ()}, "wants a login"),
        ("2.0", {}, "404"),
        ("arm64", {}, "not built for linux/amd64, only for linux/arm64"),
    ],
)
def test_a_failed_pull_names_the_image_and_the_cause(registry, sources, tag, changed, says):
    reference = f"{registry[0]}/team/app:{tag}"
    with pytest.raises(Failure, match=f"^{reference} .*{says}"):
        pull(reference, dataclasses.replace(sources, **changed))


def test_a_wrong_or_missing_password_names_its_variable_and_not_itself(registry, sources, monkeypatch):
    monkeypatch.setenv("REGISTRY_PASSWORD", "hunter2")
    with pytest.raises(Failure, match=r"refused puller .*\$REGISTRY_PASSWORD") as raised:
        pull(f"{registry[0]}/team/app:1.0", sources)
    assert "hunter2" not in str(raised.value)
    monkeypatch.delenv("REGISTRY_PASSWORD")
    with pytest.raises(Failure, match=r"Set \$REGISTRY_PASSWORD"):
        pull(f"{registry[0]}/team/app:1.0", sources)


@pytest.mark.parametrize(
    ("typed", "full"),
    [
        ("nginx", "docker.io/library/nginx:latest"),
        ("team/app:1", "docker.io/team/app:1"),
        ("index.docker.io/nginx:1", "docker.io/library/nginx:1"),
        ("localhost/app", "localhost/app:latest"),
        (f"host:5000/app:1@sha256:{'a' * 64}", f"host:5000/app@sha256:{'a' * 64}"),
    ],
)
def test_references_are_completed_as_containerd_does(typed, full):
    assert Reference.parse(typed).full_name == full


@pytest.mark.parametrize(
    "answer",
    [b"<html>", b'{"mediaType": "\xff"}', b'{"config": {"digest": "sha256:%s\\n"}}' % (b"0" * 64)],
    ids=["a page", "not UTF-8", "a digest with a line break"],
)
def test_an_answer_that_is_no_manifest_is_refused(mirror, answer):
    mirror.put("v2/team/app/manifests/1.0", answer)
    with pytest.raises(Failure, match="does not answer as an OCI registry does"):
        Repository(f"{mirror.url}/v2", "team/app").image("1.0", "amd64")
