"""The whole graph, on the `local` and `ssh` back ends."""

import json
import re
from types import SimpleNamespace

import pulumi
import pytest
from pulumi.runtime.sync_await import _sync_await

from kubewright.base import snapshot
from kubewright.catalog import versions
from kubewright.render import user_data
from tests.graph.mocks import in_clear, up, value
from tests.graph.samples import cluster_file, host_key

# The SDK warns of its deprecated resources on import.
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

CONTROLLERS, WORKERS = ["c-control-1", "c-control-2", "c-control-3"], ["c-work-1", "c-work-2"]
SHARED_LEAVES = {
    "admin": "kubernetes",
    "apiserver-etcd-client": "etcd",
    "apiserver-kubelet-client": "kubernetes",
    "approver": "kubernetes",
    "controller-manager": "kubernetes",
    "front-proxy-client": "front-proxy",
    "operator": "kubernetes",
    "scheduler": "kubernetes",
}
OWN_LEAVES = {"apiserver": "kubernetes", "etcd-server": "etcd", "etcd-peer": "etcd"}


@pytest.fixture(scope="module", params=["local", "ssh"])
def stack(request, operators_machine):
    first = up(cluster_file(request.param))
    # A worker that sorts first, so that nothing may go by position.
    grown = up(cluster_file(request.param, workers=(0, 1, 2)), after=first)
    return SimpleNamespace(back_end=request.param, first=first, grown=grown)


def private_keys(inputs):
    return set(re.findall(r"<private ([^>]+)>", json.dumps(inputs)))


def test_the_ca_tree(stack):
    run = stack.first
    leaves = SHARED_LEAVES | {f"{node}/{leaf}": ca for node in CONTROLLERS for leaf, ca in OWN_LEAVES.items()}
    authorities = {f"{purpose}-ca-1": "root" for purpose in ("kubernetes", "etcd", "front-proxy")}
    assert run.of("SelfSignedCert") == {"root-ca-1"}
    assert run.of("LocallySignedCert") == {*leaves, *authorities}
    for name, issuer in (leaves | authorities).items():
        assert run[name]["caCertPem"] == f"<certificate {issuer}-ca-1>"
        assert run[name]["caPrivateKeyPem"] == f"<private {issuer}-ca-1-key>"
        assert run[name]["isCaCertificate"] == ("cert_signing" in run[name]["allowedUses"]) == (name in authorities)


def test_each_certificate_has_a_key_of_its_own(stack):
    run = stack.first
    for name in run.of("LocallySignedCert"):
        assert run[name]["certRequestPem"] == f"<request {name}-request>"
        assert run[f"{name}-request"]["privateKeyPem"] == f"<private {name}-key>"


def test_servers_admit_clients_by_their_own_intermediate_alone(stack):
    groups = json.loads(stack.first["c-control-1/files"]["stdin"].partition("\n")[2])["groups"].values()
    files = {path: file.get("lines") for group in groups for path, file in group["files"].items()}
    for file, ca in {"client-ca": "kubernetes", "etcd/ca": "etcd", "front-proxy-ca": "front-proxy"}.items():
        assert files[f"/etc/kubernetes/pki/{file}.crt"] == [f"<certificate {ca}-ca-1>"]
    assert files["/etc/kubernetes/pki/server-ca.crt"] == ["<certificate kubernetes-ca-1><certificate root-ca-1>"]


def agents_steps(run):
    return run.of("remote:Command") | {it for it in run.of("local:Command") if " agent." in run[it].get("create", "")}


def test_a_controller_gets_its_own_keys_and_the_signers_and_a_worker_none(stack):
    run = stack.first

    def sent_to(node):
        return private_keys([run[name]["stdin"] for name in run.on(node) & agents_steps(run)])

    shared = {f"{leaf}-key" for leaf in SHARED_LEAVES if leaf != "admin"} | {"kubernetes-ca-1-key", "service-account-1"}
    for node in CONTROLLERS:
        assert sent_to(node) == shared | {f"{node}/{leaf}-key" for leaf in OWN_LEAVES}
    assert not any(map(sent_to, WORKERS)) and not private_keys(run["pool/work/files"])
    in_local_steps = private_keys([run[name] for name in run.of("local:Command") - agents_steps(run)])
    assert all("login-key" in name for name in in_local_steps)


