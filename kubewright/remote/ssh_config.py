"""How to reach a machine, as OpenSSH configuration."""

from collections.abc import Iterable

from kubewright.base.endpoints import Target

#: Starts a host key that is a CA's, as in `known_hosts`. The name that the host's certificate must have ends it.
AUTHORITY = "@cert-authority"


def quoted(value: str) -> str:
    """One word of an ssh_config line, where `%` is expanded."""
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def render(targets: Iterable[Target], identity_file: str | None, bastion_identity: str | None = None) -> str:
    """One `Host` per machine. Host keys are in the text itself, so no file can hold a stale one."""
    hosts = []
    for target in targets:
        if target["bastion"]:
            hosts.append(_host(target["bastion"], bastion_identity or identity_file))
        hosts.append(_host(target, identity_file))
    return "\n".join(dict.fromkeys(hosts))


def pinning(target: Target) -> list[str]:
    """The lines by which it must show its pinned key, or a certificate of its pinned CA."""
    if target["host_key"].startswith(AUTHORITY):
        _, key_type, key, name = target["host_key"].split()
        lines = [f"HostKeyAlias {name}", f"KnownHostsCommand /bin/echo {AUTHORITY} {name} {key_type} {key}"]
    else:
        key_type, key = target["host_key"].split()[:2]
        lines = [
            f"HostKeyAlias {target['name']}",
            f"HostKeyAlgorithms {'rsa-sha2-512,rsa-sha2-256' if key_type == 'ssh-rsa' else key_type}",
            f"KnownHostsCommand /bin/echo {target['name']} {key_type} {key}",
        ]
    return [
        *lines,
        "StrictHostKeyChecking yes",
        "UserKnownHostsFile /dev/null",
        "GlobalKnownHostsFile /dev/null",
        "UpdateHostKeys no",
        "CheckHostIP no",
    ]


def _host(target: Target, identity_file: str | None) -> str:
    place = f"HostName {target.get('hostname', target['host'])}", f"Port {target['port']}"
    lines = [*place, f"User {quoted(target['user'])}", *pinning(target)]
    if identity_file:
        lines += [f"IdentityFile {quoted(identity_file)}", "IdentitiesOnly yes"]
    if jump := target["bastion"]["name"] if target["bastion"] else target.get("jump"):
        lines.append(f"ProxyJump {jump}")
    return f"Host {target['name']}\n" + "".join(f"  {line}\n" for line in lines)
