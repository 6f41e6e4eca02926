"""A machine's user data: what first contact needs and nothing else, since anything on the node can read it."""

import base64
import json
from typing import Any

import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST_KEY = "/etc/ssh/ssh_host_ecdsa_key"
SUDO_RULE = "ALL=(ALL) NOPASSWD:ALL"
#: The oldest of spec 3, which every later Ignition reads too.
IGNITION_SPEC = "3.0.0"


def render(image_format: str, *, hostname: str, login_user: str, login_key: str, host_key_seed: str) -> str:
    document = _ignition if image_format == "ignition" else _cloud_config
    # OpenSSH's own format has random bytes in it, which would differ between a preview and its update.
    formats = serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    private_key = _host_key(host_key_seed).private_bytes(*formats).decode()
    return document(hostname, login_user, login_key.strip(), private_key, public_host_key(host_key_seed) + "\n")


def public_host_key(seed: str) -> str:
    formats = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
    return _host_key(seed).public_key().public_bytes(*formats).decode()


def _host_key(seed: str) -> ec.EllipticCurvePrivateKey:
    """`seed` is a secret SHA-256 in hexadecimal. Without its first digit, it is below the curve's order."""
    return ec.derive_private_key(int(seed[1:], 16) + 1, ec.SECP256R1())


def _cloud_config(hostname: str, user: str, login_key: str, host_private_key: str, host_public_key: str) -> str:
    account: dict[str, Any] = {"name": user, "ssh_authorized_keys": [login_key]}
    if user != "root":
        account |= {"sudo": SUDO_RULE, "shell": "/bin/bash", "lock_passwd": True}
    config = {
        "hostname": hostname,
        "prefer_fqdn_over_hostname": False,
        "manage_etc_hosts": "localhost",  # sudo looks the host name up
        "users": [account],
        "disable_root": user != "root",
        "ssh_deletekeys": True,
        "ssh_keys": {"ecdsa_private": host_private_key, "ecdsa_public": host_public_key},
        "ssh_genkeytypes": ["ecdsa"],  # given above, so none is made; the schema refuses an empty list
        "ssh": {"emit_keys_to_console": False},
        "no_ssh_fingerprints": True,
        "package_update": False,
        "package_upgrade": False,
    }
    return "#cloud-config\n" + yaml.safe_dump(config, sort_keys=False, width=4096)


def _ignition(hostname: str, user: str, login_key: str, host_private_key: str, host_public_key: str) -> str:
    files = [
        _file("/etc/hostname", 0o644, hostname + "\n"),
        _file(HOST_KEY, 0o600, host_private_key),
        _file(HOST_KEY + ".pub", 0o644, host_public_key),
        # Fedora CoreOS and Flatcar would reboot for updates by themselves, all nodes at once.
        _file("/etc/zincati/config.d/90-kubewright.toml", 0o644, "[updates]\nenabled = false\n"),
    ]
    if user not in ("core", "root"):
        files.append(_file("/etc/sudoers.d/kubewright", 0o440, f"{user} {SUDO_RULE}\n"))
    config = {
        "ignition": {"version": IGNITION_SPEC},
        "passwd": {"users": [{"name": user, "sshAuthorizedKeys": [login_key]}]},
        "storage": {"files": files},
        "systemd": {"units": [{"name": "locksmithd.service", "mask": True}]},
    }
    return json.dumps(config)


def _file(path: str, mode: int, text: str) -> dict[str, Any]:
    source = "data:;base64," + base64.b64encode(text.encode()).decode()
    return {"path": path, "mode": mode, "overwrite": True, "contents": {"source": source}}
