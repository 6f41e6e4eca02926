"""Starts etcd or a Kubernetes program on the operator's machine, as its unit would, until it has read its settings.

It sees a scratch folder in place of the node's disk, and a closed port in place of every server.
"""

import json
import posixpath
import re
import socket
import subprocess
import tempfile
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.spec.flag_files import names_path

SECONDS = 60
#: By program, the last flags, and the line by which it shows that it took all the others and can go no further.
ENDS = {
    "kube-apiserver": (
        "--bind-address=127.0.0.1 --secure-port={free} --endpoint-reconciler-type=the-end",
        "Reconciler not implemented: the-end",
    ),
    "kube-controller-manager": (
        "--bind-address=127.0.0.1 --secure-port={free} --authentication-skip-lookup",
        "(?i)attempting to acquire leader lease",
    ),
    "kube-scheduler": (
        "--bind-address=127.0.0.1 --secure-port={free} --authentication-skip-lookup --write-config-to={root}/the-end/x",
        "the-end/x: no such file",
    ),
    # Either missing file stops it before it looks at the machine.
    "kubelet": (
        "--root-dir={root}/kubelet --cert-dir={root}/kubelet --client-ca-file={root}/the-end/x"
        " --bootstrap-kubeconfig={root}/the-end/x",
        "the-end/x: no such file",
    ),
    "kube-proxy": ("--write-config-to={root}/the-end/x", "the-end/x: no such file"),
    # It looks at its data first, before it listens.
    "etcd": ("--data-dir=/dev/null/the-end", "failed to list data directory"),
}
_OF_PEERS = ("peer-ca-file", "peer-advertise-ip", "peer-advertise-port")
_NO_PATHS = ("cors-allowed-origins", "etcd-servers-overrides")
_SERVER = re.compile(r"\b(https?://)(?=[\w.:\[\]-]+(?:[/\s\"',;#]|$))")
#: A `secret` is base64, which may start with a slash too.
_PATH_IN_FILE = re.compile(r"(?<!\bsecret)(?<!\"secret\")(:[ \t]*[\"']?(?:unix://)?)(/[\w.][^\s\"',\]}]*)")
_GO_STRING = r'"(?:[^"\\]|\\.)*"'
#: The kubelet goes on after this one, without the field.
_IGNORED = "strict decoding error: "


class CannotRun(Failure):
    """It says nothing about the settings."""


def complaints(binary: Path, flags: Mapping[str, str], files: Mapping[str, bytes]) -> list[str]:
    """What the program objects to, in its words and with the node's paths."""
    last, end = ENDS[binary.name]
    if binary.name == "kube-apiserver":
        flags = _without_peers(flags)
    try:
        with tempfile.TemporaryDirectory(prefix="kubewright-") as root, socket.socket() as shut, socket.socket() as own:
            own.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # Held for the program, which binds it too.
            for each in (shut, own):
                each.bind(("127.0.0.1", 0))
            nowhere = f"127.0.0.1:{shut.getsockname()[1]}"
            _write(root, files, nowhere)
            command = [str(binary), *(f"--{name}={_flag(name, text, root, nowhere)}" for name, text in flags.items())]
            command += [word.format(root=root, free=own.getsockname()[1]) for word in last.split()]
            lines, ended = _run(command, root, nowhere, re.compile(end))
    except OSError as error:
        raise CannotRun(f"it does not run here ({error.strerror})") from None
    last_error = _etcd_error if binary.name == "etcd" else _last_error
    said = [_error(line) for line in lines if _IGNORED in line] if ended else [last_error(lines)]
    return [part for text in said for part in _parts(text.replace(root, "").replace(f"{nowhere}/", ""))]


def _without_peers(flags: Mapping[str, str]) -> dict[str, str]:
    """Since 1.37, an API server that proxies to its peers waits for etcd before it reads its admission settings."""
    given = flags.get("feature-gates", "")
    off = f"{'kube:' if 'kube:' in given else ''}UnknownVersionInteroperabilityProxy=false"
    kept = {name: text for name, text in flags.items() if name not in _OF_PEERS}
    return kept | {"feature-gates": ",".join(filter(None, (given, off)))}


