"""`env`, `setup` and completion: what stands in for the Makefile."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from kubewright.base.errors import Failure
from kubewright.scaffold import programs, warm
from kubewright.spec import from_mapping
from tests.support.stack import BIN


def test_env_makes_a_private_passphrase_once_and_quotes_its_paths(run, tmp_path, monkeypatch):
    home = tmp_path / "it's a $home"
    monkeypatch.setenv("KUBEWRIGHT_HOME", str(home))
    script = f'{run("env").stdout}printenv PULUMI_BACKEND_URL PULUMI_PARALLEL; cat "$PULUMI_CONFIG_PASSPHRASE_FILE"'
    backend, parallel, passphrase = subprocess.check_output(["sh", "-ec", script], text=True).splitlines()
    assert (backend, parallel) == (f"file://{home}/state?metadata=skip", "32") and len(passphrase) > 40
    assert {file.name: file.stat().st_mode & 0o777 for file in home.iterdir()} == {"state": 0o700, "passphrase": 0o600}
    run("env")
    assert (home / "passphrase").read_text() == f"{passphrase}\n"


def test_the_users_variables_win(run, monkeypatch):
    for name, value in {"BACKEND_URL": "s3://state", "CONFIG_PASSPHRASE": "", "PARALLEL": "4"}.items():
        monkeypatch.setenv(f"PULUMI_{name}", value)
    assert run("env").stdout == "" and not Path.home().exists()


@pytest.mark.parametrize(
    ("file", "text"), [("~/.pulumi/credentials.json", '{"current": "s3://a"}'), ("Pulumi.yaml", "backend: {url: a}")]
)
def test_the_users_back_end_wins(run, file, text):
    Path(file).expanduser().parent.mkdir(parents=True, exist_ok=True)
    Path(file).expanduser().write_text(text)
    assert set(json.loads(run("env", "--json").stdout)) == {"PULUMI_CONFIG_PASSPHRASE_FILE", "PULUMI_PARALLEL"}


def test_setup_stops_at_once_without_pulumi(run, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    with pytest.raises(Failure, match="`pulumi` is not on the PATH"):
        run("setup")


def test_a_missing_program_is_named_by_its_package(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Failure, match=r"Install its-package \(as Debian names them\)"):
        programs.require({"sh": "dash", "no-such-program": "its-package"})


def test_bash_completes_commands_and_stacks(run):
    Path("Pulumi.prod.yaml").touch()
    ask = 'ask() { COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _kubewright_completion "$1"; echo $COMPREPLY; }'
    script = f"{run('completion', 'bash').stdout}\n{ask}\n(ask kubewright ini); ask kubewright status --stack p"
    said = subprocess.check_output(["bash", "-c", script], env=os.environ | {"PATH": f"{BIN}:/usr/bin:/bin"}, text=True)
    assert said.split() == ["init", "prod"]


@pytest.mark.parametrize(("has", "fetched"), [("1.36.9", []), ("1.34.3", ["1.37.2"])])
def test_kubectl_follows_the_cluster_once_it_is_too_far_off(tmp_path, monkeypatch, has, fetched):
    own, asked = tmp_path / "kubectl", []
    own.write_text(f"#!/bin/sh\necho Client Version: v{has}\n")
    own.chmod(0o755)
    (tmp_path / "venv").mkdir()
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "venv/python"))
    monkeypatch.setattr(warm.kubectl, "for_operator", lambda _, __, version: asked.append(version) or own)
    file = {"kubernetes": {"version": "1.37.2"}, "local": {}, "pools": {"all": {"role": "control-plane", "count": 1}}}
    assert warm._kubectl(from_mapping(file, "c")) == str(tmp_path / "venv/kubectl" if fetched else own)
    assert asked == fetched
