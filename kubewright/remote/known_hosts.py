"""An existing host's key and address, from what the user already has. Nothing is asked of the host itself."""

import shlex
import socket
import subprocess
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.spec.model import Host, Ssh

#: In order of preference. For an RSA key the `command` provider offers only SHA-1, which sshd has switched off.
KEY_TYPES = ("ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521")


def key_of(name: str, host: Host, port: int, ssh: Ssh) -> str:
    files = (
        [ssh.known_hosts] if ssh.known_hosts else [Path.home() / ".ssh/known_hosts", Path("/etc/ssh/ssh_known_hosts")]
    )
    entry = host.address if port == 22 else f"[{host.address}]:{port}"
    lines = [line.split() for file in files for line in _lines_for(entry, file)]
    revoked = [words[2:4] for words in lines if words[0] == "@revoked"]
    keys = [host.host_key.split()[:2]] if host.host_key else [words[1:3] for words in lines if words[0][0] not in "@#"]
    for wanted in KEY_TYPES:
        # The last entry is the newest.
        if usable := [key for key in keys if key[0] == wanted and key not in revoked]:
            return " ".join(usable[-1])
    scan = shlex.join(["ssh-keyscan", "-t", "ed25519", "-p", str(port), host.address])
    if ssh.bastion and host is not ssh.bastion:
        jump = f"{ssh.bastion.user or ssh.user}@{ssh.bastion.address}"
        scan = f"{shlex.join(['ssh', '-p', str(ssh.bastion.port or ssh.port), jump])} {scan}"
    seen = "only an RSA or revoked host key is" if keys else "no host key is"
    raise Failure(
        f"{name}: {seen} known for {entry} [no-host-key]\n"
        f"  What to do: run `{scan} >> {shlex.quote(str(files[0]))}`, and compare the key with the host's own "
        "/etc/ssh/ssh_host_ed25519_key.pub; or set its `host_key`"
    )


def _lines_for(entry: str, file: Path) -> list[str]:
    """ssh-keygen knows hashed names, wildcards and negations."""
    if not file.is_file():
        return []
    found = subprocess.run(["ssh-keygen", "-F", entry, "-f", file], capture_output=True, text=True, errors="replace")
    return [line for line in found.stdout.splitlines() if line.strip()]


def address_of(name: str, host: Host) -> str:
    if host.internal_address:
        return str(host.internal_address)
    try:
        found = {str(entry[4][0]) for entry in socket.getaddrinfo(host.address, None, socket.AF_INET)}
    except OSError:
        found = set()
    if len(found) != 1:
        raise Failure(
            f"{name}: {host.address} has {len(found)} IPv4 addresses as seen from this machine [wrong-address]\n"
            "  What to do: set the host's `internal_address` to the one that the other nodes reach it by"
        )
    return found.pop()
