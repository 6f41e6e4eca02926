"""An existing host's key comes from the user's own files, read by the real ssh-keygen."""

import socket
import subprocess
from ipaddress import IPv4Address

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa

from kubewright.base.errors import Failure
from kubewright.remote import known_hosts, openssh
from kubewright.spec.model import Ssh
from kubewright.spec.pool_keys import Host


def public(key):
    return key.public_key().public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


OLD, NEW = (public(ed25519.Ed25519PrivateKey.from_private_bytes(bytes([seed]) * 32)) for seed in (1, 2))
ECDSA, RSA = public(ec.derive_private_key(3, ec.SECP256R1())), public(rsa.generate_private_key(65537, 1024))
NAME = "db7.example.org"


@pytest.fixture
def key_of(tmp_path):
    def key_of(text, port=22, hashed=False, bastion=None, pinned=None, **host):
        file = tmp_path / "known hosts"
        file.write_text(text + "\n")
        if hashed:
            subprocess.run(["ssh-keygen", "-H", "-f", file], check=True, capture_output=True)
            assert NAME not in file.read_text()
        ssh = Ssh(known_hosts=file, bastion=bastion)
        return known_hosts.key_of(
            "c-work-1", Host(address=NAME, **host), ssh, openssh.settings(NAME, "none", port=port), pinned
        )

    return key_of


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        (f"# note\nother {OLD}\nalias,{NAME} {NEW} a comment", NEW),
        (f"*.example.org {NEW}", NEW),
        (f"{NAME} {OLD}\n{NAME} {NEW}", NEW),
        (f"{NAME} {RSA}\n{NAME} {NEW}\n{NAME} {ECDSA}", NEW),
        (f"{NAME} {ECDSA}\n{NAME} {OLD}\n@revoked * {OLD}", ECDSA),
        (f"{NAME} {RSA}", RSA),
        (f"@cert-authority *.example.org {NEW}", f"@cert-authority {NEW} {NAME}"),
    ],
    ids=["listed", "wildcard", "newest", "best type", "revoked", "RSA", "a CA"],
)
def test_the_best_key_that_is_known(key_of, text, wanted):
    assert key_of(text) == wanted


@pytest.mark.parametrize(
    ("text", "wanted"),
    [("", OLD), (f"{NAME} {ECDSA}", OLD), (f"{NAME} {OLD}\n{NAME} {NEW}", OLD), (f"{NAME} {NEW}", NEW)],
    ids=["unknown here", "another type", "both", "exchanged"],
)
def test_a_pinned_key_stays_until_the_user_has_exchanged_it(key_of, text, wanted):
    assert key_of(text, pinned=OLD) == wanted


def test_hashed_names_and_other_ports(key_of):
    assert key_of(f"[{NAME}]:2222 {NEW}\n{NAME} {OLD}", port=2222, hashed=True) == NEW


def test_the_cluster_files_key_wins_unless_it_is_revoked(key_of):
    assert key_of(f"{NAME} {OLD}", host_key=f"{NEW} root@db7") == NEW
    with pytest.raises(Failure, match="revoked"):
        key_of(f"@revoked * {NEW}", host_key=NEW)


@pytest.mark.parametrize(
    "text",
    ["", f"*.example.org,!{NAME} {NEW}", f"@cert-authority * {NEW}\n@revoked * {NEW}"],
    ids=["empty", "negated", "a revoked CA"],
)
def test_no_usable_key_is_refused_with_the_command_that_gets_one(key_of, text):
    with pytest.raises(Failure, match=rf"\[no-host-key\]\n.*`ssh-keyscan -t ed25519 -p 22 {NAME} >> '.*known hosts'`"):
        key_of(text)


def test_behind_a_bastion_that_command_runs_there(key_of):
    with pytest.raises(Failure, match=r"`ssh -p 2200 jump\.example\.org ssh-keyscan "):
        key_of("", bastion=Host(address="jump.example.org", port=2200))


def test_a_name_must_have_one_address(monkeypatch):
    def address(*answers, **host):
        def resolve(*_):
            if not answers:
                raise socket.gaierror
            return [(0, 0, 0, "", (answer, 0)) for answer in answers]

        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        return known_hosts.address_of("c-work-1", Host(address="alias", **host), NAME)

    assert address("192.0.2.1", "192.0.2.1") == "192.0.2.1"
    assert address(internal_address=IPv4Address("192.0.2.9")) == "192.0.2.9"
    for answers in ((), ("192.0.2.1", "192.0.2.2")):
        with pytest.raises(Failure, match=rf"has {len(answers)} IPv4 addresses .*\[wrong-address\]"):
            address(*answers)
