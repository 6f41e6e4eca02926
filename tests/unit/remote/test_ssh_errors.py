"""OpenSSH's and sudo's complaints become the right diagnosis, about the right hop."""

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.shell import Shell
from kubewright.remote.ssh_errors import explain

BASTION = {"name": "c-bastion", "host": "192.0.2.1", "port": 2222, "user": "jump", "host_key": "", "bastion": None}
NODE = {"name": "c-work-1", "host": "192.0.2.10", "port": 22, "user": "ops", "host_key": "", "bastion": BASTION}
CHANGED = "Host key for {} has changed and you have requested strict checking.\nHost key verification failed."


@pytest.mark.parametrize(
    ("said", "code", "seen"),
    [
        (CHANGED.format("c-work-1"), "host-key-mismatch", "192.0.2.10 port 22 "),
        (CHANGED.format("c-bastion"), "host-key-mismatch", "192.0.2.1 port 2222 "),
        ("Unable to negotiate with UNKNOWN port 65535: no matching host key type found.", "host-key-mismatch", "work"),
        ("ops@192.0.2.10: Permission denied (publickey).", "login-refused", "the user ops"),
        ("jump@192.0.2.1: Permission denied (publickey).", "login-refused", "the user jump"),
        ("Received disconnect from UNKNOWN port 65535:2: Too many authentication failures", "login-refused", "ops"),
        ("channel 0: open failed: administratively prohibited: open failed", "bastion-refuses", "192.0.2.10"),
        ("Connection timed out during banner exchange", "ssh-unreachable", "through the bastion"),
        ("ssh: connect to host 192.0.2.1 port 2222: Permission denied", "ssh-unreachable", "no SSH connection"),
        ("", "ssh-unreachable", "192.0.2.10 port 22"),
    ],
)
def test_a_failed_connection(said, code, seen):
    found = explain(NODE, said)
    assert (found.node, found.code) == ("c-work-1", code) and seen in found.seen


def test_a_machine_that_takes_the_connection_is_not_said_to_be_off():
    assert "overloaded" in explain(NODE | {"bastion": None}, "Connection timed out during banner exchange").cause


def test_a_changed_key_shows_its_fingerprint_and_not_the_banner():
    said = "@@@@\nIT IS POSSIBLE THAT SOMEONE IS DOING SOMETHING NASTY!\nSHA256:abc.\n" + CHANGED.format("c-work-1")
    assert explain(NODE | {"bastion": None}, said).evidence == "SHA256:abc."


@pytest.mark.parametrize(
    ("sudo", "code"),
    [
        ("echo 'sudo: a password is required' >&2; exit 1", "no-sudo"),
        ("echo 'sudo-rs: interactive authentication is required' >&2; exit 1", "no-sudo"),
        ("echo 'sudo: Ein Passwort ist notwendig' >&2; exit 1", "no-sudo"),
        ("echo 'sh: 1: sudo: not found' >&2; exit 127", "no-sudo"),
        ("echo 'sudo: unable to resolve host, see sudoers' >&2; shift; exec \"$@\"", "step-failed"),
    ],
)
def test_a_failed_command(sudo, code, tmp_path, monkeypatch):
    for name, script in {"ssh": 'for last; do :; done; eval "$last"', "sudo": sudo}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    target = NODE | {"host_key": "ssh-ed25519 AA", "bastion": None}
    with Shell(target, {}) as shell, pytest.raises(Diagnosis) as raised:
        shell.run("false")
    assert raised.value.code == code and raised.value.evidence.strip() in sudo
