"""How a project's requirements.txt gets the kubewright that wrote it.

Never by name alone: kubewright is in no package index, so a name would install whatever a stranger has put there.
"""

import base64
import csv
import hashlib
import io
import json
import os
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

PACKAGE = Path(__file__).parent.parent
WHEEL = b"Wheel-Version: 1.0\nGenerator: kubewright\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def files() -> dict[str, bytes]:
    """requirements.txt and, if the source is on this machine alone, a wheel for it to name."""
    installed = metadata.distribution("kubewright")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if line := requirement(origin):
        return {"requirements.txt": f"{line}\n".encode()}
    wheel = f"vendor/kubewright-{installed.version}-py3-none-any.whl"
    commit = origin.get("vcs_info", {}).get("commit_id")
    remark = f"# The kubewright that wrote this project{f', from commit {commit}' if commit else ''}."
    return {"requirements.txt": f"{remark}\n./{wheel}\n".encode(), wheel: _packed(installed)}


def requirement(origin: dict[str, Any]) -> str | None:
    """From a direct_url.json. None if a colleague could not reach that."""
    url = origin.get("url", "")
    if urlsplit(url).scheme in ("", "file"):
        return None
    details = []
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    elif digest := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        details.append(f"sha256={digest}")
    if folder := origin.get("subdirectory"):
        details.append(f"subdirectory={folder}")
    return f"kubewright @ {url}{'#' * bool(details)}{'&'.join(details)}"


def package_files() -> dict[str, Path]:
    """By their names in a wheel. In a checkout, `components` is a link."""
    found = {}
    for folder, inner, names in os.walk(PACKAGE, followlinks=True):
        inner[:] = [name for name in inner if name != "__pycache__" and not name.startswith(".")]
        for path in (Path(folder, name) for name in names if not name.endswith("_test.go") and name[0] != "."):
            found[path.relative_to(PACKAGE.parent).as_posix()] = path
    return dict(sorted(found.items()))


def _packed(installed: metadata.Distribution) -> bytes:
    """The installed files as a wheel again. Their source may be gone, or have changed since."""
    info = f"kubewright-{installed.version}.dist-info"
    members = {name: path.read_bytes() for name, path in package_files().items()}
    members[f"{info}/METADATA"] = (installed.read_text("METADATA") or installed.read_text("PKG-INFO") or "").encode()
    members[f"{info}/WHEEL"] = WHEEL
    for name in ("entry_points.txt", "licenses/LICENSE"):
        if text := installed.read_text(name):
            members[f"{info}/{name}"] = text.encode()
    record = io.StringIO()
    rows = [(name, f"sha256={_digest(content)}", len(content)) for name, content in members.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    members[f"{info}/RECORD"] = record.getvalue().encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            member = zipfile.ZipInfo(name)  # With a fixed date, so that the same files give the same bytes.
            member.external_attr = 0o100644 << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def _digest(content: bytes) -> str:
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
