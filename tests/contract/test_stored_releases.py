"""What each stored release made opens whole with today's code, on the real engine and with no cluster."""

import contextlib
import ctypes
import io
import json
import os
import subprocess
import zipfile

import pytest
import yaml

from kubewright.artifacts import golang, store
from kubewright.artifacts.sources import Sources
from kubewright.catalog import versions
from kubewright.scaffold import programs
from tests.support import host, recorded_cloud, release, takeover
from tests.support.stack import CHECKOUT, Stack
from tests.unit.artifacts.releases import contents

pytestmark = pytest.mark.parametrize("commit", release.RELEASES)
each_back_end = pytest.mark.parametrize("back_end", ["local", "ssh", "openstack"])

#: By release: the new name of each resource that has another URN today, and the kinds of resource that are no more.
MOVED = {
    "1ff6d84": {
        "founding": "etcd-bootstrap",
        "proof": "smoke-test",
        "cloud-made": "cluster-resources",
        "identity-file": "login",
        "dns": "dns",
    }
}
DROPPED = {"1ff6d84": ("/install", "/first-host-key")}


def name_of(urn):
    return urn.rpartition("::cluster/")[2]


@pytest.fixture
def opened(commit, tmp_path):
    """Imports a stored stack. With no network but loopback, so that nothing dials the addresses of its machines."""
    programs.require(programs.SSH | programs.CONTAINERS)
    with contextlib.ExitStack() as cleanup:
        cleanup.enter_context(host.inside("/proc/thread-self/ns/net"))  # For the way back.
        assert ctypes.CDLL(None).unshare(host.CLONE_NEWNET) == 0, "these tests need root"
        subprocess.run(["ip", "link", "set", "lo", "up"], check=True)

        def open_stack(back_end):
            files, folder = tmp_path / f"{back_end}-files", tmp_path / back_end
            files.mkdir()
            name = release.unpack_stack(back_end, files, commit)
            passphrase = CHECKOUT / "tests/fixtures" / commit / "passphrase"
            env = {"PULUMI_CONFIG_PASSPHRASE_FILE": str(passphrase), "HOME": str(folder), "no_proxy": "127.0.0.1"}
            if back_end == "openstack":
                answers = json.loads((files / "cloud.json").read_text())
                url, unanswered = cleanup.enter_context(recorded_cloud.serving(answers))
                cleanup.callback(lambda: print("Not recorded:", unanswered))
                env |= takeover.write_clouds(files / "clouds.yaml", "stored", url)
            stack = Stack(folder, name, yaml.safe_load((files / f"config/{name}.yaml").read_text()), env)
            release.unpack_stack(back_end, folder, commit)
            stack.pulumi("stack", "import", "--file=state.json")
            return stack

        yield open_stack


@each_back_end
def test_nothing_permanent_is_replaced_and_the_plan_shows_what_rolls(opened, back_end, commit):
    stack = opened(back_end)
    state = stack.state()
    kept = set(map(name_of, release.permanent(state)))
    nodes = {name.partition("/")[0] for name in kept if name.endswith("/leave")}
    assert nodes and {"founding", "identity", "encryption-1", "root-ca-1", "root-ca-1-key"} <= kept
    assert {f"{node}/{'server' if back_end == 'openstack' else 'machine'}" for node in nodes} <= kept

    steps = release.preview(stack)
    assert release.losses(stack, steps) == set()
    check_identities(json.loads(state)["deployment"]["resources"], steps, commit, back_end)
    updated = {name_of(step["urn"]) for step in steps if step["op"] in ("update", "create")}
    rolling = {node for node in nodes if updated & {f"{node}/{kind}" for kind in ("etcd", "control-plane", "join")}}
    assert rolling <= release.check_rolls(stack)
    if commit == "1ff6d84":  # Every node gets new defaults.
        assert rolling == nodes


