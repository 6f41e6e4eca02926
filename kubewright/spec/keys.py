"""Checks of SSH keys, and of the files that a cluster file names. No message quotes a key."""

import os
from pathlib import Path

from kubewright.base import private_keys
from kubewright.spec.problems import quoted

_LONGEST_KEY = 1 << 16
_FIX = "paste one line of a .pub file: the type, the key, and a comment if you like"


def public_key(text: str) -> str:
    from cryptography.exceptions import UnsupportedAlgorithm
    from cryptography.hazmat.primitives.serialization import load_ssh_public_key

    if "PRIVATE KEY" in text:
        raise ValueError(f"is a private key, {_FIX}")
    words = text.split(maxsplit=2)
    if words[0] == "ssh-dss" or words[0].endswith("-cert-v01@openssh.com"):
        raise ValueError("is a DSA key or a certificate, give a plain ed25519, ECDSA or RSA public key")
    try:
        load_ssh_public_key(" ".join(words[:2]).encode())
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        raise ValueError(f"is not an OpenSSH public key with nothing before its type, {_FIX}") from None
    if words[2:] and " AAAA" in words[2]:
        raise ValueError("holds more than one key, give each key an entry of its own")
    return " ".join(words)


def existing_file(path: Path) -> Path:
    if not os.path.isfile(path):
        state = "is not a file" if os.path.exists(path) else "does not exist"
        raise ValueError(f"{quoted(path)} {state}, give a file's path, absolute or from the cluster file's folder")
    if not os.access(path, os.R_OK):
        raise ValueError(f"{quoted(path)} cannot be read, fix its permissions")
    return path


def key_file(path: Path) -> Path:
    """OpenSSH alone reads it, and may need the agent for it."""
    with existing_file(path).open("rb") as file:
        content = file.read(_LONGEST_KEY).strip()
    if not (b"PRIVATE KEY-----" in content or content.startswith((b"ssh-", b"ecdsa-", b"sk-"))):
        raise ValueError(f"{quoted(path)} is not one of OpenSSH's keys, name one like ~/.ssh/id_ed25519")
    return path


def certificate_file(path: Path) -> Path:
    from cryptography import x509

    content = existing_file(path).read_bytes()
    if b"PRIVATE KEY" in content:
        raise ValueError(f"{quoted(path)} holds a private key that would go to every node, give the certificate alone")
    _refuse_key(path, "give the certificate alone")
    try:
        x509.load_pem_x509_certificates(content)
    except (ValueError, x509.InvalidVersion):
        fix = "convert it with `openssl x509 -inform der` if it is binary"
        raise ValueError(f"{quoted(path)} is not a PEM certificate file, {fix}") from None
    return path


def audit_policy(path: Path) -> Path:
    import yaml

    try:
        policy = yaml.safe_load(existing_file(path).read_text(encoding="utf-8"))
    except (yaml.YAMLError, UnicodeDecodeError, RecursionError):
        policy = None
    if not isinstance(policy, dict) or policy.get("kind") != "Policy" or not policy.get("rules"):
        raise ValueError(f"{path} is not an audit policy, give a UTF-8 YAML file with `kind: Policy` and `rules`")
    _refuse_key(path, "take it out")
    return path


def _refuse_key(path: Path, fix: str) -> None:
    if line := private_keys.line_of(path.read_bytes()):
        raise ValueError(f"line {line} of {quoted(path)} holds a private key that would go to nodes in clear, {fix}")


def manifest_path(path: Path) -> Path:
    """`manifests.files` judges what a folder holds."""
    if not os.path.exists(path):
        fix = "give the path of a file or a folder, absolute or from the cluster file's folder"
        raise ValueError(f"{quoted(path)} does not exist, {fix}")
    return path if os.path.isdir(path) else existing_file(path)
