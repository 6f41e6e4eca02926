"""Who gets in, and what they can reach and read."""

import base64
import json
import re
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tests.support import checks
from tests.support.stack import eventually

CONTROLLER, WORKER = "day-control-1", "day-workers-1"
CLIENT, SERVING = "kubernetes.io/kube-apiserver-client-kubelet", "kubernetes.io/kubelet-serving"


def test_the_rule_for_the_metadata_address_stops_pods_and_not_the_node(stack):
    """No packet goes to that address: a copy of the node's rule gets another, which does answer."""
    chain = stack.ssh(WORKER, "/opt/kubewright/bin/nft list chain ip kubewright forwarding")
    assert "ip saddr 10.244.0.0/16 ip daddr 169.254.169.254 reject" in chain
    address = stack.address(CONTROLLER)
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


def test_a_secret_is_unreadable_in_etcd_and_audited(stack):
    checks.secret_is_encrypted(stack, CONTROLLER)
    logs = stack.ssh(CONTROLLER, "grep at-rest /var/log/kubernetes/audit.log")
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
    left = stack.get("secrets", "-n", "kube-system", f"--field-selector=type={secret['type']}")["items"]
    assert not left, "a join left its token behind"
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
    assert "nor its current join token" in request(stack, "borrowed", CONTROLLER, CLIENT, as_token)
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
    assert '"health":"true"' in stack.ssh(CONTROLLER, ask.format(f"{client}.crt", f"{client}.key"))
    # With its intermediate, which would do if etcd trusted the root.
    chained = f"cat {kubelet} /etc/kubernetes/pki/ca.crt >/run/chain; " + ask.format("/run/chain", kubelet)
    said = stack.ssh(CONTROLLER, chained, check=False)
    assert said.startswith("curl: (") and "health" not in said


def test_the_keys_in_the_user_data_are_retired(stack):
    user_data = stack.ssh(WORKER, "cat /config-drive/openstack/latest/user_data")
    login, host_key = (re.search(rf"{kind} (\S+)", user_data)[1] for kind in ("ssh-ed25519", "ecdsa-sha2-nistp256"))
    present = stack.ssh(
        WORKER, "cat /home/*/.ssh/authorized_keys /root/.ssh/authorized_keys /etc/ssh/*.pub", check=False
    )
    assert "ssh-ed25519" in present
    assert login not in present and host_key not in present
