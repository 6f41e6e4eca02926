"""The support bundle has nothing that opens the cluster."""

import json
import tarfile
from types import SimpleNamespace

import pytest

from kubewright.base.errors import Failure
from kubewright.live import doctor, support
from kubewright.render import payloads
from kubewright.spec import from_mapping
from tests.unit.render.samples import KEYS

S3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key_env": "ID", "secret_key_env": "S3"}
FILE = {"path": "/etc/licence", "content": "a line of a secret file\npassword=tiny\n", "secret": True}
SPEC = from_mapping(
    {
        "local": {},
        "pools": {"control": {"role": "control-plane", "count": 1, "files": [FILE]}},
        "registries": {"docker.io": {"username": "puller", "password_env": "REGISTRY"}},
        "backups": {"s3": S3},
    },
    "c",
)


def staged(password="hunter2"):
    variables = {"ID": "id", "S3": "s3/secret+key", "REGISTRY": password}
    return payloads.keys(SPEC, SPEC.nodes[0], KEYS, [("key1", "text")], variables).text


def hidden(text, **secrets):
    return support.hide(text, support.secret_words([staged(**secrets), "not a payload"]))


@pytest.mark.parametrize("secret", ["hunter2", "s3/secret+key", "a line of a secret file", "tiny"])
def test_what_was_staged_in_secret_is_hidden_wherever_it_shows(secret):
    assert hidden(f"kubelet: <{secret}> refused") == "kubelet: <[redacted]> refused"


def test_the_encryption_key_is_hidden():
    lines = json.loads(staged())["groups"]["control-plane"]["files"]["/etc/kubernetes/encryption.yaml"]["lines"]
    key = json.loads("".join(lines))["resources"][0]["providers"][0]["secretbox"]["keys"][0]["secret"]
    assert hidden(f"bad key {key}") == "bad key [redacted]"


def test_ordinary_lines_stay():
    line = "c-control-1 kubelet[7]: cannot list secrets as puller at https://10.0.0.11:6443"
    assert hidden(line) == line


@pytest.mark.parametrize("password", ['one"two-three', "one\\two-three"])
def test_a_password_that_its_file_escapes_is_hidden(password):
    assert "two-three" not in hidden(f"login with {password} failed", password=password)


def test_every_member_is_redacted_and_a_dead_cluster_still_gives_a_private_archive(tmp_path, monkeypatch):
    leak = "saw hunter2 and abc123.0123456789abcdef"

    def api():
        raise Failure(leak)

    gathered = {"a": {"journal.txt": leak}, "b": Failure(leak)}
    monkeypatch.setattr(doctor, "findings", lambda _: [{"report": leak}])
    support.write(SimpleNamespace(secrets={staged()}, on_every_machine=lambda _: gathered, api=api), tmp_path / "out")
    with tarfile.open(tmp_path / "out") as archive:
        texts = {member.name: archive.extractfile(member).read() for member in archive}
    names = ["doctor.txt", "a/journal.txt", "b/unreachable.txt", "cluster/unreachable.txt"]
    assert texts == dict.fromkeys(names, b"saw [redacted] and [redacted]")
    assert (tmp_path / "out").stat().st_mode & 0o777 == 0o600
