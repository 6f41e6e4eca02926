"""Teardown touches only what kubewright made. Every process, folder and mount here is the test's own."""

import json
import os
import signal
import subprocess
import sys
from ipaddress import IPv4Network

import pytest

from kubewright.backends.local import cgroups, site
from kubewright.backends.local.container import Container
from kubewright.backends.local.machine import remove_tree
from kubewright.backends.local.process import Process, birth
from kubewright.base.errors import Failure

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the local back end is Linux's")


@pytest.fixture
def child():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield process


def ends_by_itself(child):
    return child.communicate(b"alive")[0] == b"alive" and child.returncode == 0


@pytest.fixture
def root(tmp_path, monkeypatch):
    """A plain folder in place of /sys/fs/cgroup."""
    (tmp_path / "cgroup").mkdir()
    monkeypatch.setattr(cgroups, "ROOT", tmp_path / "cgroup")
    return tmp_path / "cgroup"


def test_the_recorded_process_is_killed(tmp_path, child):
    Process.of(child.pid).record(tmp_path / "process.json")
    Container(tmp_path).stop()
    assert not Container(tmp_path).running()  # Though nobody has reaped it yet.
    assert child.wait() == -signal.SIGKILL


@pytest.mark.parametrize("born", ["{boot}/0", "another boot/{tick}", None])
def test_a_reused_pid_is_not_killed(tmp_path, child, born):
    boot, tick = birth(child.pid).split("/")
    earlier = Process(child.pid, born and born.format(boot=boot, tick=tick))
    earlier.record(tmp_path / "process.json")
    assert not Container(tmp_path).running()
    Container(tmp_path).stop()
    earlier.kill()
    assert ends_by_itself(child)


def test_our_cgroup_goes_with_its_children_and_its_neighbour_stays(root):
    for path in ("kubewright-a/system.slice/etcd.service", "kubewright-b"):
        (root / path).mkdir(parents=True)
    cgroups.remove([root / "kubewright-a", root / "kubewright-gone"])
    assert os.listdir(root) == ["kubewright-b"]


@pytest.mark.parametrize("path", ["user.slice", ".", "../kubewright-outside", "kubewright-link"])
def test_a_foreign_cgroup_is_not_removed(tmp_path, root, path):
    kept = [root / "user.slice/session", tmp_path / "kubewright-outside/inner"]
    for folder in kept:
        folder.mkdir(parents=True)
    (root / "kubewright-link").symlink_to(tmp_path / "kubewright-outside")
    (tmp_path / "cgroups.json").write_text(json.dumps([str(root / path)]))
    with pytest.raises(Failure, match="not a cgroup that kubewright made"):
        Container(tmp_path).stop()
    assert all(folder.is_dir() for folder in kept)


def test_a_link_in_a_tree_is_not_followed(tmp_path):
    (tmp_path / "theirs/data").mkdir(parents=True)
    (tmp_path / "tree").mkdir()
    (tmp_path / "tree/link").symlink_to(tmp_path / "theirs")
    remove_tree(tmp_path / "tree")
    assert (tmp_path / "theirs/data").is_dir() and not (tmp_path / "tree").exists()


@pytest.mark.skipif(os.geteuid() != 0, reason="a mount namespace needs root")
def test_a_tree_with_a_mount_in_it_is_refused(tmp_path):
    mount, similar = tmp_path / "a tree/deep/mount", tmp_path / "a"
    for folder in (mount, similar, tmp_path / "theirs/data"):
        folder.mkdir(parents=True)
    script = """
import pathlib, subprocess, sys
from kubewright.backends.local.machine import remove_tree
theirs, mount, *trees = sys.argv[1:]
subprocess.run(["mount", "--bind", theirs, mount], check=True)
for tree in trees:
    remove_tree(pathlib.Path(tree))
"""
    command = [sys.executable, "-c", script, tmp_path / "theirs", mount, similar, tmp_path / "a tree"]
    done = subprocess.run(["unshare", "--mount", "--propagation=private", *command], capture_output=True, text=True)
    assert f"{mount} is mounted there" in done.stderr
    assert (tmp_path / "theirs/data").is_dir() and not similar.exists()


def test_another_states_site_of_the_same_name_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "SITES", tmp_path)
    monkeypatch.setattr(site, "run", lambda *command, **_: pytest.fail(f"ran {command}"))
    (tmp_path / "c").mkdir()
    (tmp_path / "c/site.json").write_text(json.dumps({"owner": "them", "network": "192.0.2.0/24", "internet": False}))
    site.Site("c", "us", IPv4Network("192.0.2.0/24"), False).down()
    assert site.Site.named("c").cluster_id == "them"
