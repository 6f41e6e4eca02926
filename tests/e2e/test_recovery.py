"""Backups that outlive members, the cluster and its state."""

import json
import re
import shutil
from pathlib import Path

import pytest

from kubewright.backends.local.site import Site
from kubewright.base.layout import LOCAL_HOST
from kubewright.remote import nodes
from tests.support import checks, leaks, release, servers
from tests.support.stack import SECRET, Stack, changed, eventually
from tests.support.yard import USER, Yard

BACKUPS = "/var/lib/kubewright/backups"
WORD = {"word": "c3dvcmRmaXNo"}


def controllers(count):
    return {"local": {}, "pools": {"control": {"role": "control-plane", "count": count}}}


def keep_a_secret(stack):
    stack.kubectl("create", "secret", "generic", "kept", "--from-literal=word=swordfish")


def take_scheduled(stack, node):
    """Returns the snapshot's name."""
    return stack.ssh(node, f"systemctl start kubewright-backup; cd {BACKUPS}; ls scheduled-*.db").split()[-1]


def last_snapshot(said):
    [path] = re.findall(r"Saved a last snapshot to (\S+)", said)
    return Path(path)


def lose_the_state(stack):
    """All that is left is the cluster file, the passphrase and the backups."""
    for folder in ("state", "logins", ".kubewright"):
        shutil.rmtree(stack.folder / folder, ignore_errors=True)
    (stack.folder / "state").mkdir()
    (stack.folder / f"Pulumi.{stack.name}.yaml").unlink()


def test_a_destroyed_cluster_is_built_again_from_its_last_backup_and_the_passphrase(new_stack):
    stack = new_stack("again", controllers(1))
    stack.up()
    [node] = stack.nodes()
    keep_a_secret(stack)
    scheduled = take_scheduled(stack, node)
    with stack.live() as live, live.api() as api:
        nodes.enter_in_inventory(api, "removed-since", ["192.0.2.9"], "its disk")
    assert not (stack.folder / "home/backups").exists()

    secrets = leaks.Secrets.of(stack)
    shutil.rmtree(stack.folder / ".kubewright")  # As in a fresh checkout.
    file = last_snapshot(stack.destroy())
    assert Site.named("again") is None and file.is_relative_to(stack.folder / "home")
    saved = sorted(each for each in (stack.folder / "home/backups").rglob("*") if each.is_file())
    assert saved == [file.parent / node / scheduled, file, file.with_name("last.db.state.json")]
    assert not any(each.stat().st_mode & 0o077 or b"swordfish" in each.read_bytes() for each in saved)
    assert secrets.found_in({"state": saved[-1].read_text(), "output": stack.printed}) == []

    lose_the_state(stack)
    wrong = stack.run("env", "PULUMI_CONFIG_PASSPHRASE=wrong", "kubewright", "restore", "--yes", file, check=False)
    assert wrong.returncode == 2 and "opens only with the passphrase" in wrong.stdout
    stack.kubewright("restore", "--yes", str(file))
    # With the kubeconfig from before the destroy.
    assert stack.get("secret/kept")["data"] == WORD and checks.all_ready(stack)
    assert "removed-since" not in stack.kubectl("get", "-n", "kubewright-system", "configmaps,clusterrolebindings")
    stack.pulumi("preview", "--expect-no-changes")

    # A dead machine goes. One that the state lacks stops the destroy, until it is given up by name.
    stack.machine(node).stop()
    site, image = Site.named("again"), stack.machine(node).settings["image"]
    site.create_machine("lost-1", image, str(site.network[99]), "").write("/var/lib/kubewright/mark", "contacted")
    said = stack.pulumi("destroy", "--yes", "--skip-preview", check=False).stdout
    assert "No last snapshot was saved" in said and said.count("encrypted state to") == 1
    assert "kubewright local delete lost-1" in said and not stack.machine(node).exists()
    stack.kubewright("local", "delete", "lost-1")
    stack.destroy()
    assert Site.named("again") is None


@pytest.mark.soak
def test_one_survivor_is_enough_to_back_up_and_to_restore(new_stack):
    """On the release's agent, since a cluster without quorum cannot be given another."""
    stack = new_stack("alone", controllers(3))
    with release.running(stack):
        stack.up()
    first, second, third = stack.nodes()
    stack.machine(first).stop()
    eventually(lambda: stack.kubectl("create", "configmap", "late"))
    stack.ssh(third, "systemctl stop etcd")
    stack.machine(third).stop()

    def backup(name):
        done = stack.kubewright("backup", name, "--json")
        assert "It may lag" in done.stderr and not json.loads(done.stdout)["quorum"]
        return json.loads(done.stdout)["node"]

    assert backup("running.db") == second
    # After a power cut etcd serves nobody. The first member, which missed the ConfigMap, answers SSH again.
    stack.machine(second).stop()
    for node in (first, second):
        stack.kubewright("local", "start", node)
        eventually(lambda node=node: stack.ssh(node, "systemctl disable --now etcd; echo stopped"))
    assert backup("stopped.db") == second
    assert stack.ssh(second, f"find {BACKUPS} -name 'survivor*'") == ""

    stack.cluster["pools"]["control"]["replace"] = {"3": 1}
    stack.write(stack.cluster)
    stack.kubewright("restore", "--yes", "stopped.db")
    assert stack.get("configmap/late") and checks.all_ready(stack)


