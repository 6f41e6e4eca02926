"""The user's own OpenSSH set-up, by which existing hosts are reached. Only `ssh` reads its files."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote import ssh_config
from kubewright.remote.login import read_key

#: What a set-up for a person's sessions may have, and a step must not.
OVERRIDES = (
    *("RemoteCommand none", "RequestTTY auto", "PermitLocalCommand no", "ClearAllForwardings yes"),
    *("ForwardAgent no", "ForwardX11 no", "ControlMaster no", "AddKeysToAgent no"),
    *("VerifyHostKeyDNS no", "NoHostAuthenticationForLocalhost no"),
)


def settings(host: str, config: str | Path | None, user: str | None = None, port: int | None = None) -> dict[str, str]:
    """What `ssh` would use for that host. It connects to nothing."""
    command = ["ssh", "-G", "-T", *_file(config), *_place(user, port), "--", host]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise Failure(f"OpenSSH cannot read its configuration for {host}; correct it:\n{done.stderr.strip()}")
    return {name: value for name, _, value in (line.partition(" ") for line in done.stdout.splitlines())}


def as_reached(target: Target, login: Login) -> Target:
    """With the user and the port that this operator has for it."""
    if not target.get("unset"):
        return target
    found = settings(target["host"], login["config"], *_given(target))
    return {**target, "user": found["user"], "port": int(found["port"])}


def options(target: Target, login: Login, folder: Path, lines: Sequence[str]) -> list[str]:
    """For `ssh` to reach it, where the cluster file counts over the set-up. `folder` gets a copy of the key."""
    words = [*_file(login["config"]), *_place(*_given(target))]
    own = [*ssh_config.pinning(target), *OVERRIDES, *lines]
    if key := _copy_of(login["key_file"], folder):
        words += ["-i", str(key), "-o", "IdentitiesOnly yes"]
    if bastion := target["bastion"]:
        hop = options(bastion, login, folder, [*lines, "ControlPath none"])
        command = shlex.join(["ssh", *hop]).replace("%", "%%")
        own.append(f"ProxyCommand {command} -W '[%h]:%p' -- {shlex.quote(bastion['host'])}")
    return [*words, *(word for line in own for word in ("-o", line))]


def _given(target: Target) -> tuple[str | None, int | None]:
    unset = target.get("unset", ())
    return None if "user" in unset else target["user"], None if "port" in unset else target["port"]


def _place(user: str | None, port: int | None) -> list[str]:
    return [*(["-l", user] if user else []), *(["-p", str(port)] if port else [])]


def _file(config: str | Path | None) -> list[str]:
    return ["-F", str(Path(config).expanduser())] if config else []


def _copy_of(key_file: str | None, folder: Path) -> Path | None:
    """ssh refuses a key that others can read, as in a CI job's checkout. One that is gone leaves the set-up's own."""
    if not (key_file and (file := Path(key_file).expanduser()).is_file()):
        return None
    copy, start = folder / "key", str(file).removesuffix(".pub")
    copy.touch(mode=0o600)
    copy.write_text(read_key(file))
    for ending in (".pub", "-cert.pub"):
        if Path(start + ending).is_file():
            shutil.copyfile(start + ending, f"{copy}{ending}")
    return copy
