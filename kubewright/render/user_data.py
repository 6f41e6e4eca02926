"""A machine's user data: what first contact needs and nothing else, since anything on the node can read it."""

import base64
import json
from typing import Any

import yaml

from kubewright.spec.model import ImageFormat

HOST_KEY = "/etc/ssh/ssh_host_ecdsa_key"
SUDO_RULE = "ALL=(ALL) NOPASSWD:ALL"
#: The oldest of spec 3, which every later Ignition reads too.
IGNITION_SPEC = "3.0.0"


def render(
    image_format: ImageFormat,
    *,
    hostname: str,
    login_user: str,
    login_key: str,
    host_private_key: str,
    host_public_key: str,
) -> str:
    """The keys are in OpenSSH's formats, and the host key is ECDSA."""
    document = _ignition if image_format == "ignition" else _cloud_config
    # OpenSSH refuses a private key that does not end in a newline.
    return document(
        hostname, login_user, login_key.strip(), host_private_key.strip() + "\n", host_public_key.strip() + "\n"
    )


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
