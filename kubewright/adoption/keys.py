"""The CAs and keys of kubeadm's cluster. They leave its hosts for the stack's state alone."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from kubewright.adoption.found import API_SERVER, Host
from kubewright.remote.shell import Shell
from kubewright.state.adoption import GENERATION, ImportedKeys, KeyPair

PROVIDERS = ("identity", "aescbc", "aesgcm", "secretbox")
ENCRYPTION = "kube-apiserver --encryption-provider-config"


@dataclass
class Keys:
    pairs: dict[str, KeyPair] = field(default_factory=dict)
    providers: list[dict[str, Any]] = field(default_factory=lambda: [{"identity": {}}])
    #: Each with its subject.
    problems: list[tuple[str, str]] = field(default_factory=list)

    @property
    def imported(self) -> ImportedKeys:
        return ImportedKeys(self.pairs, json.dumps(self.providers))

    @property
    def certificates(self) -> dict[str, x509.Certificate]:
        cas = {name: pair.public for name, pair in self.pairs.items() if name != "service-account"}
        return {name: x509.load_pem_x509_certificate(text.encode()) for name, text in cas.items()}


def text_of(shell: Shell, path: str) -> str:
    """Empty if there is no such file."""
    return shell.output("sh", "-c", '[ ! -e "$0" ] || cat -- "$0"', path).decode(errors="replace") if path else ""


def ca_hash(certificate: x509.Certificate) -> str:
    return f"sha256:{hashlib.sha256(_public(certificate.public_key())).hexdigest()}"


def read(controller: Host, shell: Shell, members: list[tuple[Host, Shell]]) -> Keys:
    """Kubespray keeps the key of etcd's CA on its members, where kubeadm has it beside the others."""
    api, keys = controller.programs[API_SERVER], Keys()
    cas = {"kubernetes": "client-ca-file", "front-proxy": "requestheader-client-ca-file"}
    places = {name: [(shell, api.file(flag))] for name, flag in cas.items()}
    places["etcd"] = [(on, host.programs["etcd"].file("trusted-ca-file")) for host, on in members]
    for name, candidates in places.items():
        pairs = (KeyPair(text_of(on, path), text_of(on, _key_beside(path))) for on, path in candidates if path)
        if problem := _ca_problem(pair := next((each for each in pairs if each.key), KeyPair("", ""))):
            keys.problems.append((f"the {name} CA", problem))
        else:
            keys.pairs[name] = pair
    tokens = (text_of(shell, api.file(f"service-account-{kind}-file")) for kind in ("key", "signing-key"))
    pair = keys.pairs["service-account"] = KeyPair(*tokens)
    if not pair.key or "PRIVATE KEY" in pair.public:
        keys.problems.append(("the service-account key", "its public and its private half are not in a file each"))
    if text := text_of(shell, api.file("encryption-provider-config")):
        resources = _resources(text)
        keys.problems += [(ENCRYPTION, problem) for problem in _encryption_problems(resources)]
        keys.providers = resources[0].get("providers", []) if resources else []
    return keys


def _key_beside(certificate: str) -> str:
    stem, ending = posixpath.splitext(certificate)
    return f"{stem}-key.pem" if ending == ".pem" else f"{stem}.key"


def _public(key: Any) -> bytes:
    return bytes(key.public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo))


def _ca_problem(pair: KeyPair) -> str | None:
    if not pair.key:
        return "its key is not beside its certificate, and kubewright signs with it; put the key there"
    try:
        [certificate, *more] = x509.load_pem_x509_certificates(pair.public.encode())
        key = serialization.load_pem_private_key(pair.key.encode(), None)
    except (ValueError, TypeError):
        return "its certificate or its key is not PEM, or the key has a passphrase"
    if more:
        return "its file has several certificates, as in a rotation; finish that, so that one is left"
    if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
        return "its key is neither RSA nor ECDSA"
    return None if _public(key.public_key()) == _public(certificate.public_key()) else "its key is another CA's"


def _resources(text: str) -> list[dict[str, Any]]:
    try:
        return list(yaml.safe_load(text)["resources"])
    except (yaml.YAMLError, LookupError, TypeError):  # Its message would quote a key.
        return []


def _encryption_problems(resources: list[dict[str, Any]]) -> Iterator[str]:
    encrypted = [name for each in resources for name in each.get("resources", ())]
    if encrypted != ["secrets"]:
        yield (
            f"it is for {', '.join(encrypted) or 'nothing that can be read'}, and kubewright encrypts Secrets"
            " alone, so a rotation would lose the others; decrypt those first"
        )
    for provider in (provider for each in resources for provider in each.get("providers", ())):
        for kind in provider.keys() - set(PROVIDERS):
            yield f"it has the provider {kind}; move the Secrets to one of {', '.join(PROVIDERS)} first"
        for key in (provider.get("secretbox") or {}).get("keys", ()):
            if (number := re.fullmatch(r"key(\d+)", key["name"])) and int(number[1]) != GENERATION:
                yield f"its secretbox key has the name {key['name']}, as a later one of kubewright's has; rotate it"
