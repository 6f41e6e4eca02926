"""Any text stays text, in every format that a node gets."""

import base64
import hashlib
import json
import shlex
import tomllib

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kubewright.render import (
    backups,
    containerd,
    control_plane,
    dns,
    host,
    kubeconfig,
    node,
    smoke_test,
    units,
)
from kubewright.render.files import File, Payload, structured
from tests.unit.render.samples import (
    CONTROLLER,
    LINE,
    TEXT,
    WORKER,
    accepted,
    content,
    environment_of,
    flags_of,
    seeded,
    settings_of,
    spec_of,
    view_of,
    words_of,
)

S3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key_env": "ID", "secret_key_env": "KEY"}
LOGIN = spec_of(registries={"docker.io": {"username": "u", "password_env": "KEY"}}, backups={"s3": S3})


def test_the_unit_reader_sees_what_systemd_would_change():
    assert words_of(r"""a\x20b "c d" 'e"' %% $$ %n $HOME""") == [
        "a b",
        "c d",
        'e"',
        "%",
        "$",
        "<expanded>",
        "<expanded>OME",
    ]
    assert settings_of("A=1 \\\n# note\n 2\nA=3\rB=4") == {"A": ["1   2", "3"], "B": ["4"]}


@seeded
@given(st.lists(TEXT, max_size=3), TEXT, TEXT)
def test_a_unit_gives_its_program_the_very_words(arguments, value, variable):
    unit = units.service("a.service", ["/a", *arguments], {"flag": value, "last": 1}, environment={"V": variable})
    read = settings_of(unit.content)
    assert [words_of(line) for line in read["ExecStart"]] == [["/a", *arguments, f"--flag={value}", "--last=1"]]
    assert environment_of([unit], "a.service") == {"PATH": units.PATH, "V": variable}
    assert read.keys() == settings_of(units.service("a.service", ["/a"], {}).content).keys()


@seeded
@given(LINE)
def test_flags_of_the_cluster_file_reach_their_programs(text):
    programs = {"api_server": "apiserver", "controller_manager": "controller-manager", "scheduler": "scheduler"}
    oidc = {"issuer_url": "https://id.example.org/%7Ea", "client_id": f"a{text}z"}
    spec = accepted(kubernetes={"oidc": oidc, **{f"{key}_flags": {"vmodule": f"a{text}z"} for key in programs}})
    files = control_plane.files(view_of(spec, CONTROLLER))
    for program in programs.values():
        assert flags_of(files, f"kube-{program}.service")["vmodule"] == f"a{text}z"
    flags = flags_of(files, control_plane.API_SERVER)
    assert (flags["oidc-issuer-url"], flags["oidc-client-id"]) == (oidc["issuer_url"], oidc["client_id"])


@seeded
@given(TEXT)
def test_passwords_stay_themselves(password):
    (file,) = containerd.keys(LOGIN, {"KEY": password})
    logins = tomllib.loads(file.content)["plugins"]["io.containerd.cri.v1.images"]["registry"]["configs"]
    assert logins == {"registry-1.docker.io": {"auth": {"username": "u", "password": password}}}
    (other,) = backups.keys(LOGIN, {"ID": "id", "KEY": password})
    assert json.loads(other.content) == {"AccessKeyID": "id", "SecretAccessKey": password}
    assert file.mode == other.mode == "0600"


@seeded
@given(st.lists(st.text("a1._~:%+,=-", min_size=1, max_size=5), min_size=1, max_size=3, unique=True))
def test_mirrors_are_tried_in_order_and_never_the_registry(paths):
    mirrors = [f"https://mirror.example.org/{path}" for path in paths]
    files = containerd.files(view_of(accepted(registries={"docker.io": {"mirrors": mirrors}}), WORKER))
    read = tomllib.loads(content(files, "/docker.io/hosts.toml"))
    assert [*read.get("host", {}), read["server"]] == mirrors


