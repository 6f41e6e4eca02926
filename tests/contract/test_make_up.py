"""`make up` and `make down` on the real engine, around a program that builds no machine."""

import json
import os
import re
import socket
import subprocess

import pytest

from kubewright.base.errors import Failure
from tests.contract.project import Project
from toolchain import stack

CLUSTER = """
kubernetes: {version: "1.34.3"}
openstack: {cloud: lab, external_network: public, image: debian-13}
pools: {control: {role: control-plane, count: 1, flavor: small}}
"""


@pytest.fixture
def project(toolchain, tmp_path, monkeypatch, request):
    project = Project(tmp_path, toolchain, getattr(request, "param", "cluster.py"))
    for name in os.environ.keys() - project.environment.keys():
        monkeypatch.delenv(name)
    for name, value in project.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stack, "PULUMI", str(project.pulumi))
    monkeypatch.setattr(stack.install, "setup", lambda: None)
    monkeypatch.setattr(stack, "_prepare", lambda spec: None)
    (tmp_path / "config").mkdir()
    (tmp_path / "config/demo.yaml").write_text(CLUSTER)
    (tmp_path / ".lab").mkdir()
    (tmp_path / ".lab/run").write_text('#!/bin/sh\necho "$2" >>through-lab\nexec "$@"\n')
    (tmp_path / ".lab/run").chmod(0o755)
    return project


def leave_a_killed_runs_lock(state):
    with subprocess.Popen(["true"]) as gone:
        holder = {"pid": gone.pid, "hostname": socket.gethostname(), "timestamp": "2026-01-01T00:00:00Z"}
    lock = state / ".pulumi/locks/organization/kubewright/demo/killed.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.write_text(json.dumps(holder))


def test_a_stack_fails_then_comes_up_then_goes(project, tmp_path, capfd):
    kubeconfig = tmp_path / ".kubewright/demo.kubeconfig"
    with pytest.raises(Failure, match="`make up STACK=demo` goes on"):
        stack.up("demo")
    shown = capfd.readouterr().out
    assert "\ncertificates " in shown and "(1 not finished)" in shown
    assert not kubeconfig.exists()

    (tmp_path / "may-join").touch()
    leave_a_killed_runs_lock(tmp_path / "home/state")
    assert "locked" in project.run("up", "--yes", "--skip-preview").stderr
    stack.up("demo")
    shown = capfd.readouterr().out
    assert "\nnodes " in shown and "\ncertificates " not in shown and "PRIVATE KEY" not in shown
    assert f"State       {tmp_path}/home/state\nPassphrase  {tmp_path}/home/passphrase\n" in shown
    assert shown.endswith(f"KUBECONFIG={kubeconfig} && .lab/run kubectl get nodes\n")
    assert kubeconfig.read_text().startswith("-----BEGIN PRIVATE KEY-----\n")
    assert kubeconfig.stat().st_mode & 0o777 == 0o600

    stack.down("demo")
    assert (tmp_path / "left").exists() and not kubeconfig.exists()
    assert (tmp_path / "through-lab").read_text().split() == ["up", "up", "destroy"]


def test_down_creates_no_stack(project, capfd):
    stack.down("demo")
    assert "There is no stack demo" in capfd.readouterr().out
    assert json.loads(project.ask("stack", "ls", "--json")) == []


@pytest.mark.parametrize("project", ["timed.py"], indirect=True)
def test_the_phases_are_printed_once_and_in_their_true_order(project, capfd):
    order = ["machines", "first contact", "binaries", "etcd", "control plane", "DNS", "nodes", "proof"]
    project.ask("stack", "init", "plain")
    line = re.search("Done after: (.*)", project.ask("up", "--yes", "--skip-preview"))[1]
    assert re.findall(r"(\w[a-zA-Z ]+) \d+ s", line) == order

    stack.up("demo")
    shown = capfd.readouterr().out
    assert re.findall(r"^(\w[a-zA-Z ]+?) +\d+ s +\d+ s", shown, re.MULTILINE) == order
    assert "Done after" not in shown
