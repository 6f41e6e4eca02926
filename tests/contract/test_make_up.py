"""`kubewright up` and `down`, and `make` around them, on the real engine, around a program that builds no machine."""

import json
import os
import re
import socket
import subprocess
import sys
from unittest import mock

import pytest

from tests.contract.project import Project
from tests.support.terminal import Terminal
from toolchain import stack

CLUSTER = """
kubernetes: {version: "1.34.3"}
openstack: {cloud: lab, external_network: public, image: debian-13}
pools: {control: {role: control-plane, count: 1, flavor: small}}
"""


# The real command, but it notes what it would fetch.
KUBEWRIGHT = f"""#!{sys.executable}
from kubewright.cli.main import main
from kubewright.scaffold import warm
warm.machine = lambda spec, arch: print(spec.name, arch, file=open("prepared", "w"), flush=True)
main()
"""


@pytest.fixture
def project(toolchain, tmp_path, monkeypatch, request):
    project = Project(tmp_path, toolchain, getattr(request, "param", "cluster.py"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stack, "VENV", tmp_path)
    monkeypatch.setattr(stack.install, "setup", lambda: None)
    monkeypatch.setattr(stack.warm, "for_cluster", lambda spec, arch: None)
    files = {
        "Pulumi.yaml": (tmp_path / "Pulumi.yaml").read_text().replace('"kubewright"', '"shop"'),
        "config/demo.yaml": CLUSTER,
        ".lab/run": '#!/bin/sh\necho "$2" >>through-lab\nexec "$@"\n',
        "bin/kubewright": KUBEWRIGHT,
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    with mock.patch.dict(os.environ, project.environment, clear=True):
        yield project


@pytest.fixture
def installed(project, toolchain):
    """Runs `kubewright` on a Pulumi with no wrapper."""
    own = {"PATH": f"{toolchain.bin}:{os.environ['PATH']}", "PULUMI_HOME": str(toolchain.home)}
    own |= {"PULUMI_CREDENTIALS_PATH": str(project.folder / "logins"), "PULUMI_SKIP_UPDATE_CHECK": "true"}
    own |= {"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true"}

    def run(*arguments):
        streams = {"stdin": subprocess.DEVNULL, "capture_output": True}
        return subprocess.run(["bin/kubewright", *arguments], env=os.environ | own, text=True, timeout=300, **streams)

    return run


def leave_a_killed_runs_lock(state):
    with subprocess.Popen(["true"]) as gone:
        holder = {"pid": gone.pid, "hostname": socket.gethostname(), "timestamp": "2026-01-01T00:00:00Z"}
    lock = state / ".pulumi/locks/organization/shop/demo/killed.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    lock.write_text(json.dumps(holder))


def test_a_stack_fails_then_comes_up_then_goes(project, tmp_path, capfd):
    kubeconfig = tmp_path / ".kubewright/demo.kubeconfig"
    with pytest.raises(SystemExit):
        stack.up("demo")
    assert "The same command goes on from there" in capfd.readouterr().err
    assert not kubeconfig.exists()

    (tmp_path / "may-join").touch()
    leave_a_killed_runs_lock(tmp_path / "home/state")
    assert "locked" in project.run("up", "--yes", "--skip-preview").stderr
    stack.up("demo")
    shown = capfd.readouterr().out
    assert "PRIVATE KEY" not in shown
    assert f"State       {tmp_path}/home/state\nPassphrase  {tmp_path}/home/passphrase\n" in shown
    assert shown.endswith(f"KUBECONFIG={kubeconfig} && .lab/run kubectl get nodes\n")
    assert kubeconfig.read_text().startswith("-----BEGIN PRIVATE KEY-----\n")
    assert (tmp_path / "prepared").read_text() == f"demo {stack.store.this_arch()}\n"
    assert kubeconfig.stat().st_mode & 0o777 == 0o600

    leave_a_killed_runs_lock(tmp_path / "home/state")
    stack.down("demo")
    assert (tmp_path / "left").exists() and not kubeconfig.exists()
    assert (tmp_path / "through-lab").read_text().split() == ["up", "up", "down"]


def test_down_creates_no_stack(project, capfd):
    stack.down("demo")
    assert "There is no stack demo" in capfd.readouterr().out
    assert json.loads(project.ask("stack", "ls", "--json")) == []


def test_an_installed_kubewright_changes_nothing_unasked_and_needs_no_wrapper(installed, tmp_path):
    (tmp_path / "may-join").touch()
    kubeconfig = tmp_path / ".kubewright/demo.kubeconfig"
    assert "No stack is selected" in installed("up").stderr
    assert installed("up", "--stack", "demo").returncode == 2 and not kubeconfig.exists()

    places = {"kubeconfig": kubeconfig, "state": tmp_path / "home/state", "passphrase": tmp_path / "home/passphrase"}
    assert json.loads(installed("up", "--yes", "--json").stdout) == {name: str(path) for name, path in places.items()}

    (tmp_path / "config/demo.yaml").write_text("broken: [")
    assert installed("down").returncode == 2 and kubeconfig.exists() and not (tmp_path / "left").exists()
    assert installed("down", "--yes").returncode == 0 and (tmp_path / "left").exists()


def test_down_shows_what_goes_and_asks(project, installed, tmp_path):
    (tmp_path / "may-join").touch()
    assert installed("up", "--stack", "demo", "--yes").returncode == 0
    env = {**os.environ, "PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    for answer, status in (("no", 2), ("yes", 0)):
        with Terminal(["kubewright", "down", "--stack", "demo"], env) as user:
            assert "cluster/a/join" in user.until(lambda screen: "Destroy the stack demo?" in screen)
            user.type(f"{answer}\n")
            assert user.status() == status and (tmp_path / "left").exists() == (answer == "yes")


def test_a_program_needs_no_cluster_file_and_no_kubeconfig_output(installed, tmp_path):
    (tmp_path / "config").rename(tmp_path / "elsewhere")
    (tmp_path / "__main__.py").write_text("import pulumi")
    assert json.loads(installed("up", "--stack", "own", "--yes", "--json").stdout)["kubeconfig"] is None


@pytest.mark.parametrize("project", ["timed.py"], indirect=True)
def test_the_phases_are_printed_once_and_in_their_true_order(project, capfd):
    order = ["machines", "first contact", "etcd", "control plane", "DNS", "nodes", "smoke test"]
    project.ask("stack", "init", "plain")
    assert "Done after" in project.ask("up", "--yes", "--skip-preview").partition("Diagnostics:")[2]

    stack.up("demo")
    [line] = re.findall("Done after: (.*)", capfd.readouterr().out)
    assert re.findall(r"(\w[a-zA-Z ]+) \d+ s", line) == order
