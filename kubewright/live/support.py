"""One archive with what another person needs to see, and nothing that opens the cluster."""

import base64
import io
import json
import re
import tarfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from kubewright.base import layout, masking, private_keys
from kubewright.base.diagnosis import redact
from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.live import doctor
from kubewright.live.stack import LiveCluster
from kubewright.remote.shell import Shell
from kubewright.render.addons import own
from kubewright.spec.free_form import TEXT_LOADER
from kubewright.state.records import Secrets

#: A shorter one, such as `true` or a port, is all over any log.
SHORTEST_VALUE = 6
ON_A_NODE = {
    "journal.txt": ("journalctl", "--no-pager", "--output=short-iso", "--lines=20000"),
    "steps.log": ("cat", "/var/log/kubewright/steps.log"),
    "units.txt": ("systemctl", "--no-pager", "list-units", "--all", "--type=service,timer"),
    "system.txt": ("sh", "-c", "cat /etc/os-release; uname -a; date -u; df -h; ip address; ip route"),
    "binaries.txt": ("ls", layout.STORE),
}
# Tables only: a pod's manifest may have a password in its environment.
IN_THE_API = {
    "nodes.txt": ("describe", "nodes"),
    "pods.txt": ("get", "pods", "--all-namespaces", "--output=wide"),
    "events.txt": ("get", "events", "--all-namespaces"),
    "requests.txt": ("get", "csr"),
}


def write(cluster: LiveCluster, file: Path) -> None:
    texts = {"doctor.txt": "\n\n".join(finding["report"] for finding in doctor.findings(cluster))}
    for node, gathered in cluster.on_every_machine(_gather).items():
        parts = {"unreachable.txt": str(gathered)} if isinstance(gathered, Failure) else gathered
        texts |= {f"{node}/{name}": text for name, text in parts.items()}
    try:
        with cluster.api() as api:
            texts |= {f"cluster/{name}": api.kubectl(*command)[1] for name, command in IN_THE_API.items()}
    except Failure as failure:
        texts["cluster/unreachable.txt"] = str(failure)
    known = secret_words(cluster.secrets)
    with replacing(file) as draft:
        draft.touch(mode=0o600)
        with tarfile.open(draft, "w:gz") as archive:
            for name, text in texts.items():
                content = hide(text, known).encode()
                member = tarfile.TarInfo(name)
                member.size, member.mtime = len(content), int(time.time())
                archive.addfile(member, io.BytesIO(content))


def _gather(shell: Shell) -> dict[str, str]:
    done = {name: shell.run(*command, check=False) for name, command in ON_A_NODE.items()}
    return {name: (each.stdout + each.stderr).decode(errors="replace") for name, each in done.items()}


def secret_words(secrets: Iterable[str]) -> set[str]:
    """Add-ons' secret values, the lines of secret files and the quoted values in them. Each in base64 too."""
    words: set[str] = set()
    for secret in secrets:
        if not (step := _stdin(secret)):
            # A journal has a key's lines one by one.
            words |= {line for line in secret.split() if len(line) >= 40} if private_keys.line_of(secret) else set()
            continue
        values = list(masking.leaves(_addon_values(step)))
        words |= {value.strip() for value in values if len(value.strip()) >= SHORTEST_VALUE}
        staged = (file for group in step.get("groups", {}).values() for file in group["files"].values())
        texts = [*values, *masking.leaves(step.get("files")), *("\n".join(file.get("lines", ())) for file in staged)]
        for line in (line for text in texts for line in text.splitlines()):
            value = re.search(r'(?i)(?:password|secret\w*)"?\s*[=:]\s*"?((?:\\.|[^"])+)', line)
            words |= {line.strip()} if len(line.strip()) >= 12 else set()
            words |= {value[1], re.sub(r'\\(["\\])', r"\1", value[1])} if value and len(value[1]) >= 4 else set()
    return words | {base64.b64encode(word.encode(errors="replace")).decode().rstrip("=") for word in words}


def _stdin(secret: str) -> dict[str, Any] | None:
    """Of a step that stages keys, or that works on the cluster. A user's own program may have any other secret."""
    try:
        step = json.loads(secret)
    except ValueError:
        return None
    return step if isinstance(step, dict) and step.keys() & {"groups", *Secrets.__struct_fields__} else None


def _addon_values(step: dict[str, Any]) -> list[Any]:
    content = step.get("content")
    if isinstance(content, list):
        return list(map(own.secret_texts, content))
    return [yaml.load(content or "", TEXT_LOADER), [text for _, text in step.get("keys", ())]]


def hide(text: str, words: Iterable[str]) -> str:
    text = redact(text)
    for word in sorted(words, key=len, reverse=True):
        text = text.replace(word, "[redacted]")
    return text
