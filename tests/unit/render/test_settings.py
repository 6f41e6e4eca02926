"""What the rendered files say."""

import itertools
import json
import tomllib
from dataclasses import replace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from kubewright.render import backups, containerd, control_plane, etcd, node, payloads, rbac
from kubewright.spec.model import Oidc
from tests.unit.render.samples import (
    CONTROLLER,
    KEYS,
    WORKER,
    content,
    environment_of,
    flags_of,
    public,
    seeded,
    settings_of,
    spec_of,
    view_of,
)

PROXY = {"http": "http://proxy.example.org:3128", "no_proxy": [".example.org", "localhost"]}
ISSUER = "https://id.example.org/"


def kubelet(spec, **facts):
    return json.loads(content(node.files(view_of(spec, WORKER, **facts)), "/kubelet/config.yaml"))


def api_server(spec):
    files = control_plane.files(view_of(spec, CONTROLLER))
    return flags_of(files, control_plane.API_SERVER), files


@seeded
@given(st.integers(1, 9), st.integers(0, 3), st.sampled_from([WORKER, CONTROLLER]))
def test_no_nodes_files_depend_on_other_workers(count, others, name):
    alone = spec_of({"count": 1}, proxy=PROXY)
    among = spec_of({"count": count}, {"aa": {"role": "worker", "count": others, "labels": {"a": "b"}}}, proxy=PROXY)
    assert public(among, name) == public(alone, name)


def test_more_controllers_restart_nothing_on_a_worker():
    def files(count):
        spec = spec_of(pools={"control": {"role": "control-plane", "count": count}})
        return set(node.files(view_of(spec, WORKER)))

    assert [(file.path, file.units) for file in files(5) - files(3)] == [("/etc/kubewright/api-servers", ())]


def test_the_cluster_is_never_reached_through_the_proxy():
    spec = spec_of(proxy=PROXY, api={"dns_name": "api.example.com"}, kubernetes={"cluster_domain": "k8s.internal"})
    files = node.files(view_of(spec, WORKER))
    environment = environment_of(files, containerd.UNIT)
    direct = environment["NO_PROXY"].split(",")
    assert environment["HTTP_PROXY"] == environment["HTTPS_PROXY"] == PROXY["http"]
    assert len(direct) == len(set(direct))
    assert {"localhost", "127.0.0.0/8", "10.0.0.0/24", "10.244.0.0/16", "10.96.0.0/16", "192.0.2.5"} <= set(direct)
    assert {".svc", ".k8s.internal", "api.example.com", ".example.org"} <= set(direct)
    for unit in (node.KUBELET, node.KUBE_PROXY, node.BALANCER, node.PODNET):
        assert environment_of(files, unit).keys() == {"PATH"}
        assert {"HTTPS_PROXY", "https_proxy"} <= set(settings_of(content(files, unit))["UnsetEnvironment"][0].split())


@pytest.mark.parametrize(("cgroup", "container"), list(itertools.product((1, 2), (False, True))))
def test_the_kubelet_and_containerd_have_one_cgroup_driver(cgroup, container):
    spec, facts = spec_of(), {"cgroup": cgroup, "container": container}
    config = tomllib.loads(content(node.files(view_of(spec, WORKER, **facts)), "/config.toml"))
    options = config["plugins"]["io.containerd.cri.v1.runtime"]["containerd"]["runtimes"]["runc"]["options"]
    driver = kubelet(spec, **facts)["cgroupDriver"]
    assert driver == ("systemd" if options["SystemdCgroup"] else "cgroupfs")
    assert (driver == "cgroupfs") == (container and cgroup == 1)


def test_the_host_may_swap_and_pods_only_when_asked():
    assert kubelet(spec_of())["failSwapOn"] is False
    assert "memorySwap" not in kubelet(spec_of())
    limited = {"memorySwap": {"swapBehavior": "LimitedSwap"}}
    assert limited.items() <= kubelet(spec_of({"kubelet": limited})).items()


def test_a_pools_kubelet_settings_go_over_the_clusters_key_by_key():
    shared = {"kubelet": {"maxPods": 50, "kubeReserved": {"cpu": "1", "memory": "1Gi"}}}
    settings = kubelet(spec_of({"kubelet": {"kubeReserved": {"cpu": "2"}}}, kubernetes=shared))
    assert (settings["maxPods"], settings["kubeReserved"]) == (50, {"cpu": "2", "memory": "1Gi"})


def test_pods_get_the_files_resolvers_else_the_hosts():
    assert kubelet(spec_of(), resolv_conf="/run/upstream")["resolvConf"] == "/run/upstream"
    spec = spec_of(network={"dns_servers": ["192.0.2.53"]})
    assert content(node.files(view_of(spec, WORKER)), kubelet(spec)["resolvConf"]) == "nameserver 192.0.2.53\n"


