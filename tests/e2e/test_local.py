"""Three controllers and two workers on this machine, from a killed first run to a clean destroy."""

import base64
import json
import re
import subprocess
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from kubewright.local.site import Site
from tests.support import checks, host, leaks
from tests.support.stack import SECRET, Stack, changed, eventually

CONTROLLERS = ["ha-control-1", "ha-control-2", "ha-control-3"]
WORKER, OTHER_WORKER = WORKERS = ["ha-workers-1", "ha-workers-2"]
CLIENT, SERVING = "kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"
#: It stands where a network's agent would. The test writes the file that such an agent does.
NETWORK_CHART = """
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: wires}
spec:
  selector: {matchLabels: {app: wires}}
  template:
    metadata: {labels: {app: wires}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      containers: [{name: main, image: "{{ .Values.image }}", imagePullPolicy: Never, args: [sleep]}]
"""


@pytest.fixture(scope="module")
def before():
    return host.footprint()


@pytest.fixture(scope="module")
def stack(new_stack, before):
    workers = {"role": "worker", "count": 2, "labels": {"tier": "web"}, "taints": ["spot=yes:PreferNoSchedule"]}
    stack = new_stack(
        "ha", {"local": {}, "pools": {"control": {"role": "control-plane", "count": 3}, "workers": workers}}
    )
    stack.kill_up_at(r"/etcd created")
    stack.up()
    yield stack
    destroy_leaves_nothing_even_with_a_machine_dead(stack, before)


def test_a_killed_up_is_finished_by_the_next_with_every_node_ready(stack):
    assert checks.ready_nodes(stack) == {*CONTROLLERS, *WORKERS}
    members = json.loads(stack.etcdctl(CONTROLLERS[0], "member list -w json"))["members"]
    assert sorted(member["name"] for member in members) == CONTROLLERS
    assert re.search(r"Done after: machines \d+ s, .*, control plane \d+ s, .*proof \d+ s", stack.printed)


def test_a_second_preview_is_empty(stack):
    assert "unchanged" in stack.pulumi("preview", "--expect-no-changes").stdout


def test_nodes_carry_their_pools_labels_and_taints(stack):
    worker, controller = stack.get("node", WORKER), stack.get("node", CONTROLLERS[0])
    assert worker["metadata"]["labels"]["tier"] == "web"
    assert worker["spec"]["taints"] == [{"key": "spot", "value": "yes", "effect": "PreferNoSchedule"}]
    assert [taint["key"] for taint in controller["spec"]["taints"]] == ["node-role.kubernetes.io/control-plane"]


def test_a_service_answers_by_name_from_another_node(stack):
    checks.kubelets_are_verified(stack)
    checks.service_answers(stack, WORKER, OTHER_WORKER)


def test_the_rule_for_the_metadata_address_stops_pods_and_not_the_node(stack):
    """No packet goes to that address: a copy of the node's rule gets another, which does answer."""
    chain = stack.ssh(WORKER, "/opt/kubewright/bin/nft list chain ip kubewright forwarding")
    assert "ip saddr 10.244.0.0/16 ip daddr 169.254.169.254 reject" in chain
    address = stack.address(OTHER_WORKER)
    url = f"http://{address}:10256/healthz"
    stack.apply(checks.pod("curious", "sleep", node=WORKER))
    stack.kubectl("wait", "--for=condition=Ready", "pod/curious", "--timeout=90s")
    fetch = ("kubectl", "exec", "curious", "--", "/probe", "get", url, "2")
    assert "lastUpdated" in stack.run(*fetch).stdout
    copy = chain.replace("169.254.169.254", address).replace("table ip kubewright", "table ip copy")
    stack.ssh(WORKER, f"/opt/kubewright/bin/nft -f - <<END\n{copy}END")
    assert "refused" in stack.run(*fetch, check=False).stdout
    assert "lastUpdated" in stack.ssh(WORKER, f"curl -s {url}; /opt/kubewright/bin/nft delete table ip copy")
    stack.kubectl("delete", "pod/curious", "--wait=false")


