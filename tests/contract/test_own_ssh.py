"""Existing hosts are reached as the user's own `ssh` reaches them. The servers are OpenSSH's, on loopback."""

import os
import shutil
import subprocess
from types import SimpleNamespace

import pytest

from kubewright import spec as cluster_file
from kubewright.base.diagnosis import Diagnosis
from kubewright.lifecycle import machines
from kubewright.remote import login
from kubewright.remote.shell import Shell
from kubewright.state.prior import NodeState, PriorState
from kubewright.state.records import Contact
from kubewright.steps import observe
from tests.contract import sshd
from tests.support.stack import eventually

NODE = "c-all-a"


def keygen(*words):
    subprocess.run(["ssh-keygen", "-q", *words], check=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It takes the key `login`, and the key `other` only with its certificate."""
    folder = tmp_path_factory.mktemp("sshd")
    keygen("-N", "", "-t", "ed25519", "-f", folder / "ca")

    def certify():
        keygen("-s", folder / "ca", "-I", "user", "-n", "tester", folder / "other.pub")
        keygen("-s", folder / "ca", "-I", "host", "-h", "-n", "127.0.0.1", folder / "host.pub")
        return f"TrustedUserCAKeys {folder}/ca.pub\nHostCertificate {folder}/host-cert.pub\n"

    with sshd.serving(folder, certify) as port:
        yield SimpleNamespace(folder=folder, port=port)


@pytest.fixture
def reach(server, tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)

    def reach(lines="", known="host.pub", marker="", before=None, contacted_id=None, **ssh):
        """Gives the host's target and the login, for an operator with these lines in the configuration."""
        key = (server.folder / known).read_text() if known else ""
        (tmp_path / "known").write_text(f"{marker}[127.0.0.1]:{server.port} {key}" if key else "")
        usual = f"HostName 127.0.0.1\nPort {server.port}\nUser tester\nUserKnownHostsFile {tmp_path}/known\n"
        (tmp_path / "config").write_text(f"{lines}\nHost Db jump\n{usual}".replace("KEYS", str(server.folder)))
        host = {"address": "Db", "internal_address": "192.0.2.1"}
        file = {"ssh": {"config": str(tmp_path / "config"), **ssh}, "pools": {"all": {"role": "control-plane"}}}
        file["pools"]["all"]["hosts"] = {"a": host}
        spec, prior = cluster_file.from_mapping(file, "c"), PriorState()
        if before:
            prior.nodes[NODE] = NodeState(contact=Contact("id", before, "192.0.2.1", "", ""), contacted_id=contacted_id)
        seen = observe.observe(spec, prior, "c")
        assert not seen.problems
        return machines.of(spec, PriorState(), seen).targets[NODE], login.users_own(spec.ssh)

    return reach


def logs_in(target, how):
    with Shell(target, how) as shell:
        return shell.connect(patience=0).interactive("true") == 0


def refusal(target, how):
    with pytest.raises(Diagnosis) as found:
        logs_in(target, how)
    return found.value


@pytest.fixture
def crowded_agent(server, tmp_path, monkeypatch, reach):
    socket = f"/tmp/kubewright-test-agent-{os.getpid()}"
    with subprocess.Popen(["ssh-agent", "-D", "-a", socket], stdout=subprocess.DEVNULL) as agent:
        try:
            eventually(lambda: os.path.exists(socket), 10, 0.02)
            monkeypatch.setenv("SSH_AUTH_SOCK", socket)
            for number in range(6):
                keygen("-N", "", "-t", "ed25519", "-f", tmp_path / str(number))
            keys = [*(tmp_path / str(number) for number in range(6)), server.folder / "login"]
            subprocess.run(["ssh-add", "-q", *keys], check=True)
            yield
        finally:
            agent.terminate()


@pytest.mark.parametrize(
    "lines",
    [
        "IdentityFile KEYS/login",
        "IdentityFile KEYS/other",
        "IdentityFile KEYS/login\nHost Db\nProxyJump jump",
        "IdentityFile KEYS/login\nHost Db\nProxyJump jump,jump",
        "IdentityFile KEYS/login\nRemoteCommand tmux\nRequestTTY force\nControlMaster auto\nControlPath /none/%C\n"
        "LocalForward 1 a:1",
    ],
    ids=["an alias", "a certificate", "a jump host", "two of them", "settings for sessions"],
)
def test_what_works_for_ssh_works(reach, lines):
    assert logs_in(*reach(lines))


@pytest.mark.parametrize("name", ["login", "other"])
def test_the_files_key_with_its_certificate_through_the_files_bastion(reach, server, name):
    target, how = reach("Host Db\nProxyJump nowhere.invalid", key_file=str(server.folder / name), bastion="jump")
    assert logs_in(target, how) and "PRIVATE" not in str(how)
    wrong = {**target["bastion"], "host_key": (server.folder / "ca.pub").read_text()}
    assert "pinned for c-bastion" in refusal({**target, "bastion": wrong}, how).seen


@pytest.mark.parametrize(("known", "marker"), [("rsa.pub", ""), ("ca.pub", "@cert-authority ")])
def test_an_rsa_key_or_a_ca_is_pinned(reach, server, known, marker):
    target, how = reach("IdentityFile KEYS/login\nStrictHostKeyChecking no", known, marker)
    assert logs_in(target, how)
    another = (server.folder / "login.pub").read_text().split()[:2]
    # One CA certifies many hosts, and an alias may lead to any of them.
    others = [f"{marker}{' '.join(another)} 127.0.0.1", target["host_key"].replace("127.0.0.1", "db2")]
    for key in others[: 1 + bool(marker)]:
        assert refusal({**target, "host_key": key}, how).code == "host-key-mismatch"


def test_a_crowded_agent_is_named_and_a_public_key_picks_from_it(reach, server, crowded_agent, tmp_path):
    assert "more keys than it takes" in refusal(*reach()).cause
    (tmp_path / "mine.pub").write_text((server.folder / "login.pub").read_text())
    assert logs_in(*reach(key_file=str(tmp_path / "mine.pub")))


def test_a_jump_host_that_refuses_is_blamed(reach):
    found = refusal(*reach("Host Db\nProxyJump nobody@jump\nIdentityFile KEYS/login"))
    assert found.code == "bastion-refuses" and "`ssh Db true`" in found.fix


def test_another_operator_has_the_same_target_and_an_own_way(reach):
    first, _ = reach("User alice")
    second, how = reach("IdentityFile KEYS/login\nHost Db\nProxyJump jump", before=first)
    assert second == first and first["user"] == "alice" and logs_in(second, how)
    assert reach(known=None, before=first)[0] == first


def test_a_host_that_had_the_earlier_defaults_keeps_them(reach):
    old = {"name": NODE, "host": "Db", "port": 22, "user": "root", "host_key": "ssh-ed25519 AA", "bastion": None}
    assert reach(before=old)[0] == old


def test_a_host_that_is_replaced_is_known_by_its_new_key(reach, server):
    first, _ = reach(known="rsa.pub")
    assert reach(before=first)[0]["host_key"] == first["host_key"]
    assert reach(before=first, contacted_id="of another generation")[0]["host_key"].startswith("ssh-ed25519")


def test_the_default_key_configuration_and_known_hosts_need_no_setting(reach, server, tmp_path, monkeypatch):
    """ssh finds the home folder in the password file, so it gets one of its own."""
    reach()
    (own := tmp_path / ".ssh").mkdir()
    shutil.copy(server.folder / "login", own / "id_ed25519")
    shutil.copy(tmp_path / "known", own / "known_hosts")
    (own / "config").write_text((tmp_path / "config").read_text().partition("UserKnownHostsFile")[0])
    (tmp_path / "passwd").write_text(f"root:*:0:0::{tmp_path}:/bin/sh\n")
    inside = f'mount --bind {tmp_path}/passwd /etc/passwd && exec {shutil.which("ssh")} "$@"'
    (tmp_path / "ssh").write_text(f"#!/bin/sh\nexec unshare --mount sh -c '{inside}' - \"$@\"\n")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    target, how = reach(config=None)
    assert how == {"config": None, "key_file": None} and logs_in(target, how)
