"""Login keys on the operator's machine."""

import os
import pwd
import socket
from pathlib import Path

from kubewright.base.errors import Failure


def file_of(cluster_id: str) -> str:
    """The same text on every machine, so that the `ssh_config` output never differs between operators."""
    return f"~/.kubewright/ssh/{cluster_id}"


def _path(cluster_id: str) -> Path:
    # ssh goes by the password file, not by $HOME.

    return Path(file_of(cluster_id).replace("~", pwd.getpwuid(os.getuid()).pw_dir, 1))


def keep(cluster_id: str, key: str) -> None:
    path = _path(cluster_id)
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(key)


def forget(cluster_id: str) -> None:
    _path(cluster_id).unlink(missing_ok=True)


def portable(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def read_key(path: Path) -> str:
    from cryptography.hazmat.primitives import serialization

    text = path.read_text(errors="replace")
    load = serialization.load_ssh_private_key if "OPENSSH PRIVATE KEY" in text else serialization.load_pem_private_key
    try:
        load(text.encode(), None)
    except (ValueError, TypeError):
        raise Failure(
            f"ssh.key_file: {path} is not a private key, or has a passphrase; "
            "for one with a passphrase, `ssh-add` it and leave `key_file` out"
        ) from None
    return text.strip() + "\n"


def check_agent(needed: bool) -> None:
    """The `command` provider dials the agent even when it has a key, and fails on one that is gone."""
    address = os.environ.get("SSH_AUTH_SOCK")
    if not address:
        if needed:
            raise Failure(
                "there is no SSH agent (SSH_AUTH_SOCK); start one and `ssh-add` your key, or set `ssh.key_file`"
            )
        return
    try:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(address)
    except OSError:
        raise Failure(f"SSH_AUTH_SOCK names {address}, where no agent answers; start the agent, or unset it") from None