def test_each_local_machine_has_a_first_host_key_of_its_own_in_secret():
    run = up(cluster_file("local", workers=(1,), control={"nodes": ["1"]}))
    seeds = {json.loads(run[f"{node}/machine"]["stdin"])["first_host_key"] for node in ("c-control-1", "c-work-1")}
    assert len(seeds) == 2 and not [seed for seed in seeds if seed in json.dumps(in_clear(run.inputs))]


def test_no_step_of_the_agent_has_a_delete(stack):
    steps = agents_steps(stack.first)
    assert steps and not [name for name in steps if "delete" in stack.first[name]]


def test_no_node_leaves_when_the_whole_cluster_goes(stack):
    for node in CONTROLLERS + WORKERS:
        request = stack.first.requests[f"{node}/leave"]
        assert request.deletedWith.endswith("::cluster/identity") and request.deleteBeforeReplace


def test_no_private_key_is_in_a_plain_input_or_output(stack):
    for run in (stack.first, stack.grown):  # The second has read the state, where secrets are in clear.
        assert private_keys(run.inputs)
        assert not [name for name in run.inputs if re.search("<private |PRIVATE KEY", str(in_clear(run.inputs[name])))]
        assert _sync_await(run.cluster.kubeconfig.is_secret())
        assert not re.search("<private |PRIVATE KEY", value(run.cluster.ssh_config))


def test_a_preview_shows_the_public_files(stack):
    run = stack.first
    for name in (*CONTROLLERS, "pool/work"):
        assert "kubelet.service" in in_clear(run.inputs[f"{name}/files"])["stdin"]
    for node in WORKERS:
        assert in_clear(run.inputs[f"{node}/files"])["stdin"] == run[f"{node}/files"]["stdin"]
        assert run.arguments(f"{node}/join")["pool_files"] == run.arguments("pool/work/files")["digest"]
        assert "pool/work/files" in run.before(f"{node}/join")


def test_a_node_costs_few_resources(stack):
    worker = {"machine", "contact", "files", "join", "leave"}
    leaves = {f"{leaf}{part}" for leaf in OWN_LEAVES for part in ("", "-key", "-request")}
    controller = worker | leaves | {"keys", "etcd", "control-plane"}
    assert stack.first.on("c-control-2") == {f"c-control-2/{name}" for name in controller}
    assert stack.grown.inputs.keys() - stack.first.inputs.keys() == {f"c-work-0/{name}" for name in worker}


def test_a_node_costs_few_steps_that_connect_to_it(stack):
    """tests/e2e/day_one/test_connections.py counts what they make of it."""
    run = stack.first

    def connecting(node):
        local = (name for name in run.on(node) & run.of("local:Command") if run[name].get("create"))
        steps = {name for name in local if "target" in run.arguments(name)} | run.on(node) & run.of("remote:Command")
        return {name.partition("/")[2] for name in steps}

    worker = {"contact", "files", "join", *(["machine"] if stack.back_end == "ssh" else [])}
    assert connecting("c-work-1") == worker
    assert connecting("c-control-1") == worker | {"keys", "etcd", "control-plane"}


def test_a_destroy_meets_the_protection_first_and_the_expiry_last():
    run = up(cluster_file("local", protect=True))
    working = {name for name in run.of("Command") if run[name].get("create")}
    everything = {name for name, request in run.requests.items() if request.custom} - {"protection", "update/confirm"}
    assert everything <= run.before("protection")
    assert run.requests["protection"].protect and run.requests["update/confirm"].protect
    assert all("lifetime" in run.before(name) for name in working)
    assert not [name for name in run.on("c-control-1") if run.requests[name].protect]


def test_a_destroy_lets_go_of_the_keys_only_after_the_local_machines():
    run = up(cluster_file("local"))
    assert {"root-ca-1", "etcd-ca-1", "etcd-ca-1-key", "encryption-1"} <= run.before("site")
    assert "site" in run.before("c-work-1/machine")


