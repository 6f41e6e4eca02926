"""Handing snapshots over, with the real scripts. Each machine is a folder, and its commands run here."""

from pathlib import Path

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import snapshots
from kubewright.remote.shell import Shell


def target(name):
    return {"name": name, "host": "127.0.0.1", "port": 1, "user": "root", "host_key": "ssh-ed25519 x", "bastion": None}


@pytest.fixture
def machines(tmp_path, monkeypatch):
    class InFolder(Shell):
        def connect(self, patience=0):
            if (refusal := tmp_path / f"{self.name}.refusal").exists():
                raise Diagnosis(self.name, refusal.read_text(), "it cannot be logged in to", fix="none")
            return self

        def _argv(self, command):
            return [word.replace(snapshots.FOLDER, str(tmp_path / self.name)) for word in command]

    monkeypatch.setattr(snapshots, "Shell", InFolder)
    monkeypatch.setattr(snapshots, "SPARE_BYTES", 0)
    for path in ("a/scheduled-1.db", "a/from-z/manual-0.db", "a/scheduled-3.db.unverified", "b/scheduled-2.db"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(path)
    return tmp_path


def hand_over(leaving, *survivors):
    snapshots.hand_over(target(leaving), [target(name) for name in survivors], {})


def held(folder: Path):
    return {str(file.relative_to(folder)): file.read_text() for file in folder.rglob("*") if file.is_file()}


def test_the_history_outlives_one_member_after_another(machines):
    hand_over("a", "b", "c")
    assert held(machines / "c") == {
        "from-a/scheduled-1.db": "a/scheduled-1.db",
        "from-z/manual-0.db": "a/from-z/manual-0.db",
    }
    hand_over("b", "c", "d")
    assert held(machines / "d") == held(machines / "c")
    assert set(held(machines / "d")) == {"from-a/scheduled-1.db", "from-b/scheduled-2.db", "from-z/manual-0.db"}


def test_one_survivor_is_enough(machines):
    (machines / "b.refusal").write_text("ssh-unreachable")
    hand_over("a", "b", "c")
    assert "from-a/scheduled-1.db" in held(machines / "c")


@pytest.mark.parametrize("code", snapshots.GONE)
def test_a_dead_member_does_not_block(machines, code):
    (machines / "a.refusal").write_text(code)
    hand_over("a", "b")
    assert set(held(machines / "b")) == {"scheduled-2.db"}


@pytest.mark.parametrize(("node", "code"), [("a", "login-refused"), ("b", "ssh-unreachable")])
def test_a_live_member_stays_if_nobody_takes_its_snapshots(machines, node, code):
    (machines / f"{node}.refusal").write_text(code)
    with pytest.raises(Diagnosis, match=rf"(?s)snapshots-not-handed-over.*{node}: it cannot be logged in to"):
        hand_over("a", "b")


def test_a_survivors_disk_is_not_filled(machines, monkeypatch):
    monkeypatch.setattr(snapshots, "SPARE_BYTES", 1 << 60)
    with pytest.raises(Diagnosis, match="MiB free"):
        hand_over("a", "b")
    assert set(held(machines / "b")) == {"scheduled-2.db"}


def test_a_bucket_that_fails_costs_no_snapshot(monkeypatch):
    def agent(shell, *command):
        found = Diagnosis(shell.name, "backup-not-stored", "it is not in the bucket", fix="check `backups.s3`")
        found.artifact = "/backups/manual-1.db"
        raise found

    monkeypatch.setattr(Shell, "connect", lambda shell, patience: shell)
    monkeypatch.setattr(Shell, "agent", agent)
    member, path, [warning] = snapshots.order([target("a"), target("b")], {}, "manual")
    assert (member["name"], path) == ("a", "/backups/manual-1.db") and "check `backups.s3`" in warning
