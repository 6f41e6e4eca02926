"""What `up` and `down`, and `make` around them, do before Pulumi runs. tests/contract/test_make_up.py has the rest."""

import json
import os
import socket
import subprocess
from pathlib import Path
from unittest import mock

import pytest

from kubewright.base.errors import Failure
from kubewright.scaffold import stack
from toolchain import CHECKOUT
from toolchain import stack as make


@pytest.fixture(autouse=True)
def project(empty_folder, monkeypatch):
    monkeypatch.setattr(make.install, "setup", lambda: pytest.fail("set-up began"))
    monkeypatch.setattr(stack, "pulumi", lambda *_: pytest.fail("Pulumi ran"))
    Path("config").mkdir()
    Path("Pulumi.yaml").write_text("name: shop")
    with mock.patch.dict(os.environ):
        yield


@pytest.fixture(params=["kubewright", "make"])
def call(request, run):
    if request.param == "make":
        return lambda verb, name: getattr(make, verb)(name)
    return lambda verb, name: run(verb, "--yes", f"--stack={name}")


@pytest.mark.parametrize("name", ["", "a b", "../a", "-a", "a/b/c/d", "é"])
@pytest.mark.parametrize("verb", ["up", "down"])
def test_a_bad_stack_name_is_refused(call, verb, name):
    with pytest.raises(Failure, match="is not a stack's name"):
        call(verb, name)


@pytest.mark.parametrize("verb", ["up", "down"])
def test_nothing_is_made_outside_a_project(run, verb):
    Path("Pulumi.yaml").unlink()
    with pytest.raises(Failure, match="kubewright init"):
        run(verb)
    assert not Path.home().exists()


@pytest.mark.parametrize(("name", "says"), [("a", r"config/a\.yaml:1: locl"), ("typo", r"config/typo\.yaml")])
def test_a_bad_or_missing_cluster_file_is_refused_first(call, name, says):
    Path("config/a.yaml").write_text("locl: {}\n")
    with pytest.raises(Failure, match=says):
        call("up", name)


def test_a_lab_that_is_down_is_named():
    Path("config/lab.yaml").write_text((CHECKOUT / "config/lab.yaml").read_text())
    with pytest.raises(Failure, match="make lab"):
        make.up("lab")


def test_a_local_cluster_needs_root(call, monkeypatch):
    Path("config/local.yaml").write_text((CHECKOUT / "config/local.yaml").read_text())
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Failure, match="needs Linux and root"):
        call("up", "local")


@pytest.mark.parametrize(
    ("lines", "cached", "exports"),
    [
        ("kubernetes: {version: 1.34.3}", "offline", 0),
        ("kubernetes: {version: 1.34.3}\nartifacts: {source: offline}", None, 0),
        ("kubernetes: {version: 1.34.3}", None, 1),
        ("", "offline", 1),
    ],
)
def test_the_state_is_read_only_for_what_the_file_and_the_cache_leave_open(monkeypatch, lines, cached, exports):
    Path("config/a.yaml").write_text(f"local: {{}}\npools: {{all: {{role: control-plane, count: 1}}}}\n{lines}")
    monkeypatch.setattr(stack.export.Export, "of_stack", export := mock.Mock(side_effect=Failure("no such stack")))
    monkeypatch.setattr(stack.warm.store, "source_in_cache", lambda _: cached)
    monkeypatch.setattr(stack.warm, "machine", warmed := mock.Mock())
    stack.Stack("a").prepare(None)
    assert (export.call_count, warmed.call_count) == (exports, 1)


def test_the_projects_config_key_names_the_cluster_file():
    assert stack.Stack("acme/prod").cluster_file == Path("config/prod.yaml")
    Path("Pulumi.prod.yaml").write_text("config: {'kubewright:file': no.yaml, 'shop:file': elsewhere.yaml}")
    assert stack.Stack("acme/prod").cluster_file == Path("elsewhere.yaml")


@pytest.mark.parametrize("text", ["config: [", "- a", "config: a"])
def test_broken_settings_are_named(call, text):
    Path("Pulumi.a.yaml").write_text(text)
    with pytest.raises(Failure, match=r"Pulumi\.a\.yaml"):
        call("up", "a")


def test_only_the_lock_of_a_dead_process_of_this_machine_is_removed():
    with subprocess.Popen(["true"]) as gone:
        here = socket.gethostname()
    holders = {"dead": (here, gone.pid), "alive": (here, os.getpid()), "elsewhere": (f"not-{here}", gone.pid)}
    for name, (hostname, pid) in holders.items():
        Path(f"{name}.json").write_text(json.dumps({"hostname": hostname, "pid": pid}))
    Path("unfinished.json").touch()
    stack.release_dead_locks(Path())
    assert {lock.stem for lock in Path().glob("*.json")} == {"alive", "elsewhere", "unfinished"}