def test_a_throwaway_cluster_with_its_own_network_lives_beside_it_and_is_reaped(stack, tmp_path):
    one_node = {"all": {"role": "control-plane", "count": 1}}
    cluster = {
        "ttl": "2h",
        "local": {},
        "addons": {"metrics_server": False},
        "network": {"plugin": "none"},
        "pools": one_node,
    }
    other = Stack(tmp_path, "brief", cluster, stack.shared_state())

    def reap(*options):
        return {
            each["stack"]: each["result"] for each in json.loads(other.kubewright("reap", "--json", *options).stdout)
        }

    try:
        assert "NotReady until you install a pod network" in other.up()
        assert checks.ready_nodes(other) == set()
        assert "169.254.169.254 reject" in other.ssh("brief-all-1", "/opt/kubewright/bin/nft list table ip kubewright")
        chart = other.folder / "config/wires"
        (chart / "templates").mkdir(parents=True)
        (chart / "Chart.yaml").write_text("apiVersion: v2\nname: wires\nversion: 1.0.0\n")
        (chart / "templates/all.yaml").write_text(NETWORK_CHART)
        wires = {"path": "wires", "before_nodes": True, "values": {"image": "localhost/absent:1"}}
        other.cluster["addons"]["charts"] = {"wires": wires}
        assert "brief-all-1 cannot pull the image localhost/absent:1" in other.refused("up")
        wires["values"]["image"] = checks.PROBE
        ipam = {"type": "host-local", "subnet": "10.244.0.0/24"}
        plugin = {"type": "bridge", "bridge": "own0", "isDefaultGateway": True, "ipam": ipam}
        network = json.dumps({"cniVersion": "1.0.0", "name": "own", "plugins": [plugin]})
        other.ssh("brief-all-1", f"mkdir -p /etc/cni/net.d; echo '{network}' >/etc/cni/net.d/10-own.conflist")
        assert reap() == {"brief": "alive"}
        other.cluster["ttl"] = "1s"
        said = other.up()
        assert {"addon/wires/ready", "dns", "proof"} <= changed(said) and "NotReady" not in said
        assert reap("--dry-run") == {"brief": "expired"} and checks.all_ready(other)
        assert reap() == {"brief": "destroyed"} and Site.named("brief") is None
    finally:
        if site := Site.named("brief"):
            site.down()
    assert checks.all_ready(stack)


def test_a_secret_is_unreadable_in_etcd_and_audited(stack):
    checks.secret_is_encrypted(stack, CONTROLLERS[0])
    logs = "".join(stack.ssh(node, "grep at-rest /var/log/kubernetes/audit.log", check=False) for node in CONTROLLERS)
    assert '"verb":"create"' in logs
    assert "swordfish" not in logs


def test_openssl_clients_accept_the_kubeconfigs_and_the_pods_ca(stack):
    embedded = json.loads(stack.outputs["kubeconfig"])["clusters"][0]["cluster"]["certificate-authority-data"]
    for ca in (base64.b64decode(embedded).decode(), stack.get("configmap/kube-root-ca.crt")["data"]["ca.crt"]):
        (stack.folder / "ca.crt").write_text(ca)
        url = f"{stack.outputs['api_endpoint']}/readyz"
        assert stack.run("curl", "-sS", "--noproxy", "*", "--cacert", "ca.crt", url).stdout == "ok"


def request(stack, name, node, signer, credential, addresses=()):
    """Files a CSR for `node` with that credential, and returns what the approver made of it."""
    subject = [(NameOID.ORGANIZATION_NAME, "system:nodes"), (NameOID.COMMON_NAME, f"system:node:{node}")]
    builder = x509.CertificateSigningRequestBuilder(x509.Name([x509.NameAttribute(*part) for part in subject]))
    if addresses:
        names = [x509.IPAddress(ip_address(address)) for address in addresses]
        builder = builder.add_extension(x509.SubjectAlternativeName(names), critical=False)
    pem = builder.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256()).public_bytes(
        serialization.Encoding.PEM
    )
    usages = ["digital signature", "client auth" if signer == CLIENT else "server auth"]
    spec = {"request": base64.b64encode(pem).decode(), "signerName": signer, "usages": usages}
    manifest = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": name}}
    config = json.loads(stack.outputs["kubeconfig"])
    config["users"][0]["user"] = credential
    (stack.folder / "requester").write_text(json.dumps(config))
    text = json.dumps({**manifest, "spec": spec})
    eventually(lambda: stack.kubectl("--kubeconfig=requester", "create", "--validate=false", "-f", "-", stdin=text), 20)

    def verdict():
        seen = stack.get("csr", name)
        reason = seen["metadata"].get("annotations", {}).get("kubewright.io/not-approved")
        return "signed" if seen["status"].get("certificate") else reason

    return eventually(verdict)


