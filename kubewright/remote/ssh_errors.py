"""What OpenSSH's and sudo's complaints mean."""

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Target


def explain(target: Target, said: str, users_own: bool = False) -> Diagnosis:
    """`users_own` is for an existing host, which is reached by the user's own set-up."""
    name, bastion = target["name"], target["bastion"]
    hop = bastion if bastion and (bastion["name"] in said or f"{bastion['host']}:" in said) else target
    where = f"{hop['host']} port {hop['port']}"
    refused = "Permission denied (" in said or "Too many authentication failures" in said
    as_the_user = f"make `ssh {hop['host']} true` work without a question"
    # ssh knows no address of a host behind a jump host, and calls it so when that one ends before it has answered.
    if users_own and not bastion and "by UNKNOWN" in said and (refused or "verification failed" in said):
        seen = (
            f"the jump host that your SSH configuration has for {target['host']} refuses you, or its key is not known"
        )
        return Diagnosis(name, "bastion-refuses", seen, fix=as_the_user, evidence=said)
    if "Host key verification failed" in said or "no matching host key type" in said:
        return Diagnosis(
            name,
            "host-key-mismatch",
            f"{where} does not show the host key that is pinned for {hop['name']}",
            cause="another machine has this address, this one was reinstalled, or someone is in between",
            fix="find out which; if it was reinstalled, replace the node (docs/operations.md)",
            evidence="\n".join(line for line in said.splitlines() if "SHA256:" in line or "Their offer" in line),
        )
    if refused:
        cause, fix = (
            "the user is wrong, or the image did not read its user data",
            "check `login_user` and `image_format`",
        )
        if users_own and "Too many" in said:
            cause = "ssh offered more keys than it takes, and the right one was not among the first"
            fix = "name that key, or its .pub file, in `ssh.key_file`, or use `IdentitiesOnly`"
        elif users_own:
            cause = "the user or the key is wrong, or the key has a passphrase and is in no agent"
            fix = f"{as_the_user}, or set `ssh.user` and `ssh.key_file`"
        seen = f"{where} refuses the key for the user {hop['user']}"
        return Diagnosis(name, "login-refused", seen, cause=cause, fix=fix, evidence=said)
    if "administratively prohibited" in said:
        return Diagnosis(
            name,
            "bastion-refuses",
            f"the bastion does not forward connections to {target['host']}",
            cause="its sshd has AllowTcpForwarding or PermitOpen set against it",
            fix="allow forwarding to the nodes' SSH port",
            evidence=said,
        )
    if is_slow(target, said):
        seen = f"{where} takes connections, but its sshd does not answer in time"
        fix = "give the machine more processor time or memory, then run `pulumi up` again"
        return Diagnosis(name, "ssh-unreachable", seen, cause="it is overloaded, or hangs", fix=fix, evidence=said)
    return Diagnosis(
        name,
        "ssh-unreachable",
        f"no SSH connection to {target['host']} port {target['port']}" + (" through the bastion" if bastion else ""),
        cause="the machine is off or did not finish booting, or a firewall or `ssh_cidrs` keeps this machine out",
        fix="start it or open the way, then run `pulumi up` again; if it is lost, replace it (docs/operations.md)",
        evidence=said,
    )


def is_slow(target: Target, said: str) -> bool:
    """Its kernel has answered, and its sshd has not. Behind a bastion, a dead machine looks the same."""
    return "timed out during banner exchange" in said and not target["bastion"]


def explain_command(target: Target, command: str, status: int, said: str, sudo_refuses: bool) -> Diagnosis:
    name, user = target["name"], target["user"]
    if sudo_refuses:
        seen = f"the user {user} cannot use sudo without a password or a terminal"
        fix = f"add `{user} ALL=(ALL) NOPASSWD: ALL` and `Defaults:{user} !requiretty` to sudoers"
        return Diagnosis(name, "no-sudo", seen, fix=fix, evidence=said)
    fix = "fix what it says, then run `pulumi up` again"
    return Diagnosis(name, "step-failed", f"{command} ended with status {status}", fix=fix, evidence=said)
