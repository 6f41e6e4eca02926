"""systemd units."""

import re
from collections.abc import Mapping, Sequence

from kubewright.base import layout
from kubewright.render.files import File

FOLDER = "/etc/systemd/system"
#: The host's own tools come first: a newer nft can write rules that crash an older one.
PATH = f"/usr/sbin:/usr/bin:/sbin:/bin:{layout.BIN}"
#: For the units that the CIS Benchmark names. Not for all: systemd warns of each such file on every reload.
ROOT_ONLY = "0600"
PROXY_VARIABLES = "HTTP_PROXY HTTPS_PROXY NO_PROXY ALL_PROXY http_proxy https_proxy no_proxy all_proxy"
#: The flags by which the agent's daemons log in to the API.
AS_KUBELET = {
    "server": f"https://127.0.0.1:{layout.BALANCER_PORT}",
    "ca": layout.SERVER_TRUST,
    "cert": layout.KUBELET_CERTIFICATE,
}
AS_APPROVER = {
    "server": f"https://127.0.0.1:{layout.API_PORT}",
    "ca": layout.SERVER_TRUST,
    "cert": f"{layout.PKI}/approver.crt",
    "key": f"{layout.PKI}/approver.key",
}


def loaded_before(*later: str) -> list[str]:
    """Lines that make these units wait, at boot, until a daemon has loaded its rules."""
    return ["Type=notify", "", "[Unit]", f"Before={' '.join(later)}"]


def word(text: str, dollars: bool = True) -> str:
    """One word of a unit's line, with nothing in it expanded. `$` means something only in a command."""
    if re.fullmatch(r"[A-Za-z0-9_/.,:=@*+-]+", text):
        return text
    escaped = re.sub(r'[\\"\x00-\x1f\x7f]', lambda match: f"\\x{ord(match[0]):02x}", text).replace("%", "%%")
    return '"' + (escaped.replace("$", "$$") if dollars else escaped) + '"'


def service(
    unit: str,
    command: Sequence[str],
    flags: Mapping[str, object],
    *,
    after: Sequence[str] = (),
    environment: Mapping[str, str] | None = None,
    extra: Sequence[str] = (),
    mode: str = "0644",
) -> File:
    environment = {"PATH": PATH, **(environment or {})}
    start = [" ".join(map(word, command)), *(word(f"--{flag}={value}") for flag, value in flags.items())]
    lines = [
        "[Unit]",
        f"Description={unit.removesuffix('.service')}, run by kubewright",
        f"After={' '.join(['network.target', *after])}",
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        "Type=exec",
        "ExecStart=" + " \\\n  ".join(start),
        *(f"Environment={word(f'{name}={value}', dollars=False)}" for name, value in environment.items()),
        f"UnsetEnvironment={' '.join(name for name in PROXY_VARIABLES.split() if name not in environment)}",
        "Restart=always",
        "RestartSec=1",
        *extra,
        "",
        "[Install]",
        "WantedBy=multi-user.target",
        "",
    ]
    return File(f"{FOLDER}/{unit}", "\n".join(lines), (unit,), mode)