def test_a_charts_network_comes_before_the_joins_and_holds_up_no_replacement():
    cilium = {"network": {"plugin": "cilium"}}
    first = up(cluster_file("local", **cilium))
    assert "addon/cilium" in first.before("c-work-1/join")
    assert {"c-work-1/join", "addon/cilium/ready"} <= first.before("dns") & first.before("addon/metrics-server")
    assert first.arguments("smoke-test")["policy"] == "required"
    again = up(cluster_file("local", control={"replace": {"1": 1}}, **cilium), after=first)
    assert "c-work-1/join" in again.before("c-control-1/machine") and "protection" in again.inputs


def test_every_connection_has_its_host_key_pinned(stack):
    run, local = stack.first, stack.back_end == "local"
    for node, number in zip(CONTROLLERS + WORKERS, (11, 12, 13, 21, 22), strict=True):
        permanent = f"ssh-ed25519 {node}/permanent" if local else host_key(number)
        seed = local and json.loads(run[f"{node}/machine"]["stdin"])["first_host_key"]
        first = user_data.public_host_key(seed) if local else permanent
        bastion = None if local else host_key(2)
        for name in run.on(node) & run.of("remote:Command"):
            connection = run[name]["connection"]
            assert (connection["hostKey"], connection.get("proxy", {}).get("hostKey")) == (permanent, bastion)
        for step in ("contact", "join", "leave", *([] if local else ["machine", "files"])):
            target = run.arguments(f"{node}/{step}")["target"]
            assert target["host_key"] == (first if step == "contact" else permanent)
            assert (target["bastion"] and target["bastion"]["host_key"]) == bastion
    assert all(name.partition("/")[0] in CONTROLLERS + WORKERS for name in run.of("remote:Command"))


def test_a_new_worker_changes_nothing_but_the_smoke_test(stack):
    first, grown = stack.first, stack.grown
    records = {"settings", *(["state-check"] if stack.back_end == "ssh" else [])}
    assert not [name for name in records if {"create", "update", "triggers"} & grown[name].keys()]
    changed = {name for name in first.inputs if first.inputs[name] != grown.inputs[name]}
    assert {name for name in changed if not name.startswith("update/")} == {"smoke-test", *records}
    assert not [name for name in grown.before("c-work-0/join") if name.partition("/")[0] in WORKERS]


def test_controllers_start_together_and_take_turns_from_the_first_change_to_a_node(stack):
    edited = up(cluster_file(stack.back_end, control={"labels": {"rack": "a"}}), after=stack.first)
    for step in ("etcd", "control-plane", "join"):
        assert f"c-control-1/{step}" not in stack.first.before(f"c-control-2/{step}")
        assert f"c-control-1/{step}" not in stack.grown.before(f"c-control-2/{step}")
        assert {f"c-control-1/{step}", f"c-control-2/{step}"} <= edited.before(f"c-control-3/{step}")


def test_the_first_controller_is_replaced_after_the_others_steps(stack):
    run = up(cluster_file(stack.back_end, control={"replace": {"1": 1}}), after=stack.first)
    assert {"c-control-2/join", "c-control-3/join"} <= run.before("c-control-1/machine")


def test_an_unsafe_change_is_refused(stack):
    with pytest.raises(pulumi.RunError, match=r"network\.pods: cannot change"):
        up(cluster_file(stack.back_end, network={"pods": "10.32.0.0/16"}), after=stack.first)


def at(step, *names):
    return {"rotation": {name: {"generation": 2, "step": step} for name in names}}


def test_a_rotation_retires_the_keys_under_its_ca_and_no_others():
    first = up(cluster_file("local"))
    trusted = up(cluster_file("local", **at("trust", "etcd_ca", "ssh_key")), after=first)
    signed = up(cluster_file("local", **at("sign", "etcd_ca", "ssh_key")), after=trusted)
    assert first.of("PrivateKey") < trusted.of("PrivateKey")
    leaves = ["apiserver-etcd-client", *(f"{node}/etcd-{use}" for node in CONTROLLERS for use in ("server", "peer"))]
    retired = {"first-login-key", *(f"{leaf}-key" for leaf in leaves)}
    assert first.of("PrivateKey") - signed.of("PrivateKey") == retired
    assert not private_keys(signed.inputs) & retired


