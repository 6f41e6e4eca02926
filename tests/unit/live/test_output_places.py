"""The commands that write a file try its place before they do any work."""

import errno
import os
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from kubewright.artifacts import store
from kubewright.base.errors import Failure
from kubewright.cli.main import kubewright
from kubewright.live import backups, stack, support

COMMANDS = {"backup": [], "support-bundle": ["-o"], "bundle": ["c.yaml", "-o"]}


class Began(Exception):
    pass


def begin(*_):
    raise Began


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("c.yaml").write_text("local: {}\npools: {all: {role: control-plane, count: 1}}\n")
    Path("dangling").symlink_to("nowhere")
    os.mkfifo("pipe")
    monkeypatch.setattr(
        stack, "LiveCluster", lambda *_: SimpleNamespace(name="c", targets={}, need_cluster=lambda: None)
    )
    for module, work in ((backups, "fetch"), (support, "write"), (store, "prefetch")):
        monkeypatch.setattr(module, work, begin)

    def ending(command, place):
        raised = CliRunner().invoke(kubewright, [command, *COMMANDS[command], place]).exception
        assert sorted(os.listdir()) == ["c.yaml", "dangling", "pipe"]
        return raised

    return ending


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "place",
    ["c.yaml/x", "c.yaml/a/x", "dangling/x", "pipe", "x" * 250, f"a/{'x' * 300}/x", "/proc/x"],
    ids=lambda it: it[:12],
)
def test_a_place_that_cannot_be_written_is_refused_in_one_line(run, command, place):
    raised = run(command, place)
    assert isinstance(raised, Failure) and str(raised).startswith(f"cannot write {place}") and "\n" not in str(raised)


def test_only_a_backup_needs_its_folder_to_exist(run):
    assert "the folder new/folder does not exist" in str(run("backup", "new/folder/x"))
    assert isinstance(run("backup", "x"), Began)
    assert isinstance(run("support-bundle", "new/folder/x"), Began) and isinstance(run("bundle", "new/folder/x"), Began)


@pytest.mark.parametrize(
    ("command", "module", "work"), [("backup", backups, "fetch"), ("support-bundle", support, "write")]
)
def test_a_disk_that_fills_up_meanwhile_gives_one_line_too(run, monkeypatch, command, module, work):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(module, work, fill)
    assert str(run(command, "x")) == "cannot write x: No space left on device; choose another place"
