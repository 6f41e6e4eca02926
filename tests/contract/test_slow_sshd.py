"""A machine that is overloaded takes the connection at once, and its sshd answers late."""

import os
import signal
import subprocess

import psutil
import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import shell
from tests.contract import sshd


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A shell to an sshd that is stopped, and that server's process."""
    monkeypatch.setattr(shell, "OPTIONS", ("ConnectTimeout 1", *shell.OPTIONS))
    with sshd.serving(tmp_path) as port:
        [server] = [each for each in psutil.Process().children() if str(tmp_path) in " ".join(each.cmdline())]
        key = (tmp_path / "host.pub").read_text().strip()
        target = {"name": "n", "host": "127.0.0.1", "port": port, "user": "tester", "host_key": key, "bastion": None}
        server.suspend()
        try:
            with shell.Shell(target, {"key": (tmp_path / "login").read_text()}) as made:
                yield made, server
        finally:
            server.resume()


def test_it_gets_a_longer_second_attempt_however_little_patience_there_is(stopped, monkeypatch):
    (made, server), attempts, call = stopped, [], subprocess.call

    def attempt(command, **options):
        attempts.append(subprocess.check_output([*command[:-1], "-G", command[-1]], text=True))
        if attempts[1:]:
            os.kill(server.pid, signal.SIGCONT)
        return call(command, **options)

    monkeypatch.setattr(subprocess, "call", attempt)
    made.connect(patience=0)
    assert ["connecttimeout 30\n" in each for each in attempts] == [False, True]


def test_one_that_hangs_is_named(stopped, monkeypatch):
    monkeypatch.setattr(shell, "WHEN_SLOW", "ConnectTimeout 1")
    with pytest.raises(Diagnosis, match="does not answer in time"):
        stopped[0].connect(patience=0)