def test_the_new_root_never_signs_a_ca_that_is_being_retired():
    run = up(cluster_file("local"))
    for step in ("trust", "sign"):
        run = up(cluster_file("local", **at(step, "root_ca", "kubernetes_ca")), after=run)
    signers = {name: run[name]["caCertPem"] for name in ("kubernetes-ca-1", "kubernetes-ca-2", "etcd-ca-1")}
    old, new = "<certificate root-ca-1>", "<certificate root-ca-2>"
    assert signers == {"kubernetes-ca-1": old, "kubernetes-ca-2": new, "etcd-ca-1": new}


def test_a_restore_to_an_earlier_encryption_key_keeps_the_later_one(monkeypatch):
    run = up(cluster_file("local", **at("drop", "encryption_key")))
    order = {"file": "first.db", "sha256": "0", "cluster_token": "again", "revision_bump": "1"}
    order |= {"cluster_id": run.arguments("etcd-bootstrap")["cluster_id"], "key": 1}
    with monkeypatch.context() as patch:
        patch.setenv(snapshot.ORDER, json.dumps(order))
        run = up(cluster_file("local"), after=run)
    assert "encryption-2" in run.inputs and "key2" not in run["c-control-1/keys"]["stdin"]
    assert "encryption-2" in up(cluster_file("local"), after=run).inputs


def test_a_new_etcd_comes_after_a_snapshot_and_an_unsupported_step_is_refused(stack, monkeypatch):
    monkeypatch.setitem(versions.VERSIONS, "etcd", "3.6.99")
    run = up(cluster_file(stack.back_end), after=stack.first)
    assert run["upgrade-snapshot"] != stack.first["upgrade-snapshot"]
    assert all("upgrade-snapshot" in run.before(f"{node}/etcd") for node in CONTROLLERS)
    for version in ("3.5.21", "3.8.0"):
        monkeypatch.setitem(versions.VERSIONS, "etcd", version)
        with pytest.raises(pulumi.RunError, match=f"cannot go to this kubewright's {version}"):
            up(cluster_file(stack.back_end), after=stack.first)


def test_a_joining_member_is_told_only_of_those_that_the_user_removed():
    first = up(cluster_file("local"))
    swapped = cluster_file("local", control={"nodes": ["1", "2", "4"]})
    run = up(swapped, after=first)
    leaving = json.loads(run["c-control-4/etcd"]["stdin"])["etcd"]["leaving"]
    assert leaving == [first.arguments("c-control-3/leave")["address"]]
    assert up(swapped, after=run)["c-control-4/etcd"] == run["c-control-4/etcd"]


def test_a_worker_with_a_registry_login_gets_it_in_secret_and_no_key():
    login = {"docker.io": {"username": "u", "password_env": "REGISTRY_PASSWORD"}}
    run = up(cluster_file("local", workers=(1,), control={"nodes": ["1"]}, registries=login))
    assert "hunter2" in run["c-work-1/keys"]["stdin"] and not private_keys(run["c-work-1/keys"]["stdin"])
    assert "hunter2" not in json.dumps(in_clear(run.inputs))


def test_the_gateway_comes_after_its_addresses_and_new_ones_change_one_step():
    def file(*addresses):
        return cluster_file("ssh", addons={"gateway": True, "load_balancer": {"addresses": list(addresses)}})

    first = up(file("192.0.2.200"))
    assert "addon/load-balancer" in first.before("addon/gateway/removal")
    assert "addresses" not in first.arguments("addon/metrics-server")
    again = up(file("192.0.2.200", "192.0.2.208/30"), after=first)
    assert again.arguments("addon/load-balancer")["addresses"] == ["192.0.2.200-192.0.2.200", "192.0.2.208-192.0.2.211"]
    assert again.arguments("addon/gateway") == first.arguments("addon/gateway")