@seeded
@given(TEXT)
def test_kubelet_settings_read_the_same_as_json_and_as_yaml(text):
    spec = accepted(work={"kubelet": {"podLogsDir": f"/a{text}z"}})
    written = content(node.files(view_of(spec, WORKER)), "/kubelet/config.yaml")
    assert yaml.safe_load(written) == json.loads(written)
    assert json.loads(written)["podLogsDir"] == spec.pools["work"].kubelet["podLogsDir"]


@seeded
@given(LINE, TEXT)
def test_a_kubeconfig_keeps_names_and_keys(name, key):
    read = yaml.safe_load(kubeconfig.inline(name, "admin", "https://10.0.0.5:6443", "ca", "certificate", key))
    assert read["current-context"] == read["contexts"][0]["name"] == read["clusters"][0]["name"] == name
    assert read["contexts"][0]["context"] == {"cluster": name, "user": read["users"][0]["name"]}
    assert base64.b64decode(read["users"][0]["user"]["client-key-data"]).decode() == key


@pytest.mark.parametrize("domain", ["no", "null", "1e3", "a.b-c.example"])
def test_manifests_keep_a_domain_that_yaml_would_take_for_something_else(domain):
    spec = spec_of(kubernetes={"cluster_domain": domain})
    objects = yaml.safe_load(structured([*dns.objects(spec), *smoke_test.objects("p", "image", domain, "a", "b")]))
    (corefile,) = (each["data"]["Corefile"] for each in objects if each["kind"] == "ConfigMap")
    assert f"kubernetes {domain} in-addr.arpa" in corefile
    assert f".svc.{domain}.:" in objects[-1]["spec"]["containers"][0]["args"][1]
    kubelet = yaml.safe_load(content(node.files(view_of(spec, WORKER)), "/kubelet/config.yaml"))
    (service,) = (each["spec"] for each in objects if each["metadata"]["name"] == "kube-dns")
    assert (kubelet["clusterDomain"], kubelet["clusterDNS"]) == (domain, [service["clusterIP"]])


def on_disk(entry):
    """As the agent's `File.Content` has it."""
    return base64.b64decode(entry["data"]) if "data" in entry else "\n".join(entry["lines"]).encode()


@seeded
@given(data=st.binary(max_size=20) | TEXT.map(str.encode))
def test_a_pools_file_arrives_byte_for_byte(tmp_path_factory, data):
    source = tmp_path_factory.getbasetemp() / "pool-file"
    source.write_bytes(data)
    pool = spec_of({"files": [{"path": "/etc/a", "source": str(source), "mode": "0750"}]}).pools["work"]
    entry = json.loads(Payload.of({"node": host.pool_files(pool, False)}).text)["groups"]["node"]["files"]["/etc/a"]
    assert (on_disk(entry), entry["mode"]) == (data, "0750")
    assert not host.pool_files(pool, secret=True)


def test_a_script_keeps_its_own_interpreter_or_stops_at_the_first_error():
    scripts = ["#!/bin/bash\nfalse\n", f"echo {shlex.quote('$a')}\n"]
    own, plain = (host.pool_files(spec_of({"before_join": text}).pools["work"], False)[0] for text in scripts)
    assert (own.content, plain.content) == (scripts[0], f"#!/bin/sh\nset -e\n{scripts[1]}")


@seeded
@given(TEXT, st.binary(max_size=8), TEXT)
def test_digests_are_of_the_very_bytes_that_are_sent(text, data, salt):
    groups = {"etcd": [File("/a", text)], "node": [File("/b", data), File("/c", link="/a")], "empty": []}
    sent = Payload.of(groups, salt, address="10.0.0.1")
    assert sent.digests.keys() == json.loads(sent.text)["groups"].keys() == {"etcd", "node"}
    for group, digest in sent.digests.items():
        start = sent.text.index(f'"{group}":{{"files"') + len(group) + 3
        end = json.JSONDecoder().raw_decode(sent.text, start)[1]
        assert hashlib.sha256(sent.text[start:end].encode()).hexdigest() == digest
    changed = Payload.of(groups | {"etcd": [File("/a", text + "\n")]}, salt).digests
    assert changed["etcd"] != sent.digests["etcd"] and changed["node"] == sent.digests["node"]
    assert Payload.of(groups, salt + "x").digests["node"] != sent.digests["node"]
