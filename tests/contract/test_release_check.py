"""The release's own programs judge a cluster file."""

import contextlib
import json
import os
import re
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from kubewright.catalog import versions
from kubewright.spec import SpecError, corefile, from_mapping
from kubewright.spec.record import recorded
from kubewright.spec.values import NEWEST
from kubewright.steps import dry_run_dns, release_check, stand_in
from tests.support.stack import pinned

LIMITS = (
    "apiVersion: eventratelimit.admission.k8s.io/v1alpha1\nkind: Configuration\nlimits: [{type: %s, qps: 5, burst: 9}]"
)
ADMISSION = {
    "path": "/etc/admission.yaml",
    "content": "apiVersion: apiserver.config.k8s.io/v1\nkind: AdmissionConfiguration\n"
    "plugins: [{name: EventRateLimit, path: /etc/limits.yaml}]",
}
LIMITED = {"enable-admission-plugins": "EventRateLimit", "admission-control-config-file": ADMISSION["path"]}
BAD_GATE = {"featureGates": {"NoSuchGate": True}}


def cluster(files=(), control=None, **kubernetes):
    pool = {"role": "control-plane", "count": 1, "files": list(files), **(control or {})}
    return pinned({"local": {}, "kubernetes": kubernetes, "pools": {"control": pool}})


