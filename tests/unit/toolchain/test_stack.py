import json
import os
import socket
import subprocess
from pathlib import Path

import pytest

from kubewright.base.errors import Failure
from toolchain import CHECKOUT, stack, state


@pytest.fixture(autouse=True)
def empty_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stack.install, "setup", lambda: pytest.fail("set-up began"))
    Path("config").mkdir()


@pytest.mark.parametrize("name", ["", "a b", "../a", "-a", "a/b/c/d", "é"])
@pytest.mark.parametrize("verb", [stack.up, stack.down])
def test_a_bad_stack_name_is_refused(verb, name):
    with pytest.raises(Failure, match="is not a stack's name"):
        verb(name)


def test_a_bad_cluster_file_is_refused_before_set_up():
    Path("config/a.yaml").write_text("locl: {}\n")
    with pytest.raises(Failure, match=r"config/a\.yaml:1: locl"):
        stack.up("a")


def test_a_lab_that_is_down_is_named():
    Path("config/lab.yaml").write_text((CHECKOUT / "config/lab.yaml").read_text())
    with pytest.raises(Failure, match="make lab"):
        stack.up("lab")


def test_a_local_cluster_needs_root(monkeypatch):
    Path("config/local.yaml").write_text((CHECKOUT / "config/local.yaml").read_text())
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Failure, match="sudo make up"):
        stack.up()


def test_the_config_key_names_the_cluster_file():
    assert state.cluster_file("acme/prod") == Path("config/prod.yaml")
    Path("Pulumi.prod.yaml").write_text("config: {'kubewright:file': elsewhere.yaml}")
    assert state.cluster_file("acme/prod") == Path("elsewhere.yaml")


@pytest.mark.parametrize("text", ["config: [", "- a", "config: a"])
def test_broken_settings_are_named(text):
    Path("Pulumi.a.yaml").write_text(text)
    with pytest.raises(Failure, match=r"Pulumi\.a\.yaml"):
        state.cluster_file("a")


def test_only_the_lock_of_a_dead_process_of_this_machine_is_removed(tmp_path):
    with subprocess.Popen(["true"]) as gone:
        here = socket.gethostname()
    locks = tmp_path / ".pulumi/locks/organization/kubewright/a"
    locks.mkdir(parents=True)
    holders = {"dead": (here, gone.pid), "alive": (here, os.getpid()), "elsewhere": (f"not-{here}", gone.pid)}
    for name, (hostname, pid) in holders.items():
        (locks / f"{name}.json").write_text(json.dumps({"hostname": hostname, "pid": pid}))
    state.release_dead_locks(f"file://{tmp_path}", "a")
    assert {lock.stem for lock in locks.iterdir()} == {"alive", "elsewhere"}
