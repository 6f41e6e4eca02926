"""Saving a stack's state, and bringing a cluster's keys back from it. A dictionary stands in for the back end."""

import hashlib
import json
import subprocess
from pathlib import Path
from unittest import mock

import pytest
from click.testing import CliRunner

from kubewright.base.errors import Failure
from kubewright.base.tags import cluster_annotation
from kubewright.cli.down import command as down
from kubewright.cli.restore import command as restore
from kubewright.live import rebuild
from kubewright.remote import snapshots
from kubewright.scaffold import stack as front
from kubewright.state import export
from kubewright.state.export import CLUSTER, PKI, Export
from kubewright.steps import last_backup

OURS, OTHER = "0123456789abcdef", "fedcba9876543210"


def state_of(cluster_id, stack="prod", project="kubewright", without=(), bootstrap="etcd-bootstrap"):
    listed = {}

    def add(name, kind, parent=None, after=(), **outputs):
        custom = kind.startswith(("tls:", "command:", "pulumi:providers:"))
        each = {"urn": f"urn:pulumi:{stack}::{project}::{kind}::{name}", "type": kind, "custom": custom, "id": name}
        each |= {"outputs": outputs, "protect": True, "dependencies": [listed[other]["urn"] for other in after]}
        if parent:
            each["parent"] = listed[parent]["urn"]
        if kind.startswith("tls:"):
            each["provider"] = f"{listed['default']['urn']}::default"
        listed[name] = each

    key, step = "tls:index/privateKey:PrivateKey", "command:local:Command"
    add("root", "pulumi:pulumi:Stack", kubeconfig="of machines that are gone")
    add("default", "pulumi:providers:tls")
    add("cluster", CLUSTER, "root")
    add("cluster/lifetime", step, "cluster")
    add("cluster/identity", key, "cluster", ["cluster/lifetime"], publicKeyFingerprintMd5=cluster_id)
    add("cluster/pki", PKI, "cluster")
    add("cluster/encryption-1", key, "cluster/pki", publicKeyPem="first")
    add("cluster/any-leaf-key", key, "cluster/pki", ["cluster/identity"])
    add("cluster/machines", "kubewright:index:LocalMachines", "cluster")
    add("cluster/a/first-host-key", key, "cluster/machines", publicKeyOpenssh="key")
    record = {"cluster_id": cluster_id, "initial_members": {}, "cluster_token": "t", "settings": {"name": "prod"}}
    add(f"cluster/{bootstrap}", step, "cluster", stdin="the login", environment={"KUBEWRIGHT_STEP": json.dumps(record)})
    add("users-own", key, "root")
    for name in last_backup.STEPS:
        add(f"cluster/{name}", step, "cluster")
    resources = [each for name, each in listed.items() if name not in without]
    return {"version": 3, "deployment": {"resources": resources, "pending_operations": [{}]}}


def write_snapshot(name, key=1):
    data = f"\0k8s:enc:secretbox:v1:key{key}:\0{cluster_annotation(OURS)}\0".encode()
    Path(name).write_bytes(data + hashlib.sha256(data).digest())