def check(folder):
    command = [Path(sys.executable).with_name("kubewright"), "check", "c.yaml"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def refused(data, **options):
    """By key. A program that could not be tried fails the test."""
    try:
        release_check.load(data, "c", **{"read_files": True, "not_judged": pytest.fail, **options})
    except SpecError as error:
        return {problem.key.removeprefix("kubernetes."): problem.message for problem in error.problems}
    return {}


def test_check_reports_every_refusal_on_its_line(tmp_path):
    (tmp_path / "audit.yaml").write_text("apiVersion: audit.k8s.io/v1\nkind: Policy\nrules: [{level: All}]")
    (tmp_path / "c.yaml").write_text("""\
kubernetes:
  api_server_flags:
    event-ttl: 2h
    insecure-port: 0
  audit_policy: audit.yaml
  controller_manager_flags: {controllers: "*,nope"}
  scheduler_flags: {v: 2, tls-min-version: "1.3"}
  kubelet:
    maxPods: -1
    featureGates:
      NoSuchGate: true
      NorThis: true
  version: "1.34.3"
local: {}
pools:
  control: {role: control-plane, count: 1}
  workers: {role: worker, count: 1, lables: {}, kubelet: {logging: {nope: 1}}}
""")
    done = check(tmp_path)
    lines = [line for line in done.stderr.splitlines() if line.startswith("c.yaml")]
    assert done.returncode == 2
    assert [line.split(": ")[:2] for line in lines] == [
        ["c.yaml:4", "kubernetes.api_server_flags.insecure-port"],
        ["c.yaml:5", "kubernetes.audit_policy"],
        ["c.yaml:6", "kubernetes.controller_manager_flags.controllers"],
        ["c.yaml:7", "kubernetes.scheduler_flags.tls-min-version"],
        ["c.yaml:9", "kubernetes.kubelet.maxPods"],
        ["c.yaml:11", "kubernetes.kubelet.featureGates.NoSuchGate"],
        ["c.yaml:12", "kubernetes.kubelet.featureGates.NorThis"],
        ["c.yaml:17", "pools.workers.lables"],
        ["c.yaml:17", "pools.workers.kubelet.logging.nope"],
    ]
    assert "is refused by kube-apiserver 1.34.3 (unknown flag: --insecure-port)" in lines[0]


def test_sound_settings_pass_and_touch_nothing_here(tmp_path):
    log = tmp_path / "audit.log"
    with socket.create_server(("127.0.0.1", 0)) as provider:
        address = f"https://127.0.0.1:{provider.getsockname()[1]}"
        data = cluster(
            [ADMISSION, {"path": "/etc/limits.yaml", "content": LIMITS % "Server"}],
            api_server_flags={
                **LIMITED,
                "audit-log-path": f"../../../..{log}",
                "etcd-servers-overrides": f"/a#{address}",
            },
            oidc={"issuer_url": address, "client_id": 'a "b" $c %d'},
            controller_manager_flags={"logging-format": "json"},
            scheduler_flags={"v": "5"},
            kubelet={"seccompDefault": True, "podLogsDir": str(tmp_path / "pods"), "failCgroupV1": True},
        )
        assert refused(data) == {}
        provider.setblocking(False)
        with pytest.raises(BlockingIOError):
            provider.accept()
    assert not list(tmp_path.iterdir())


def test_a_secret_file_is_judged_and_not_quoted_and_a_preview_does_not_read_it():
    limits = {"path": "/etc/limits.yaml", "content": LIMITS % "hunter2", "secret": True}
    data = cluster([ADMISSION, limits], api_server_flags=LIMITED)
    ((key, message),) = refused(data).items()
    assert key == "api_server_flags.admission-control-config-file"
    assert "/etc/limits.yaml" in message and "hunter2" not in message
    assert refused(data, read_files=False) == {}


def test_a_file_that_no_pool_has_is_refused_unless_a_script_may_make_it():
    (message,) = refused(cluster([ADMISSION], api_server_flags=LIMITED)).values()
    assert message.startswith('needs "/etc/limits.yaml"')
    assert refused(cluster([ADMISSION], {"before_join": "make-limits"}, api_server_flags=LIMITED)) == {}


def test_only_what_changed_is_judged_again():
    data = cluster(kubelet=BAD_GATE)
    assert refused(data, applied=json.loads(json.dumps(recorded(from_mapping(data, "c"))))) == {}
    older = recorded(from_mapping(cluster(kubelet=BAD_GATE, version="1.33.4"), "c"))
    assert list(refused(data, applied=older, read_files=False)) == ["kubelet.featureGates.NoSuchGate"]


def test_a_preview_runs_no_program_from_a_place_that_the_file_chose(monkeypatch):
    monkeypatch.setattr(release_check.store, "plain", lambda *_: pytest.fail("a program was fetched"))
    for artifacts in ({"mirror": "http://127.0.0.1:1"}, {"bundle": "absent.bundle"}):
        assert refused(cluster(kubelet=BAD_GATE) | {"artifacts": artifacts}, read_files=False) == {}


def test_a_bundle_may_be_absent_but_not_another_file(tmp_path):
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(cluster(kubelet=BAD_GATE) | {"artifacts": {"bundle": "b"}}))
    done = check(tmp_path)
    assert done.returncode == 0
    assert done.stderr.startswith("c.yaml: the settings of kubelet 1.34.3 were not tried: ")

    (tmp_path / "b").write_text("a shopping list")
    done = check(tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith("c.yaml:2: artifacts.bundle: ") and "cannot be read as a bundle" in done.stderr

    with zipfile.ZipFile(tmp_path / "b", "w") as archive:
        older = {"name": "kubelet", "version": "1.33.4", "arch": "amd64", "files": []}
        archive.writestr("bundle.json", json.dumps({"format": 1, "artifacts": [older]}))
    assert "lacks Kubernetes 1.34.3" in check(tmp_path).stderr


def test_a_key_whose_base64_starts_with_a_slash_is_not_taken_for_a_path(monkeypatch):
    unit = stand_in.unit

    def with_such_a_key(*arguments):
        flags, files = unit(*arguments)
        text, found = re.subn(rb'("?secret"?: "?)..', rb"\1/a", files[path := "/etc/kubernetes/encryption.yaml"])
        assert found == 1
        return flags, files | {path: text}

    monkeypatch.setattr(stand_in, "unit", with_such_a_key)
    assert refused(cluster(api_server_flags={"event-ttl": "7h"})) == {}


IMAGES = 'version = 3\n[plugins."io.containerd.cri.v1.images"]\n'


def test_sound_settings_of_the_other_programs_pass():
    own = {"enforce": "restricted", "version": "v1.33"}
    data = cluster(kube_proxy={"nftables": {"minSyncPeriod": "2s"}}, pod_security=own, feature_gates={"AllBeta": True})
    data["etcd"] = {"flags": {"heartbeat-interval": 200, "election-timeout": 2000, "log-level": "error"}}
    data["containerd"] = {"pulls": f"{IMAGES}max_concurrent_downloads = 5"}
    data["dns"] = {
        "stub_domains": {"local": ["192.0.2.53"]},
        "extra_plugins": "log\nhosts {\n192.0.2.9 a.example\nfallthrough\n}\ntemplate IN AAAA {\nrcode NOERROR\n}",
        "extra_servers": "b.example c.example:53 {\nprometheus :9153\nloop\nforward . tls://192.0.2.53\n}",
    }
    assert refused(data) == {}


def test_each_of_the_other_programs_names_what_it_refuses():
    data = cluster(kube_proxy={"nftables": {"masqueradeBit": 99, "nope": 1}}, feature_gates={"NoSuchGate": True})
    data["etcd"] = {"flags": {"heartbeat-interval": 500, "snapshot-count": "many", "log-format": "console"}}
    data["containerd"] = {"misspelt": f"{IMAGES}max_concurent_downloads = 5"}
    data["pools"]["control"]["containerd"] = {"typed": f"{IMAGES}snapshotter = 5"}
    data["dns"] = {"extra_servers": "a.example {\nforward . 192.0.2.53 {\npolicy nope\n}\n}"}
    said = {
        "kube_proxy.nftables.masqueradeBit": "kube-proxy 1.34.3",
        "kube_proxy.nftables.nope": 'unknown field "nftables.nope"',
        "feature_gates.NoSuchGate": "unrecognized feature gate",
        "etcd.flags.heartbeat-interval": "--election-timeout[1000ms] should be at least",
        "etcd.flags.snapshot-count": 'invalid value "many"',
        "containerd.misspelt": "would ignore the unknown key max_concurent_downloads",
        "pools.control.containerd.typed": "cannot decode",
        "dns.extra_servers": "unknown policy 'nope'",
    }
    found = refused(data)
    assert found.keys() == said.keys()
    assert [key for key in said if said[key] not in found[key]] == []


@pytest.mark.parametrize("plugins", ["template ANY ANY {\nrcode NXDOMAIN\n}", "rewrite name suffix .local .example"])
def test_a_corefile_that_starts_but_loses_the_clusters_names_is_refused(plugins):
    (message,) = refused(cluster() | {"dns": {"extra_plugins": plugins}}, read_files=False).values()
    assert "pods could no longer look up kubernetes.default.svc.cluster.local" in message


LOGGING = {"dns": {"extra_plugins": "log", "extra_servers": "a.example {\nlog\n}"}}


def test_coredns_listens_on_none_of_this_machines_interfaces(monkeypatch):
    started, networks = dry_run_dns._started, []

    @contextlib.contextmanager
    def watched(*arguments):
        with started(*arguments) as (process, client):
            networks.append(os.readlink(f"/proc/{process.pid}/ns/net"))
            yield process, client

    monkeypatch.setattr(dry_run_dns, "_started", watched)
    assert refused(cluster() | LOGGING, read_files=False) == {}
    (network,) = networks
    assert network != os.readlink("/proc/self/ns/net")


def test_coredns_is_not_tried_where_it_would_have_to_listen_on_them(monkeypatch):
    monkeypatch.setattr(dry_run_dns.private_network, "command", lambda *_: ["false"])
    notes = []
    release_check.load(cluster() | LOGGING, "c", read_files=False, not_judged=notes.append)
    (note,) = notes
    assert "were not tried: its offline build needs a network namespace" in note


def test_a_coredns_with_the_plugin_bind_is_told_to_keep_every_server_to_loopback(tmp_path):
    program = tmp_path / "coredns"
    program.write_text(f'#!/bin/sh\n[ "$1" = -plugins ] && echo bind || /bin/cp Corefile {tmp_path}\n')
    program.chmod(0o755)
    dry_run_dns.complaints(program, from_mapping(cluster() | LOGGING, "c"))
    servers = corefile.parse((tmp_path / "Corefile").read_text())
    assert [server.body[0].words for server in servers] == [("bind", "127.0.0.1")] * 3


def test_the_newest_api_server_is_tried_without_an_etcd():
    newest = versions.artifact("kube-apiserver", NEWEST)
    if not release_check.store.source_in_cache([newest]):
        pytest.skip("it takes ten minutes to build")
    flags = {**LIMITED, "feature-gates": "kube:UnknownVersionInteroperabilityProxy=true", "peer-advertise-port": 1}
    data = cluster([ADMISSION, {"path": "/etc/limits.yaml", "content": LIMITS % "No"}], api_server_flags=flags)
    data["kubernetes"]["version"] = NEWEST
    assert list(refused(data)) == ["api_server_flags.admission-control-config-file"]