def test_only_requests_that_match_the_inventory_are_signed(stack):
    token = {"token-id": "abcdef", "token-secret": "0" * 16, "usage-bootstrap-authentication": "true"}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token"}
    metadata = {"name": "bootstrap-token-abcdef", "namespace": "kube-system"}
    assert not stack.get("secrets", "-n", "kube-system")["items"], "a join left its token behind"
    stack.apply(
        {
            **secret,
            "metadata": metadata,
            "stringData": {**token, "auth-extra-groups": "system:bootstrappers:kubewright"},
        }
    )
    inventory = ("patch", "-n", "kubewright-system", "configmap", WORKER, "--type=merge", "-p")
    stack.kubectl(*inventory, '{"data": {"tokenID": "abcdef"}}')
    as_token = {"token": "abcdef." + "0" * 16}
    pem = base64.b64encode(stack.ssh(WORKER, "cat /var/lib/kubelet/pki/kubelet-client-current.pem").encode()).decode()
    as_node = {"client-certificate-data": pem, "client-key-data": pem}
    own = stack.address(WORKER)

    assert "not in the inventory" in request(stack, "unknown", "stranger", CLIENT, as_token)
    assert "nor its current join token" in request(stack, "borrowed", OTHER_WORKER, CLIENT, as_token)
    assert "192.0.2.7" in request(stack, "foreign", WORKER, SERVING, as_node, [own, "192.0.2.7"])
    assert request(stack, "own-token", WORKER, CLIENT, as_token) == "signed"
    assert request(stack, "renewal", WORKER, SERVING, as_node, [own]) == "signed"
    # The signer has been through the later ones, so it had its chance.
    assert [stack.get("csr", name)["status"] for name in ("unknown", "borrowed", "foreign")] == [{}] * 3
    assert "borrowed" in stack.kubewright("doctor", check=False).stdout
    stack.kubectl(*inventory, '{"data": {"tokenID": null}}')
    stack.kubectl("delete", "csr", "unknown", "borrowed", "foreign")
    stack.kubectl("delete", "-n", "kube-system", "secret/bootstrap-token-abcdef")


def test_a_kubelets_certificate_does_not_open_etcd(stack):
    ask = "curl -sS --cacert /etc/kubernetes/pki/etcd/ca.crt --cert {} --key {} https://127.0.0.1:2379/health 2>&1"
    client = "/etc/kubernetes/pki/apiserver-etcd-client"
    kubelet = "/var/lib/kubelet/pki/kubelet-client-current.pem"
    assert '"health":"true"' in stack.ssh(CONTROLLERS[0], ask.format(f"{client}.crt", f"{client}.key"))
    # With its intermediate, which would do if etcd trusted the root.
    chained = f"cat {kubelet} /etc/kubernetes/pki/ca.crt >/run/chain; " + ask.format("/run/chain", kubelet)
    said = stack.ssh(CONTROLLERS[0], chained, check=False)
    assert said.startswith("curl: (") and "health" not in said