def check_identities(resources, steps, commit, back_end):
    """What is renamed stays the same resource, and nothing goes but what the new shape has no use for."""
    stored = {name_of(each["urn"]): each for each in resources if each.get("custom")}
    moved = {
        name_of(old["urn"]): (name_of(step["urn"]), step["op"] in ("same", "update"), old["id"])
        for step in steps
        if (old := step.get("oldState")) and old["urn"] != step["urn"]
    }
    assert moved == {old: (new, True, stored[old]["id"]) for old, new in MOVED[commit].items() if old in stored}
    dropped = {name for name in stored if name.endswith(DROPPED[commit])}
    going = {
        (name_of(step["urn"]), step["op"])
        for step in steps
        if name_of(step["urn"]) in stored and step["op"] not in ("same", "update")
    }
    if back_end == "ssh":  # Local Commands of the same names take over. Neither kind has a `delete`.
        remote = {name for name, each in stored.items() if each["type"] == "command:remote:Command"}
        assert remote and not any(stored[name]["inputs"].get("delete") for name in remote)
        dropped, going = dropped | remote, going ^ {(name, "create") for name in remote}
    renewed = leaves_of_rotated_cas(stored) if commit == "1ff6d84" else set()
    assert dropped and {each for each in going if each[0] not in renewed} == {(name, "delete") for name in dropped}


def leaves_of_rotated_cas(stored):
    """With their keys and requests. That release signed the old keys again, and today each gets a new one."""
    rotated = [each["outputs"]["certPem"] for name, each in stored.items() if name.endswith("-ca-2")]
    leaves = [name for name, each in stored.items() if each.get("inputs", {}).get("caCertPem") in rotated]
    return {f"{leaf}{part}" for leaf in leaves for part in ("", "-key", "-request")}


def test_the_search_for_losses_finds_them(opened):
    stack = opened("local")
    stack.cluster["pools"]["work"]["replace"] = {"1": 1}
    del stack.cluster["addons"]["manifests"]
    stack.write(stack.cluster)
    found = release.losses(stack, release.preview(stack))
    assert {"replace cluster/stored-local-work-1/machine", "delete cluster/addon/manifests/removal"} <= found


def test_the_snapshot_passes_the_checks_of_a_restore_with_its_own_stack_only(opened, commit, tmp_path):
    file = tmp_path / "snapshot.db"
    file.write_bytes(release.stored("snapshot.db", commit))
    # Without --yes and a terminal, Pulumi stops once kubewright has accepted the snapshot.
    said = opened("ssh").kubewright("restore", file, check=False).stderr
    assert "will lose every change since" in said and "--yes" in said, said
    assert "is another cluster's" in opened("local").kubewright("restore", file, check=False).stderr


def test_the_bundle_gives_every_file_that_it_lists(commit, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBEWRIGHT_CACHE", str(tmp_path / "cache"))
    content = release.stored("bundle.zip", commit)
    (tmp_path / "stored.bundle").write_bytes(content)
    members = json.loads(zipfile.ZipFile(io.BytesIO(content)).read("bundle.json"))["artifacts"]
    programs_and_images = [each for each in members if each["arch"] != versions.ANY]
    assert {"agent", "etcd", "kubelet", "coredns-image"} <= {each["name"] for each in programs_and_images}
    for each in programs_and_images:
        artifact, arch = versions.Artifact(each["name"], each["version"]), each["arch"]
        found = contents(store.fetch(artifact, arch, Sources(bundle=tmp_path / "stored.bundle")))
        assert found == {name: f"{name} of {artifact.directory} for {arch}".encode() for name in artifact.files}


def test_the_bundle_serves_todays_release_with_an_agent_built_beside_it(commit, tmp_path, monkeypatch):
    content = release.stored("bundle.zip", commit)
    monkeypatch.setenv("PATH", f"{golang.go().parent}:{os.environ['PATH']}")  # Found before the cache moves.
    monkeypatch.setenv("KUBEWRIGHT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "stored.bundle").write_bytes(content)
    sources = Sources(bundle=tmp_path / "stored.bundle")
    found = {
        each.name: contents(store.fetch(each, "amd64", sources))
        for each in versions.for_node("1.34.3", "worker", False)
    }
    assert found["agent"]["kubewright-agent"].startswith(b"\x7fELF") and found["crictl"]["crictl"].startswith(
        b"\x7fELF"
    )
    assert found["kubelet"] == {"kubelet": b"kubelet of kubelet-1.34.3 for amd64"}
