"""What the API lets the holder of a kubelet's certificate do."""

import base64
import json
import secrets

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

from tests.support.stack import eventually


class Kubelet:
    def __init__(self, stack, node, pem):
        """`pem` holds the certificate and its key."""
        self.stack, self.node = stack, node
        config, data = json.loads(stack.outputs["kubeconfig"]), base64.b64encode(pem.encode()).decode()
        config["users"][0]["user"] = {"client-certificate-data": data, "client-key-data": data}
        self._config = stack.folder / f"kubelet-{secrets.token_hex(4)}"
        self._config.write_text(json.dumps(config))

    def kubectl(self, *arguments, manifest=None):
        command = ("kubectl", "--request-timeout=20s", f"--kubeconfig={self._config}", *arguments)
        return self.stack.run(*command, stdin=manifest and json.dumps(manifest), check=False)

    def create(self, manifest):
        return self.kubectl("create", "--validate=false", "-f", "-", manifest=manifest)

    def register(self):
        return self.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": self.node}})

    def renew(self):
        """Returns the kubelet with its next certificate, or the reason why there is none."""
        key, pem = ec.generate_private_key(ec.SECP256R1()), serialization.Encoding.PEM
        parts = [(NameOID.ORGANIZATION_NAME, "system:nodes"), (NameOID.COMMON_NAME, f"system:node:{self.node}")]
        subject = x509.Name([x509.NameAttribute(*part) for part in parts])
        request = x509.CertificateSigningRequestBuilder(subject).sign(key, hashes.SHA256()).public_bytes(pem)
        name = f"renewal-{secrets.token_hex(4)}"
        spec = {
            "request": base64.b64encode(request).decode(),
            "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
            "usages": ["digital signature", "client auth"],
        }
        kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
        if (filed := self.create({**kind, "metadata": {"name": name}, "spec": spec})).returncode:
            return filed.stdout

        def verdict():
            seen = self.stack.get("csr", name)
            if issued := seen["status"].get("certificate"):
                private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
                return Kubelet(self.stack, self.node, (base64.b64decode(issued) + private).decode())
            return seen["metadata"].get("annotations", {}).get("kubewright.io/not-approved")

        try:
            return eventually(verdict)
        finally:
            self.stack.kubectl("delete", "csr", name)