def test_the_keys_in_the_user_data_are_retired(stack):
    user_data = stack.ssh(WORKER, "cat /config-drive/openstack/latest/user_data")
    login, host_key = (re.search(rf"{kind} (\S+)", user_data)[1] for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256"))
    present = stack.ssh(
        WORKER, "cat /home/*/.ssh/authorized_keys /root/.ssh/authorized_keys /etc/ssh/*.pub", check=False
    )
    assert "ssh-ed25519" in present
    assert login not in present and host_key not in present


@pytest.mark.soak
def test_a_team_key_comes_and_goes_and_a_wrong_host_key_stops_the_run(stack):
    stack.run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", "colleague")
    (stack.folder / "theirs").write_text(
        re.sub(r"IdentityFile .*", "IdentityFile colleague", stack.outputs["ssh_config"])
    )

    def lets_in(node):
        return not stack.run("ssh", "-F", "theirs", "-o", "BatchMode=yes", node, "true", check=False).returncode

    key = "/etc/ssh/ssh_host_ed25519_key"
    stack.ssh(
        WORKER,
        f"cp {key} /root/key; ssh-keygen -qt ed25519 -N '' -f /root/new; cp /root/new {key}; systemctl reload ssh",
    )
    stack.cluster["authorized_keys"] = [(stack.folder / "colleague.pub").read_text().strip()]
    assert "host key mismatch" in stack.refused("up")
    assert "[host-key-mismatch]" in stack.kubewright("doctor", check=False).stdout
    assert "colleague" not in (stack.container(WORKER).disk / "var/lib/kubewright/staged/files.json").read_text()
    stack.kubewright("local", "stop", WORKER)
    disk = stack.container(WORKER).disk
    (disk / key[1:]).write_bytes((disk / "root/key").read_bytes())
    stack.kubewright("local", "start")
    stack.up()
    assert lets_in(WORKER) and lets_in(CONTROLLERS[0])

    del stack.cluster["authorized_keys"]
    assert changed(stack.up()) == {"settings", *(f"{node}/files" for node in stack.nodes())}
    assert not lets_in(WORKER) and not lets_in(CONTROLLERS[0])


def lease(stack, node):
    return stack.get("-n", "kube-node-lease", "lease", node)["spec"]["renewTime"]


@pytest.mark.parametrize(
    "controller", [CONTROLLERS[0], *(pytest.param(each, marks=pytest.mark.soak) for each in CONTROLLERS[1:])]
)
def test_the_api_and_the_workers_outlive_any_one_controller(stack, controller):
    stack.container(controller).stop()
    try:
        eventually(
            lambda: stack.kubectl("--request-timeout=3s", "annotate", "--overwrite", "ns/default", f"off={controller}")
        )
        # A lease renewed from now on went through a survivor, so the node will stay Ready.
        renewed = eventually(lambda: {node: lease(stack, node) for node in WORKERS})
        eventually(lambda: all(lease(stack, node) > renewed[node] for node in WORKERS), 35, pause=1)
        assert checks.ready_nodes(stack) >= set(WORKERS)
    finally:
        stack.container(controller).start()
    eventually(lambda: stack.ssh(controller, "curl -sfk https://127.0.0.1:6443/readyz"), pause=1)
    eventually(lambda: checks.all_ready(stack) and stack.kubewright("doctor"), pause=1)


@pytest.mark.soak
def test_the_cluster_returns_after_every_node_is_rebooted(stack):
    started = "systemctl show --value -p UserspaceTimestampMonotonic"
    booted = {node: stack.ssh(node, started) for node in stack.nodes()}
    for node in stack.nodes():
        # As DHCP does on some clouds.
        stack.ssh(node, f"echo {node.upper()}.novalocal >/etc/hostname; systemctl --no-block reboot", check=False)
    eventually(lambda: all(stack.ssh(node, started) != booted[node] for node in stack.nodes()), 180, pause=2)
    eventually(lambda: stack.kubewright("doctor"), 180, pause=2)
    assert checks.all_ready(stack)
    checks.service_answers(stack, OTHER_WORKER, WORKER)


def test_doctor_shows_drift_and_repair_mends_it(stack):
    stack.ssh(WORKER, "echo '# mine' >>/var/lib/kubelet/config.yaml; systemctl stop kube-proxy")
    found = stack.kubewright("doctor", check=False)
    assert found.returncode == 1
    assert f"{WORKER}: /var/lib/kubelet/config.yaml is not as kubewright wrote it [file-changed]" in found.stdout
    assert f"{WORKER}: kube-proxy.service is inactive [unit-not-running]" in found.stdout
    stack.kubewright("repair", WORKER)
    assert json.loads(stack.kubewright("doctor", "--json").stdout) == []


def test_status_ssh_and_kubeconfig(stack):
    status = json.loads(stack.kubewright("status", "--json").stdout)
    assert {node["name"]: node["state"] for node in status["nodes"]} == dict.fromkeys(stack.nodes(), "Ready")
    assert status["nodes"][0]["certificates_expire"][:10] in stack.kubewright("status").stdout
    assert stack.kubewright("ssh", WORKER, "sudo", "cat", "/var/lib/kubewright/name").stdout == f"{WORKER}\n"
    assert stack.kubewright("kubeconfig").stdout == stack.outputs["kubeconfig"]
    issued = stack.kubewright("kubeconfig", "--user", "dana", "--group", "dev", "--group", "ops", "--hours", "2").stdout
    (stack.folder / "dana").write_text(issued)
    who = json.loads(stack.kubectl("--kubeconfig=dana", "auth", "whoami", "-o", "json"))["status"]["userInfo"]
    assert (who["username"], set(who["groups"])) == ("dana", {"dev", "ops", "system:authenticated"})


def test_the_support_bundle_holds_journals_and_no_secret(stack):
    leak = "cd /etc/kubernetes; base64 -w0 pki/sa.key; echo; sed -n 2p pki/ca.key; grep -i '\"secret\"' encryption.yaml"
    stack.ssh(CONTROLLERS[0], f"({leak}; echo abcdef.0123456789abcdef) | systemd-cat -t {leaks.PLANTED}")
    secrets = leaks.Secrets.of(stack)
    assert secrets.found_in({"": stack.ssh(CONTROLLERS[0], f"journalctl --sync; journalctl -at {leaks.PLANTED}")})
    texts = leaks.in_a_support_bundle(stack)
    assert "[redacted]" in texts[f"bundle/{CONTROLLERS[0]}/journal.txt"]
    assert WORKER in texts["bundle/cluster/nodes.txt"]
    assert secrets.found_in(texts) == []
    assert not SECRET.findall("".join(texts.values()))


def test_no_secret_shows_in_output_or_state(stack):
    checks.no_secret_shows(stack)


def destroy_leaves_nothing_even_with_a_machine_dead(stack, before):
    assert {kind.split()[0] for kind in host.footprint() - before} == {"mount", "link", "folder", "cgroup", "process"}
    stack.container(CONTROLLERS[0]).stop()
    stack.destroy()
    assert host.footprint() - before == set()
    assert Site.named("ha") is None
    assert stack.address(WORKER) not in subprocess.check_output(["ip", "route"], text=True)