def _inside(root: str, path: str) -> str:
    """Units run in /, above which .. does not lead."""
    return f"{root}/{posixpath.normpath(f'/{path}').lstrip('/')}"


def _flag(name: str, text: str, root: str, nowhere: str) -> str:
    if name.endswith("-urls"):  # etcd's own, at which it never gets to listen.
        return text
    looks_like_one = name not in _NO_PATHS and (text.startswith("/") or ".." in text.split("/"))
    if looks_like_one or (names_path(name) and text not in ("", "-")):
        return ",".join(_inside(root, path) for path in text.split(","))
    return _SERVER.sub(rf"\g<1>{nowhere}/", text)


def _write(root: str, files: Mapping[str, bytes], nowhere: str) -> None:
    for path, content in files.items():
        with suppress(UnicodeDecodeError):
            text = _PATH_IN_FILE.sub(lambda found: found[1] + _inside(root, found[2]), content.decode())
            content = _SERVER.sub(rf"\g<1>{nowhere}/", text).encode()
        target = Path(_inside(root, path))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)


def _run(command: list[str], root: str, nowhere: str, end: re.Pattern[str]) -> tuple[list[str], bool]:
    """Its output, and whether it got to the end."""
    environment = {"HOME": root, "TMPDIR": root, **dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), f"http://{nowhere}")}
    lines: list[str] = []
    with subprocess.Popen(
        command,
        cwd=root,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        deadline = threading.Timer(SECONDS, process.kill)
        deadline.start()
        try:
            for line in process.stdout or ():
                if end.search(line):
                    return lines, True
                lines.append(line)
            if process.wait() < 0:
                raise CannotRun("it was killed, or gave no answer in time")
            return lines, False
        finally:
            deadline.cancel()
            process.kill()


def _last_error(lines: list[str]) -> str:
    entries = re.split(r"\n(?=[IWEF]\d{4} |\{\"|Error: |panic: |Usage:|goroutine )", "".join(lines))
    errors = [entry for entry in entries if re.match(r'[EF]\d{4} |Error: |panic: |\{.*"err":', entry)]
    return _error(errors[-1]) if errors else "it ends at once"


def _etcd_error(lines: list[str]) -> str:
    """Until it has a log, it complains in its first line."""
    if errors := re.findall(rf'"error": ?({_GO_STRING})', "".join(lines)):
        return str(json.loads(errors[-1]))
    return lines[0].strip().removeprefix("panic: ") if lines else "it ends at once"


def _error(entry: str) -> str:
    """Without what klog, its JSON format or cobra put around it."""
    text = re.sub(r"^(?:[IWEF]\d{4} [^\]]*\]|Error:|panic:)", "", entry)
    if found := re.search(rf'\berr(?:=|":)(?:({_GO_STRING})|<\n(.*)\n >)', text, re.DOTALL):
        text = found[2] or found[1]
        with suppress(ValueError):
            text = str(json.loads(text))
    return " ".join(text.split())


def _parts(text: str) -> list[str]:
    """Kubernetes writes several errors as [one, two]."""
    text = re.sub(r"^failed to validate kubelet configuration, error: (.*), path: &.*", r"\1", text)
    text = text.removeprefix("failed validate: ").rpartition(_IGNORED)[2]
    if not (text.startswith("[") and text.endswith("]")):
        return [text]
    depth, start, parts = 0, 1, []
    for found in re.finditer(rf"{_GO_STRING}|[\[({{]|[\])}}]|, (?=--|invalid |[\w.\[\]-]+: )", text):
        depth += (found[0] in "[({") - (found[0] in "])}")
        if found[0] == ", " and depth == 1:
            parts.append(text[start : found.start()])
            start = found.end()
    return [*parts, text[start:-1]]
