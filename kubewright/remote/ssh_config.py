"""How to reach a machine, as OpenSSH configuration."""

from collections.abc import Iterable

from kubewright.base.endpoints import Target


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


def _host(target: Target, identity_file: str | None) -> str:
    key_type, key = target["host_key"].split()[:2]
    lines = [
        f"HostName {target['host']}",
        f"Port {target['port']}",
        f"User {quoted(target['user'])}",
        f"HostKeyAlias {target['name']}",
        f"HostKeyAlgorithms {'rsa-sha2-512,rsa-sha2-256' if key_type == 'ssh-rsa' else key_type}",
        f"KnownHostsCommand /bin/echo {target['name']} {key_type} {key}",
        "StrictHostKeyChecking yes",
        "UserKnownHostsFile /dev/null",
        "GlobalKnownHostsFile /dev/null",
        "UpdateHostKeys no",
        "CheckHostIP no",
    ]
    if identity_file:
        lines += [f"IdentityFile {quoted(identity_file)}", "IdentitiesOnly yes"]
    if target["bastion"]:
        lines.append(f"ProxyJump {target['bastion']['name']}")
    return f"Host {target['name']}\n" + "".join(f"  {line}\n" for line in lines)
