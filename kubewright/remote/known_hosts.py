"""An existing host's key and address, from what the user already has. Nothing is asked of the host itself."""

import shlex
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.remote.ssh_config import AUTHORITY
from kubewright.spec.model import Ssh
from kubewright.spec.pool_keys import Host

#: In order of preference.
KEY_TYPES = ("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521", "ssh-rsa")


def key_of(name: str, host: Host, ssh: Ssh, settings: Mapping[str, str], pinned: str | None = None) -> str:
    """`settings` are OpenSSH's for it. The `pinned` key stays, unless the user's files have another in its place."""
    listed = f"{settings['userknownhostsfile']} {settings['globalknownhostsfile']}".split()
    files = [ssh.known_hosts] if ssh.known_hosts else [Path(each).expanduser() for each in listed]
    place, port = settings["hostname"], settings["port"]
    entry = settings.get("hostkeyalias") or (place if port == "22" else f"[{place}]:{port}")
    lines = [line.split() for file in files for line in _lines_for(entry, file)]
    revoked = [words[2:4] for words in lines if words[0] == "@revoked"]
    plain = [words[1:3] for words in lines if words[0][0] not in "@#"]
    # The last entry is the newest.
    keys = [key for kind in KEY_TYPES for key in reversed(plain) if key[0] == kind]
    certified = settings.get("hostkeyalias", place)
    keys += [[AUTHORITY, *words[2:4], certified] for words in lines if words[0] == AUTHORITY]
    if host.host_key:
        keys = [host.host_key.split()[:2]]
    elif pinned:
        alike = [_bare(key) for key in keys if key[0] == pinned.split()[0]]
        keys = [pinned.split()] * (not alike or _bare(pinned.split()) in alike) + keys
    if usable := [key for key in keys if _bare(key) not in revoked]:
        return " ".join(usable[0])
    scan = shlex.join(["ssh-keyscan", "-t", "ed25519", "-p", port, place])
    if (bastion := ssh.bastion) and host is not bastion:
        user, bastion_port = bastion.user or ssh.user, bastion.port or ssh.port
        jump = [*(["-p", str(bastion_port)] if bastion_port else []), "@".join(filter(None, [user, bastion.address]))]
        scan = f"{shlex.join(['ssh', *jump])} {scan}"
    scan += f" >> {shlex.quote(str(files[0]))}"
    if not (ssh.bastion or ssh.known_hosts) and settings.keys() & {"proxyjump", "proxycommand", "hostkeyalias"}:
        scan = shlex.join(["ssh", *(["-F", str(ssh.config)] if ssh.config else []), host.address, "true"])
    raise Failure(
        f"{name}: {'only a revoked' if keys else 'no'} host key is known for {entry} [no-host-key]\n"
        f"  What to do: run `{scan}`, and compare the key with the host's own "
        "/etc/ssh/ssh_host_ed25519_key.pub; or set its `host_key`"
    )


def _bare(key: list[str]) -> list[str]:
    return key[1:3] if key[0] == AUTHORITY else key


def _lines_for(entry: str, file: Path) -> list[str]:
    """ssh-keygen knows hashed names, wildcards and negations."""
    if not file.is_file():
        return []
    found = subprocess.run(["ssh-keygen", "-F", entry, "-f", file], capture_output=True, text=True, errors="replace")
    return [line for line in found.stdout.splitlines() if line.strip()]


def address_of(name: str, host: Host, hostname: str) -> str:
    """`hostname` is what OpenSSH makes of its `address`."""
    if host.internal_address:
        return str(host.internal_address)
    try:
        found = {str(entry[4][0]) for entry in socket.getaddrinfo(hostname, None, socket.AF_INET)}
    except OSError:
        found = set()
    if len(found) != 1:
        raise Failure(
            f"{name}: {hostname} has {len(found)} IPv4 addresses as seen from this machine [wrong-address]\n"
            "  What to do: set the host's `internal_address` to the one that the other nodes reach it by"
        )
    return found.pop()
