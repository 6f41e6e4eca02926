"""The CIS exceptions and the control plane's metrics."""

import contextlib
import re
import shlex
import subprocess

import pytest
import requests
import yaml

from kubewright.artifacts import debian
from tests.support import cis, servers
from tests.support.stack import CHECKOUT, eventually

#: By job: its port, and a metric that it has whether or not it leads.
JOBS = {
    "kube-etcd": (2381, "etcd_server_has_leader"),
    "kube-controller-manager": (10257, 'leader_election_master_status{name="kube-controller-manager"}'),
    "kube-scheduler": (10259, 'leader_election_master_status{name="kube-scheduler"}'),
    "kube-proxy": (10249, "kubeproxy_sync_proxy_rules_duration_seconds_count"),
}


def example(heading):
    """The first block under that heading of the manual."""
    section = (CHECKOUT / "docs/monitoring.md").read_text().split(f"\n## {heading}\n")[1]
    return re.search(r"```\w+\n(.*?)```", section, re.DOTALL)[1]


def get(url, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(url, timeout=20, **options)


@contextlib.contextmanager
def prometheus(folder, api):
    """Runs the manual's configuration with the folder's `token` and `ca.crt`. Yields a function that asks its API."""
    text = example("Scrape configuration").replace("/var/run/secrets/kubernetes.io/serviceaccount", str(folder))
    config = yaml.safe_load(text) | {"global": {"scrape_interval": "3s"}}
    # What a pod finds by itself.
    access = {"authorization": {"credentials_file": "token"}, "tls_config": {"ca_file": "ca.crt"}}
    for job in config["scrape_configs"]:
        job["kubernetes_sd_configs"] = [each | access | {"api_server": api} for each in job["kubernetes_sd_configs"]]
    (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
    # conda-forge's is too old for EndpointSlices, and Debian 12's has no Kubernetes discovery.
    root = debian.extracted("prometheus", subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip())
    port = servers.free_port("127.0.0.1")
    options = [f"--config.file={folder}/prometheus.yml", f"--storage.tsdb.path={folder}/data"]
    command = [root / "usr/bin/prometheus", *options, f"--web.listen-address=127.0.0.1:{port}"]
    with servers.running(command, folder, "127.0.0.1", port) as address:

        def ask(path, **parameters):
            answer = get(f"http://{address}/api/v1/{path}", params=parameters)
            assert answer.ok, answer.text
            return answer.json()["data"]

        yield ask


def test_the_cis_recommendations_that_are_unmet_are_the_manuals(stack):
    machines = cis.surveyed(stack)
    for node, machine in machines.items():
        programs = cis.PROGRAMS if node in stack.nodes("control-plane") else (cis.KUBELET, cis.PROXY)
        assert machine.flags.keys() == set(programs), node
    unmet = cis.unmet(machines)
    assert set(unmet) == cis.exceptions(metrics=True), unmet


@pytest.mark.soak
def test_prometheus_scrapes_etcd_and_the_control_plane_as_the_manual_says(stack, tmp_path):
    stack.kubectl("create", "namespace", "monitoring")
    stack.kubectl("create", "serviceaccount", "prometheus", "--namespace=monitoring")
    for line in example("Access").splitlines():
        stack.run(*shlex.split(line))
    (tmp_path / "token").write_text(stack.kubectl("create", "token", "prometheus", "--namespace=monitoring"))
    (tmp_path / "ca.crt").write_text(stack.get("configmap/kube-root-ca.crt")["data"]["ca.crt"])
    nodes = {job: stack.nodes(None if job == "kube-proxy" else "control-plane") for job in JOBS}
    wanted = {(job, f"{stack.address(node)}:{JOBS[job][0]}") for job in JOBS for node in nodes[job]}

    with prometheus(tmp_path, stack.outputs["api_endpoint"]) as ask:

        def all_are_scraped():
            targets = ask("targets", state="active")["activeTargets"]
            found = [(each["labels"]["job"], each["scrapeUrl"].split("/")[2]) for each in targets]
            assert sorted(found) == sorted(wanted), (tmp_path / "server.log").read_text()[-3000:]
            assert not {each["scrapeUrl"]: each["lastError"] for each in targets if each["health"] != "up"}
            for job, (_, metric) in JOBS.items():
                series = ask("query", query=f"count by (job, instance) ({metric})")["result"]
                assert sum(each["metric"]["job"] == job for each in series) == len(nodes[job]), (job, series)
            return True

        eventually(all_are_scraped, 60, pause=1)

    unbound = {"Authorization": f"Bearer {stack.kubectl('create', 'token', 'default').strip()}"}
    for job, address in wanted:
        if job in ("kube-controller-manager", "kube-scheduler"):
            for headers in ({}, unbound):
                answer = get(f"https://{address}/metrics", headers=headers, verify=str(tmp_path / "ca.crt"))
                assert answer.status_code in (401, 403), (address, answer.status_code)
        if job == "kube-etcd":
            assert get(f"http://{address}/v3/kv/range").status_code == 404