@pytest.mark.soak
def test_a_roll_of_the_control_pool_keeps_the_snapshots(new_stack):
    stack = new_stack("rolled", controllers(3) | {"backups": {"keep": 2}})
    stack.up()
    history = {f"from-{node}/{take_scheduled(stack, node)}" for node in stack.nodes()}
    stack.cluster["pools"]["control"]["replace"] = {"1": 1, "2": 1, "3": 1}
    stack.up()
    first = stack.nodes()[0]
    take_scheduled(stack, first)
    assert history - {each for each in history if first in each} <= held(stack, first)
    kept = set().union(*(held(stack, node) for node in stack.nodes()))
    assert history <= kept
    saved = last_snapshot(stack.destroy()).parent.glob("*/**/*.db")
    assert sorted(each.name for each in saved) == sorted({Path(each).name for each in kept})


def held(stack, node):
    return set(stack.ssh(node, f"mkdir -p {BACKUPS}; find {BACKUPS} -name '*.db' -printf '%P\\n'").split())


@pytest.mark.soak
def test_the_bucket_is_enough_to_build_hosts_again_and_no_successor_prunes_it(new_stack, tmp_path):
    (storage := tmp_path / "s3").mkdir()
    bucket = storage / "buckets/etcd"
    with (
        Yard(tmp_path, "shelf", "10.214.77.0/24") as yard,
        servers.s3(storage, str(yard.site.network[LOCAL_HOST])) as s3,
    ):
        yard.boot("one")
        yard.run("one", "cloud-init status --wait >/dev/null || true")
        host = {"address": yard.addresses["one"], "host_key": yard.host_keys["one"]}
        place = {"endpoint": f"https://{s3}", "bucket": "etcd"}
        cluster = {
            "ssh": {"user": USER, "key_file": str(yard.key_file)},
            "pools": {"control": {"role": "control-plane", "hosts": {"one": host}}},
            "backups": {"keep": 1, "s3": {**place, "access_key_env": "S3_ID", "secret_key_env": "S3_SECRET"}},
            "trusted_cas": [str(storage / "ca.crt")],
        }
        stack = new_stack("kept", cluster, servers.S3_KEYS)
        stack.up()
        [node] = stack.nodes()
        assert not changed(stack.up())
        stack.run("pulumi", "--non-interactive", "stack", "change-secrets-provider", "passphrase", stdin="another\n")
        stack.env["PULUMI_CONFIG_PASSPHRASE"] = "another"
        assert changed(stack.up()) == {"stored-state"} and not changed(stack.up())
        keep_a_secret(stack)
        take_scheduled(stack, node)
        with stack.live() as live:
            [snapshot] = (bucket / "kept" / live.id / node).glob("*.db")
            state = max((bucket / "kept" / live.id).glob("*.state.json"))
        assert not SECRET.search(state.read_text())
        last = last_snapshot(stack.destroy())
        assert (last.parent / node / snapshot.name).exists()

        stack.up()  # Another cluster of that name.
        take_scheduled(stack, node)
        before = stack.state()
        refusal = stack.kubewright("restore", "--yes", str(last), check=False)
        assert refusal.returncode == 2 and "another cluster's" in refusal.stderr and stack.state() == before
        stack.destroy()

        lose_the_state(stack)
        shutil.rmtree(stack.folder / "home/backups")
        stack.kubewright("restore", "--yes", str(snapshot), "--state", str(state))
        stack.read_outputs()
        assert stack.get("secret/kept")["data"] == WORD
        take_scheduled(stack, node)
        assert snapshot.exists() and len(list(bucket.glob(f"kept/*/{node}/scheduled-*.db"))) == 3


@pytest.mark.soak
def test_make_down_saves_a_stack_of_the_release(new_stack, tmp_path):
    stack = new_stack("older", controllers(1))
    with release.running(stack):
        stack.up()
    keep_a_secret(stack)
    call = "from kubewright.steps import last_backup; last_backup.save_where_no_step_does('older')"
    file = last_snapshot(stack.run("python", "-c", call).stdout)
    stack.destroy()
    elsewhere = Stack.of_colleague(stack, tmp_path / "colleague")
    elsewhere.kubewright("restore", "--yes", str(file))
    assert stack.get("secret/kept")["data"] == WORD