def test_oidc_is_off_until_asked_for_and_then_prefixes_every_name():
    def oidc_flags(spec):
        return {flag: value for flag, value in api_server(spec)[0].items() if flag.startswith("oidc-")}

    assert not oidc_flags(spec_of())
    assert oidc_flags(spec_of(kubernetes={"oidc": {"issuer_url": ISSUER, "client_id": "k", "groups_claim": "g"}})) == {
        "oidc-issuer-url": ISSUER,
        "oidc-client-id": "k",
        "oidc-username-claim": "sub",
        "oidc-username-prefix": "oidc:",
        "oidc-groups-claim": "g",
        "oidc-groups-prefix": "oidc:",
    }


def test_no_prefix_for_users_is_none_for_groups():
    oidc = {"issuer_url": ISSUER, "client_id": "k", "username_claim": "email", "groups_claim": "g", "prefix": "-"}
    flags = api_server(spec_of(kubernetes={"oidc": oidc}))[0]
    assert flags["oidc-username-prefix"] == "-" and "oidc-groups-prefix" not in flags


def test_the_oidc_providers_ca_goes_with_its_flag(tmp_path):
    (tmp_path / "ca.pem").write_text("the CA\n")
    spec = spec_of()
    oidc = Oidc(issuer_url=ISSUER, client_id="k", ca_file=tmp_path / "ca.pem")
    flags, files = api_server(replace(spec, kubernetes=replace(spec.kubernetes, oidc=oidc)))
    assert content(files, flags["oidc-ca-file"]) == "the CA\n"


def test_the_default_audit_policy_logs_every_use_of_secrets_and_no_body():
    flags, files = api_server(spec_of())
    rules = yaml.safe_load(content(files, flags["audit-policy-file"]))["rules"]
    assert rules[0] == {"level": "Metadata", "resources": [{"group": "", "resources": ["secrets"]}]}
    assert rules[-1] == {"level": "Metadata"}
    assert {rule["level"] for rule in rules} == {"Metadata", "None"}
    assert {"audit-log-path", "audit-log-maxage", "audit-log-maxbackup", "audit-log-maxsize"} <= flags.keys()


def test_a_users_audit_policy_goes_as_written_and_restarts_the_api_server(tmp_path):
    text = "# caf\u00e9\nkind: Policy\nrules: [{level: Request}]\n"
    (tmp_path / "policy.yaml").write_text(text, encoding="utf-8")
    flags, files = api_server(spec_of(kubernetes={"audit_policy": str(tmp_path / "policy.yaml")}))
    (policy,) = (file for file in files if file.path == flags["audit-policy-file"])
    assert (policy.content, policy.units) == (text, (control_plane.API_SERVER,))


def test_more_admission_plugins_keep_node_restriction():
    flags, _ = api_server(spec_of(kubernetes={"api_server_flags": {"enable-admission-plugins": "PodNodeSelector"}}))
    assert flags["enable-admission-plugins"] == "NodeRestriction,PodNodeSelector"


@pytest.mark.parametrize(
    "unit", [etcd.UNIT, control_plane.API_SERVER, control_plane.MANAGER, control_plane.SCHEDULER, node.KUBE_PROXY]
)
def test_a_file_that_a_flag_names_is_staged_and_restarts_that_unit(unit):
    view = view_of(spec_of(), CONTROLLER)
    files = [*etcd.files(view), *control_plane.files(view), *node.files(view)]
    keys = [*etcd.keys(KEYS), *control_plane.keys(KEYS, [("key1", "text")])]
    named = {value for value in flags_of(files, unit).values() if value.startswith("/etc/")}
    assert named and named <= {file.path for file in (*files, *keys) if unit in file.units}
    assert {file.mode for file in keys} == {"0600"}


def test_secret_files_and_logins_are_in_the_keys_alone():
    registries = {"docker.io": {"username": "u", "password_env": "P"}}
    spec = spec_of({"files": [{"path": "/etc/a", "content": "hush", "secret": True}]}, registries=registries)
    worker = view_of(spec, WORKER).node
    keys = payloads.keys(spec, worker, {"salt": "s"}, [], {"P": "hunter2"}).text
    assert "hush" in keys and "hunter2" in keys and "hush" not in public(spec, WORKER).text
    assert payloads.has_keys(spec, worker) and not payloads.has_keys(spec_of(), worker)


def test_each_member_backs_up_to_a_folder_of_its_own():
    s3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key_env": "A", "secret_key_env": "B"}
    files = backups.files(view_of(spec_of(backups={"s3": s3, "every_minutes": 90}), CONTROLLER))
    assert json.loads(content(files, "/backups.json"))["s3"]["folder"] == f"c/{CONTROLLER}/"
    assert settings_of(content(files, backups.TIMER))["OnUnitActiveSec"] == ["90min"]


def test_no_binding_lets_the_built_in_approver_sign_for_a_node():
    roles = [each["roleRef"]["name"] for each in rbac.objects("cluster-id") if "roleRef" in each]
    assert "system:node-bootstrapper" in roles
    assert not [role for role in roles if role.endswith("nodeclient")]
