"""Makes a cluster's certificates old. The shortest lifetime that the provider issues is an hour: too long to wait."""

import datetime
import json

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

KUBELET_CERTIFICATES = (
    "/var/lib/kubelet/pki/kubelet-client-current.pem",
    "/var/lib/kubelet/pki/kubelet-server-current.pem",
)


def _resigned(pem, ca_key, end):
    old = x509.load_pem_x509_certificate(pem.encode())
    start = end - (old.not_valid_after_utc - old.not_valid_before_utc)
    builder = x509.CertificateBuilder(old.issuer, old.subject, old.public_key(), old.serial_number + 1)
    builder = builder.not_valid_before(start).not_valid_after(end)
    for extension in old.extensions:
        builder = builder.add_extension(extension.value, extension.critical)
    certificate = builder.sign(serialization.load_pem_private_key(ca_key.encode(), None), hashes.SHA256())
    return certificate.public_bytes(serialization.Encoding.PEM).decode()


def age(stack, left, kubelets):
    """Every leaf, in the state and on the nodes, becomes one that was issued so long ago that it has `left` to live."""
    end = datetime.datetime.now(datetime.UTC).replace(microsecond=0) + left
    state = json.loads(stack.run("pulumi", "stack", "export", "--show-secrets", merged=False).stdout)
    signers = {}
    for resource in state["deployment"]["resources"]:
        outputs = resource.get("outputs", {})
        if resource["type"].endswith(":LocallySignedCert") and not outputs["isCaCertificate"]:
            signers[resource["urn"].rpartition("/")[2]] = key = json.loads(outputs["caPrivateKeyPem"]["plaintext"])
            outputs["certPem"] = _resigned(outputs["certPem"], key, end)
            outputs["validityEndTime"] = end.isoformat()
    stack.run("pulumi", "stack", "import", stdin=json.dumps(state))
    for node in stack.nodes():
        files = {}
        if node in stack.nodes("control-plane"):
            names = {"etcd/server": "etcd-server", "etcd/peer": "etcd-peer", "apiserver": "apiserver"}
            names |= {name: name for name in signers if name != "admin" and name not in names.values()}
            files = {f"/etc/kubernetes/pki/{file}.crt": signers[name] for file, name in names.items()}
        files |= dict.fromkeys(KUBELET_CERTIFICATES if kubelets else (), signers["admin"])
        texts = stack.ssh(node, "".join(f"cat {path}; echo ==; " for path in files)).split("\n==\n")
        script = []
        for (path, key), text in zip(files.items(), texts, strict=False):
            leaf, mark, rest = text.partition("-----END CERTIFICATE-----")
            script.append(f"cat >{path} <<'END'\n{_resigned(leaf + mark, key, end).strip()}{rest}\nEND")
        stack.ssh(node, "\n".join(script))
    return end
