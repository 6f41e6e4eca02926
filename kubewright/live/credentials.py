"""kubeconfigs: the administrator's, or a short-lived one for a person."""

import datetime
from collections.abc import Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from kubewright.base.errors import Failure
from kubewright.live.stack import LiveCluster
from kubewright.steps.stored_cluster import built

CLOCK_SLACK = datetime.timedelta(minutes=5)


def of_pool(cluster: LiveCluster, pool: str) -> str:
    if not (text := cluster.prior.pool_kubeconfigs.get(pool.lower())):
        raise Failure(f"the cluster has no pool stack {pool!r} yet; list it under `pool_stacks`, and run `pulumi up`")
    return text


def issue(cluster: LiveCluster, user: str, groups: Sequence[str], hours: float) -> str:
    for name in (user, *groups):
        if name.startswith("system:") or not 0 < len(name.encode()) <= 64:
            raise Failure(f"{name!r} cannot be issued; use 1 to 64 bytes, and no name that starts with `system:`")
    signer = built(cluster.prior.tls.get("admin"))
    issuer = x509.load_pem_x509_certificate(signer["caCertPem"].encode())
    issuer_key = serialization.load_pem_private_key(signer["caPrivateKeyPem"].encode(), None)
    assert isinstance(issuer_key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)  # An adopted CA has either.
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = [*(x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups)]
    certificate = (
        x509.CertificateBuilder()
        .subject_name(x509.Name([*subject, x509.NameAttribute(NameOID.COMMON_NAME, user)]))
        .issuer_name(issuer.subject)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - CLOCK_SLACK)
        .not_valid_after(now + datetime.timedelta(hours=hours))
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()), critical=False)
        .sign(issuer_key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return cluster.kubeconfig_of(user, certificate.public_bytes(pem).decode(), private.decode())
