"""Where a stack's state and settings are."""

import json
import os
import socket
from pathlib import Path
from typing import Any

import yaml

from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.base.paths import home_dir

PROJECT = "kubewright"


def settings(stack: str) -> dict[str, Any]:
    file = Path(f"Pulumi.{stack.rpartition('/')[2]}.yaml")
    try:
        found = yaml.safe_load(file.read_bytes()) or {}
    except FileNotFoundError:
        return {}
    except yaml.YAMLError as error:
        raise Failure(f"{file} is not valid YAML: {error}") from None
    if not isinstance(found, dict) or not isinstance(found.get("config") or {}, dict):
        raise Failure(f"{file} is not a Pulumi stack's settings. Write it with `pulumi config set`.")
    return found


def cluster_file(stack: str) -> Path:
    """The one that the program will read."""
    config = settings(stack).get("config") or {}
    return Path(str(config.get(f"{PROJECT}:file") or config.get("file") or f"config/{stack.rpartition('/')[2]}.yaml"))


def folder_of(backend: str) -> Path | None:
    if not backend.startswith("file://"):
        return None
    return Path(backend.removeprefix("file://").partition("?")[0]).expanduser()


def passphrase(stack: str) -> str | None:
    """Where it comes from, as pulumi.sh decides it. None if a service or a KMS encrypts the stack's secrets."""
    if "encryptionsalt" not in settings(stack):
        return None
    if "PULUMI_CONFIG_PASSPHRASE" in os.environ:
        return "$PULUMI_CONFIG_PASSPHRASE"
    return os.environ.get("PULUMI_CONFIG_PASSPHRASE_FILE") or str(home_dir().absolute() / "passphrase")


def release_dead_locks(backend: str, stack: str) -> None:
    """A killed Pulumi leaves its lock. One of another machine, or of a process that lives, stays."""
    if not (folder := folder_of(backend)):
        return
    for lock in (folder / ".pulumi" / "locks" / "organization" / PROJECT / stack.rpartition("/")[2]).glob("*.json"):
        try:
            holder = json.loads(lock.read_bytes())
        except (OSError, ValueError):
            continue
        if holder.get("hostname") == socket.gethostname() and not _lives(holder["pid"]):
            notice(f"The last run (process {holder['pid']}) was killed. Removing its lock.")
            lock.unlink(missing_ok=True)
            lock.with_name(f"{lock.name}.attrs").unlink(missing_ok=True)


def _lives(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
