"""How a project's requirements.txt gets the kubewright that wrote it.

Never by name alone: kubewright is in no package index, so a name would install whatever a stranger has put there.
"""

import json
import os
import tempfile
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wheel.wheelfile import WheelFile

PACKAGE = Path(__file__).parent.parent
WHEEL = "Wheel-Version: 1.0\nGenerator: kubewright\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def files() -> dict[str, bytes]:
    """requirements.txt and, if the source is on this machine alone, a wheel for it to name."""
    installed = metadata.distribution("kubewright")
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    if line := requirement(origin):
        return {"requirements.txt": f"{line}\n".encode()}
    wheel = f"vendor/kubewright-{installed.version}-py3-none-any.whl"
    commit = origin.get("vcs_info", {}).get("commit_id")
    remark = f"# The kubewright that wrote this project{f', from commit {commit}' if commit else ''}."
    return {"requirements.txt": f"{remark}\n./{wheel}\n".encode(), wheel: _packed(installed, Path(wheel).name)}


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


class _UndatedWheel(WheelFile):  # type: ignore[misc]
    """The same files give the same bytes. `wheel` would put the time on its RECORD."""

    def writestr(self, name: str, content: bytes | str) -> None:
        member = zipfile.ZipInfo(name)
        member.external_attr = 0o100644 << 16
        super().writestr(member, content, zipfile.ZIP_DEFLATED)


def _packed(installed: metadata.Distribution, file_name: str) -> bytes:
    """The installed files as a wheel again. Their source may be gone, or have changed since."""
    info = {"METADATA": installed.read_text("METADATA") or installed.read_text("PKG-INFO"), "WHEEL": WHEEL}
    info |= {name: installed.read_text(name) for name in ("entry_points.txt", "licenses/LICENSE")}
    with tempfile.TemporaryDirectory() as scratch:
        with _UndatedWheel(Path(scratch, file_name), "w") as wheel:
            for name, path in package_files().items():
                wheel.writestr(name, path.read_bytes())
            for name, text in info.items():
                if text:
                    wheel.writestr(f"{wheel.dist_info_path}/{name}", text)
        return Path(scratch, file_name).read_bytes()
