"""Checks of where a chart comes from. Each raises ValueError with "cause, fix"."""

import os
import re
import tarfile
import zlib
from pathlib import Path

from kubewright.spec import keys, values
from kubewright.spec.problems import quoted


def path(given: Path) -> Path:
    if os.path.isdir(given):
        if not os.path.isfile(given / "Chart.yaml"):
            raise ValueError(f"{quoted(given)} has no Chart.yaml, give the folder that has it")
        return given
    if not os.path.exists(given):
        fix = "give a chart's folder or .tgz, absolute or from the cluster file's folder"
        raise ValueError(f"{quoted(given)} does not exist, {fix}")
    try:
        with tarfile.open(keys.existing_file(given), "r:gz") as archive:
            if any(member.name.split("/")[1:] == ["Chart.yaml"] for member in archive):
                return given
    except (tarfile.TarError, EOFError, OSError, zlib.error):
        pass
    raise ValueError(f"{quoted(given)} is not a chart's archive, give a folder, or a .tgz that `helm package` wrote")


def sha256(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{64}", found := text.lower().removeprefix("sha256:")):
        raise ValueError(f"{quoted(text)} is not a SHA-256 digest, give the 64 digits that `sha256sum` prints")
    return found


def repository(text: str) -> str:
    scheme, _, rest = text.partition("://")
    if scheme not in ("https", "oci"):
        raise ValueError("is not a chart repository's address, start it with https:// or oci://")
    return scheme + values.url(f"https://{rest}").removeprefix("https")


def name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}", text):
        raise ValueError(f"{quoted(text)} is not a chart's name, give it alone and put the rest in `repository`")
    return text


def version(text: str) -> str:
    if len(text) > 100 or not re.fullmatch(r"v?[0-9]+(\.[0-9]+){0,2}([-+][0-9A-Za-z.+-]+)?", text):
        raise ValueError(f"{quoted(text)} is not one exact version, write one like 1.2.3")
    return text
