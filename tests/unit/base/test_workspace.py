"""The project's `.kubewright` folder."""

import os
import subprocess
import sys
from types import SimpleNamespace

import pytest

from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.base.workspace import LAUNCH, Workspace
from kubewright.remote import login
from kubewright.steps.context import LOGIN, Context


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0)
    yield Workspace("0a1b")
    os.umask(umask)


def test_values_come_back_until_the_next_run_or_the_destroy(workspace):
    other = Workspace("other")
    other.write("a", 1)
    workspace.reset({"a": {"b": [1]}, "payloads/c": b"\xff"})
    assert (workspace.read("a", dict), workspace.read_bytes("payloads/c")) == ({"b": [1]}, b"\xff")
    workspace.reset({"a": 2})
    assert workspace.read("a", int) == 2 and not workspace.has("payloads/c")
    workspace.remove()
    assert not workspace.has("a") and other.read("a", int) == 1


@pytest.mark.parametrize("has_folder", [False, True])
@pytest.mark.parametrize(
    "needed",
    [lambda it: it.instructions, lambda it: it.login, lambda it: it.endpoints, lambda it: it.payload("0")],
    ids=["instructions", "login", "endpoints", "payload"],
)
def test_a_missing_file_is_an_error_that_says_how_to_go_on(workspace, has_folder, needed):
    if has_folder:
        workspace.write("another", 1)
    with pytest.raises(Failure, match=r"\.kubewright/clusters/0a1b is missing or incomplete.*run a plain `pulumi up`"):
        needed(Context("0a1b"))


def test_an_endpoint_that_is_half_written_is_not_read(workspace):
    target = {"name": "a", "host": "192.0.2.1", "port": 22, "user": "u", "host_key": "k", "bastion": None}
    endpoint = {"target": target, "address": "10.0.0.1", "controller": True, "etcd": False}
    workspace.write("endpoints/a", endpoint)
    with replacing(workspace.folder / "endpoints/b") as draft:
        draft.write_text("{")
        assert workspace.endpoints() == [endpoint]


def test_no_other_user_reaches_payloads_or_logs_whatever_the_umask(workspace):
    workspace.reset({"payloads/chart": b"a key"})
    log = Workspace.write_log("a", "evidence")
    assert [folder.stat().st_mode & 0o777 for folder in (workspace.folder, log.parent)] == [0o700, 0o700]


def interpreter(path, name):
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\necho {name} "$@"\n')
    path.chmod(0o755)


@pytest.mark.parametrize("folder", [".venv", "venv", "elsewhere"])
def test_steps_still_start_after_the_project_has_moved(tmp_path, monkeypatch, folder):
    """A destroy runs no program, so its steps start through the launcher that the last `up` wrote."""
    old, new = tmp_path / "old place", tmp_path / "new"
    interpreter(old / "own/bin/python3", "own")
    monkeypatch.chdir(old)
    monkeypatch.setattr(sys, "executable", str(old / "own/bin/python3"))
    Workspace.write_launcher()

    def launched(project):
        path = {"PATH": f"{project}/elsewhere/bin:/usr/bin:/bin"}
        return subprocess.check_output(LAUNCH + "leave", shell=True, cwd=project, env=path, text=True)

    interpreter(old / folder / "bin/python3", folder)
    assert launched(old) == "own -P -m kubewright.steps leave\n"
    old.rename(new)
    assert launched(new) == f"{folder} -P -m kubewright.steps leave\n"


def test_login_keys_are_private_files_that_the_workspace_only_names(workspace, tmp_path, monkeypatch):
    monkeypatch.setattr(login.pwd, "getpwuid", lambda _: SimpleNamespace(pw_dir=str(tmp_path / "home")))
    workspace.reset({LOGIN: login.keep("0a1b", "own secret", "own", "first secret", "first")})
    folder = tmp_path / "home/.kubewright/ssh"
    assert [path.stat().st_mode & 0o777 for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600]
    assert b" secret" not in workspace.read_bytes(LOGIN) and Context("0a1b").login == {"key": "own secret\n"}
