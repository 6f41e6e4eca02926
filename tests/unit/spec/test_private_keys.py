"""A private key in a user's text becomes a secret, or is refused."""

import json
import os
import re
import ssl

import certifi
import pytest
import yaml

from kubewright.base import private_keys
from kubewright.base.diagnosis import redact
from kubewright.render import host
from kubewright.spec.record import recorded
from tests.support import keys

KEY = keys.new_key()
TEXTS = [name for name, form in keys.forms().items() if isinstance(form, str)]


def file_with(pool=None, **more):
    return yaml.safe_dump({"local": {}, "pools": {"a": {"role": "control-plane", "count": 1, **(pool or {})}}, **more})


@pytest.mark.parametrize("name", keys.forms())
def test_a_pools_file_with_a_key_is_secret_and_for_root_alone(read, name):
    form = keys.forms()[name]
    (read.folder / "key").write_bytes(form if isinstance(form, bytes) else form.encode())
    files = [{"path": "/etc/copied", "source": "key"}]
    files += [{"path": "/etc/typed", "content": form, "secret": False}] * isinstance(form, str)
    spec = read(file_with({"files": files}))
    assert host.pool_files(spec.pools["a"], secret=False) == []
    assert [file.mode for file in host.pool_files(spec.pools["a"], secret=True)] == ["0600"] * len(files)
    assert recorded(spec)["pools"]["a"]["files"] == [{"path": f["path"], "mode": None, "secret": True} for f in files]


@pytest.mark.parametrize("name", TEXTS)
def test_a_message_loses_a_key(name):
    form = keys.forms()[name]
    said = redact(f"cannot parse: {form}")
    assert said.startswith("cannot parse: ")
    assert [run for run in re.findall(r"[A-Za-z0-9+/]{24,}", form) if run in said] == []


def test_what_only_looks_like_a_key_is_none():
    with open(certifi.where()) as file:
        certificates = re.findall(r"(?s)-----BEGIN CERTIFICATE-----.*?-----END CERTIFICATE-----", file.read())
    assert len(certificates) > 50
    others = [
        f"grep -q -- '-----BEGIN PRIVATE KEY-----' /etc/a && echo {os.urandom(32).hex()}",
        "key: |\n  -----BEGIN RSA PRIVATE KEY-----\n  ...\n  -----END RSA PRIVATE KEY-----\n" + certificates[0],
        keys.encoded(bytes(range(256))),
    ]
    texts = [*certificates, *map(keys.encoded, certificates), *map(ssl.PEM_cert_to_DER_cert, certificates), *others]
    assert [text for text in texts if private_keys.line_of(text)] == []


@pytest.mark.parametrize(
    ("text", "key"),
    [
        (file_with({"before_join": f"cat >/etc/key <<EOF\n{KEY}EOF\n"}), "pools.a.before_join"),
        (file_with({"kubelet": {"logging": {"a": keys.encoded(KEY)}}}), "pools.a.kubelet.logging.a"),
        (file_with({"taints": [keys.encoded(KEY)]}), "pools.a.taints[0]"),
        (file_with({"files": [{"path": "/etc/a", "source": KEY}]}), "pools.a.files[0].source"),
        (file_with({"files": [{"path": "/etc/a", "content": KEY, "mode": "0644"}]}), "pools.a.files[0].mode"),
        (file_with(kubernetes={"api_server_flags": {"a": keys.encoded(KEY)}}), "kubernetes.api_server_flags.a"),
        (file_with(addons={"values": {"metrics-server": {KEY: None}}}), "addons.values.metrics-server"),
        (file_with(trusted_cas=[KEY]), "trusted_cas[0]"),
    ],
    ids=lambda value: value if len(value) < 40 else "",
)
def test_a_key_that_cannot_be_secret_is_refused_and_not_quoted(problems, text, key):
    [problem] = problems(text)
    assert re.match(rf"\d+: {re.escape(key)}: .*private key.*, (take|write|remove)", problem)
    assert keys.body(KEY) not in problem and keys.encoded(KEY)[-40:] not in problem


def test_a_file_that_nodes_get_in_clear_is_refused_with_the_keys_line(read, problems):
    (read.folder / "audit.yaml").write_text(f"kind: Policy\nrules: [{{level: None}}]\n# {keys.encoded(KEY)}\n")
    [problem] = problems(file_with(kubernetes={"audit_policy": "audit.yaml"}))
    assert re.search(r'audit_policy: line 3 of ".*audit.yaml" holds a private key', problem)


def test_a_group_may_read_a_key(read):
    spec = read(file_with({"files": [{"path": "/etc/a", "content": KEY, "mode": "0640"}]}))
    assert [file.mode for file in host.pool_files(spec.pools["a"], secret=True)] == ["0640"]


def test_the_record_has_no_key_of_a_charts_values(read):
    spec = read(file_with(addons={"values": {"metrics-server": {"tls": [{"key": KEY, "name": "a"}]}}}))
    record = recorded(spec)
    assert record["addons"]["values"] == {"metrics-server": {"tls": [{"key": "[secret]", "name": "a"}]}}
    assert keys.body(KEY) not in json.dumps(record)