@pytest.fixture
def stacks(tmp_path, monkeypatch):
    held = {}

    def pulumi(stack, *arguments, stdin=""):
        match arguments[1]:
            case "ls":
                return json.dumps([{"name": name, "current": False} for name in held])
            case "init":
                held[arguments[2]] = {"deployment": None}
            case "import":
                held[stack] = json.loads(stdin)
            case "export" if stack in held:
                return json.dumps(held[stack])
            case _:
                raise Failure(f"no stack named {stack}")

    for module in (export, rebuild):
        monkeypatch.setattr(module, "pulumi", pulumi)
    monkeypatch.setattr("kubewright.live.backups.pulumi_command", lambda *words: words)
    monkeypatch.setattr(subprocess, "call", lambda *_, **__: 0)
    monkeypatch.setenv("KUBEWRIGHT_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("PULUMI_STACK", raising=False)
    monkeypatch.chdir(tmp_path)
    Path("Pulumi.yaml").write_text("name: kubewright")
    write_snapshot("a.db")
    Path("a.db.state.json").write_text(json.dumps(state_of(OURS)))
    return held


def run(*arguments):
    return CliRunner().invoke(restore, ["--yes", *arguments], catch_exceptions=False)


def save(step, stack="prod"):
    return list(last_backup._save(step, OURS, "prod", stack, {}))


@pytest.mark.parametrize("bootstrap", ["etcd-bootstrap", "founding"], ids=["today's", "an earlier release's"])
def test_only_the_keys_and_what_they_need_come_back(stacks, bootstrap):
    Path("a.db.state.json").write_text(json.dumps(state_of(OURS, bootstrap=bootstrap)))
    assert run("a.db").exit_code == 0
    back = {urn.rpartition("::")[2]: each for urn, each in Export(stacks["prod"]).resources.items()}
    own = ["identity", "pki", "encryption-1", "any-leaf-key", bootstrap]
    assert list(back) == ["root", "default", "cluster", *(f"cluster/{name}" for name in own)]
    assert back["cluster/identity"]["dependencies"] == [] != back["cluster/any-leaf-key"]["dependencies"]
    assert not any(word in json.dumps(stacks) for word in ("protect", "pending", "the login", "that are gone"))


@pytest.mark.parametrize(
    ("present", "stack", "said"),
    [
        (state_of(OTHER), "prod", "is another cluster's"),
        (state_of(OURS, without=["cluster/identity"]), "prod", "never overwrites a state"),
        (state_of(OURS, without=["cluster/etcd-bootstrap"]), "prod", "only a part of this cluster"),
        (state_of(OTHER), None, "never overwrites a state"),
        (state_of(OURS), "copy", "cannot go into copy"),
    ],
)
def test_no_stack_is_overwritten_and_no_cluster_doubled(stacks, present, stack, said):
    stacks["prod"] = present
    with pytest.raises(Failure, match=said):
        run("a.db", *(["--stack", stack] if stack else []))
    assert stacks == {"prod": present}


@pytest.mark.parametrize(
    ("state", "key", "said"),
    [
        (state_of(OTHER), 1, "the state of another cluster"),
        (state_of(OURS), 2, "needs generation 2 of the encryption key"),
        (state_of(OURS, project="other"), 1, "of the Pulumi project other"),
        ([], 1, "is damaged"),
        ({"deployment": {"resources": [{}]}}, 1, "is damaged"),
    ],
)
def test_a_state_that_does_not_fit_changes_nothing(stacks, state, key, said):
    write_snapshot("a.db", key)
    Path("other.json").write_text(json.dumps(state))
    with pytest.raises(Failure, match=said):
        run("a.db", "--state", "other.json")
    assert not stacks


def test_a_snapshot_from_the_bucket_finds_the_state_that_the_destroy_saved(stacks):
    write_snapshot("scheduled.db")
    with pytest.raises(Failure, match="--state"):
        run("scheduled.db")
    stacks["prod"] = state_of(OURS)
    save(last_backup.STEPS[-1])
    stacks.clear()
    assert run("scheduled.db").exit_code == 0 and OURS in Export(stacks["prod"]).clusters


def test_a_half_built_stack_is_saved_once(stacks):
    keys, data, last = last_backup.STEPS
    stacks["prod"] = state_of(OURS, without=[f"cluster/{last}"])
    saved, no_snapshot = save(data)
    assert Export.read(Path(saved.split()[-1])).exported == stacks["prod"] and "has not started" in no_snapshot
    assert save(keys) == []


def test_a_key_that_an_earlier_release_recorded_in_clear_is_not_saved(stacks):
    key = "-----BEGIN PRIVATE KEY-----\n" + "aB3" * 30
    arguments = json.dumps({"values": [key]})
    stacks["prod"] = state_of(OURS)
    stacks["prod"]["deployment"]["resources"][-1]["outputs"] = {"environment": {"KUBEWRIGHT_STEP": arguments}}
    file = Path(save(last_backup.STEPS[-1])[0].split()[-1])
    assert "PRIVATE KEY" not in file.read_text() and rebuild.is_whole(Export.read(file), OURS)


def test_a_renamed_stack_is_found_by_its_cluster(stacks):
    stacks |= {"prod": state_of(OTHER), "new": state_of(OURS, "new")}
    assert Export.read(Path(save(last_backup.STEPS[-1])[0].split()[-1])).exported == stacks["new"]


def test_a_destroy_that_cannot_save_the_state_stops_and_says_how_to_go_on(stacks, monkeypatch):
    stacks["prod"] = state_of(OURS)
    Path("home").touch()
    with pytest.raises(Failure, match=last_backup.SKIP):
        save(last_backup.STEPS[-1])
    monkeypatch.setenv(last_backup.SKIP, "1")
    assert save(last_backup.STEPS[-1]) == []


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), Failure("the connection broke")])
def test_a_destroy_that_cannot_fetch_a_snapshot_stops_each_time(stacks, monkeypatch, failure):
    stacks["prod"] = state_of(OURS)
    monkeypatch.setattr(snapshots, "take", mock.Mock(side_effect=failure))
    for _ in range(2):
        with pytest.raises(Failure, match=last_backup.SKIP):
            save(last_backup.STEPS[1])


def test_a_snapshot_is_refused_where_its_key_has_been_made_anew(stacks):
    stacks["prod"] = state_of(OURS)
    Export(stacks["prod"]).of_cluster(OURS).tls["encryption-1"]["publicKeyPem"] = "another"
    with pytest.raises(Failure, match="another key of generation 1"):
        run("a.db", "--stack", "prod")


@pytest.mark.parametrize("has_steps", [False, True])
def test_down_saves_first_unless_the_stack_does(stacks, monkeypatch, has_steps):
    held = state_of(OURS, without=[] if has_steps else [f"cluster/{step}" for step in last_backup.STEPS])
    held["deployment"]["resources"][3]["outputs"] = {"environment": {"KUBEWRIGHT_STEP": '{"ttl_seconds": null}'}}
    stacks["prod"], ran = held, []
    monkeypatch.setattr(front.environment, "defaults", dict)
    monkeypatch.setattr(front.programs, "require", lambda _: None)
    monkeypatch.setattr(front, "_state", lambda: "s3://state")
    saved = (Export.read(file).exported for file in Path().glob(f"home/backups/*/*/*{export.SUFFIX}"))
    monkeypatch.setattr(front.Stack, "_run", lambda _stack, verb, *_: ran.append((verb, list(saved))))
    CliRunner().invoke(down, ["--stack", "prod", "--yes"], catch_exceptions=False)
    assert ran == [("destroy", [] if has_steps else [held])]
