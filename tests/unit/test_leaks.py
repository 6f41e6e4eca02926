"""The tests' search for leaked secrets finds a planted one, and takes nothing public for one."""

import base64
import json
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization

from kubewright.live import support
from kubewright.render import kubeconfig, payloads
from kubewright.render.addons import cloud_conf
from kubewright.spec.openstack_keys import CloudConf, Octavia
from kubewright.state.export import SECRET as TAG
from tests.support import keys, leaks
from tests.unit.live.test_support_bundle import SPEC
from tests.unit.render.samples import KEYS

CA, ADMIN, LOGIN, IN_VALUES = keys.forms()["EC"], keys.new_key(), keys.forms()["OpenSSH"], keys.new_key()
CERTIFICATE = f"-----BEGIN CERTIFICATE-----\n{'Ab1' * 20}\n-----END CERTIFICATE-----\n"
VARIABLES = {"ID": "backups", "S3": "s3/secret+key", "REGISTRY": 'hun"ter2'}
CLOUD = cloud_conf.render(
    "https://cloud", "east-1", "its-id", "cloud-word", False, "subnet", None, Octavia(), True, False, CloudConf()
)
SECRET = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "widget"}}
STAGED = dict.fromkeys(KEYS, CA) | {"salt": "the-salt"}
STATE = {
    "keys": payloads.keys(SPEC, SPEC.nodes[0], STAGED, [("key1", "text")], VARIABLES).text,
    "connection": {"host": "10.0.0.11", "user": "debian", "hostKey": "ssh-ed25519 AAAA", "privateKey": LOGIN},
    "kubeconfig": kubeconfig.inline("production", "admin", "https://10.0.0.11:6443", CERTIFICATE, CERTIFICATE, ADMIN),
    "chart": json.dumps({"login": {}, "content": "db: {word: chart-word}", "keys": [[["ingress", 0], IN_VALUES]]}),
    "manifests": json.dumps({"login": {}, "content": [SECRET | {"data": {"name": keys.encoded("object-word")}}]}),
    "cloud": json.dumps({"login": {}, "files": {"cloud.conf": CLOUD, "ca.crt": CERTIFICATE}}),
}
PLANTED = [
    ("keys", CA.splitlines()[1]),
    ("keys", "s3/secret+key"),
    ("keys", 'hun"ter2'),
    ("keys", "a line of a secret file"),
    ("connection", LOGIN.splitlines()[-3]),
    ("kubeconfig", ADMIN.splitlines()[1]),
    ("chart", "chart-word"),
    ("chart", IN_VALUES.splitlines()[1]),
    ("manifests", "object-word"),
    ("cloud", "cloud-word"),
]
IDS = [f"{number}-{resource}" for number, (resource, _) in enumerate(PLANTED)]


@pytest.fixture(scope="module")
def secrets():
    resources = [
        {"urn": f"urn::{name}", "inputs": {"stdin": {TAG[0]: TAG[1], "plaintext": json.dumps(value)}}}
        for name, value in STATE.items()
    ]
    return leaks.Secrets(json.dumps({"deployment": {"resources": resources}}))


@pytest.mark.parametrize(("resource", "value"), PLANTED, ids=IDS)
def test_a_planted_value_is_found_in_any_form(secrets, resource, value):
    texts = {"plain": f"a\nsaw {value}.", "JSON": json.dumps([value])}
    texts |= {f"base64 {shift}": keys.encoded(f"{'-' * shift}{value}!") for shift in range(3)}
    assert {name for name, found in secrets.found_in(texts) if found == resource} == texts.keys()


def test_what_is_public_in_a_secret_is_no_leak(secrets):
    public = serialization.load_pem_private_key(CA.encode(), None).public_key()
    pem = public.public_bytes(serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()
    said = "10.0.0.11 debian ssh-ed25519 AAAA production admin https://10.0.0.11:6443 widget ingress backups puller"
    said += " https://cloud east-1 its-id kube-apiserver.service /etc/kubernetes/pki/ca.key secrets [Global]"
    assert secrets.found_in({"a": said + pem + CERTIFICATE + base64.b64encode(CERTIFICATE.encode()).decode()}) == []


def test_the_states_history_and_kubewrights_files_are_searched(secrets, tmp_path):
    for path in ("state/.pulumi/history/a.json", ".kubewright/logs/a.log", ".kubewright/clusters/id/payloads/chart"):
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text("chart-word")
        (tmp_path / path).chmod(0o644)
    stack = SimpleNamespace(folder=tmp_path, printed="chart-word", run=lambda *_, **__: SimpleNamespace(stdout=""))
    found = {name for name, _ in secrets.found_in(leaks.on_this_machine(stack))}
    assert found == {
        "Pulumi's output",
        "the state's files",
        ".kubewright/logs/a.log",
        ".kubewright/clusters/id/payloads/chart",
    }


@pytest.mark.parametrize(("resource", "value"), PLANTED, ids=IDS)
def test_a_support_bundle_hides_what_the_search_would_find(secrets, resource, value):
    words = support.secret_words([*(each for each in STATE.values() if isinstance(each, str)), LOGIN, ADMIN])
    journal = f"kubelet: saw {value}\nkubelet: saw {keys.encoded(value)}\n"
    assert secrets.found_in({"journal": journal})
    assert secrets.found_in({"journal": support.hide(journal, words)}) == []
