"""The one place that resolves a login, for OpenSSH in the steps and for the `command` provider."""

import os
import pwd
import socket
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure

if TYPE_CHECKING:  # Steps import this, and need no cluster file.
    from kubewright.spec.model import Ssh


class LoginFiles(msgspec.Struct, frozen=True):
    """Where a run's steps find their keys."""

    #: All that existing hosts need.
    users_own: Login | None = None
    key: str | None = None
    #: The first key opens a machine until first contact.
    public_key: str | None = None
    first_key: str | None = None
    first_public_key: str | None = None

    def login(self) -> Login:
        return self.users_own or {"key": self.key and read_key(self.key)}

    def first_login(self) -> Login:
        own = self.login()
        # The bastion has retired the first key by the time that it is passed through.
        return {"key": read_key(self.first_key), "bastion_key": own["key"]} if self.first_key else own


def users_own(ssh: "Ssh") -> Login:
    """It goes into the state, so it has no key, and is the same for every operator."""
    paths = {"config": ssh.config, "key_file": ssh.key_file}
    return {name: portable(path) if path else None for name, path in paths.items()}


def read_key(file: str | Path) -> str:
    return Path(file).read_text(errors="replace").strip() + "\n"


def connection(target: Target, key: str | None) -> dict[str, Any]:
    """For a remote Command: about 30 s for a machine that is off, and 5 s for an sshd that is reloading."""
    hop = {"host": target["host"], "port": target["port"], "user": target["user"], "host_key": target["host_key"]}
    proxy = {"proxy": connection(target["bastion"], key)} if target["bastion"] else {}
    return {**hop, **proxy, "private_key": key, "dial_error_limit": 8, "per_dial_timeout": 3}


def file_of(cluster_id: str) -> str:
    """The same text on every machine, so that the `ssh_config` output never differs between operators."""
    return f"~/.kubewright/ssh/{cluster_id}"


def _paths(cluster_id: str) -> list[Path]:
    # ssh goes by the password file, not by $HOME.
    own = file_of(cluster_id).replace("~", pwd.getpwuid(os.getuid()).pw_dir, 1)
    return [Path(own), Path(f"{own}.first")]


def keep(cluster_id: str, key: str, public_key: str, first_key: str, first_public_key: str) -> LoginFiles:
    own, first = _paths(cluster_id)
    own.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path, text in ((own, key), (first, first_key)):
        path.touch(mode=0o600)
        path.write_text(text)
    return LoginFiles(None, str(own), public_key.strip(), str(first), first_public_key.strip())


def forget(cluster_id: str) -> None:
    for path in _paths(cluster_id):
        path.unlink(missing_ok=True)


def portable(path: Path) -> str:
    """Relative to the project if it lies there, or else to the home folder."""
    if path.is_relative_to(Path.cwd()) and not Path.home().is_relative_to(Path.cwd()):
        return str(path.relative_to(Path.cwd()))
    return from_home(path)


def from_home(path: Path) -> str:
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)


def check_agent() -> None:
    """The `command` provider dials the agent even when it has a key, and fails on one that is gone."""
    if not (address := os.environ.get("SSH_AUTH_SOCK")):
        return
    try:
        with socket.socket(socket.AF_UNIX) as agent:
            agent.connect(address)
    except OSError:
        raise Failure(f"SSH_AUTH_SOCK names {address}, where no agent answers; start the agent, or unset it") from None
