"""The files through which a checkout reaches the lab."""

import json
import shlex
from pathlib import Path

from kubewright.base.files import replacing
from tests.lab import facts, profiles

FILES = ("clouds.yaml", "ca.crt", "run")


def write(folder: Path, netns: Path, authority: str, profile: str) -> None:
    def cloud(user: str, auth_url: str = facts.AUTH_URL) -> dict[str, object]:
        return {"auth": facts.credentials(user, auth_url), "region_name": facts.REGION, "identity_api_version": "3"}

    trusting = {"cacert": str(folder / "ca.crt")}
    inside = {**trusting, "interface": "internal"} if profile == "private-ca" else {}
    clouds = {
        "lab": cloud(facts.MEMBER, profiles.front_door(profile)) | inside,
        "lab-admin": cloud(facts.ADMIN) | inside,
        "lab-tls": cloud(facts.MEMBER, facts.TLS_AUTH_URL) | trusting,
    }
    namespace = shlex.quote(str(netns))
    script = f"""#!/bin/sh
# Runs a command in the lab's network namespace. Everything else stays the caller's.
[ -e {namespace} ] || {{ echo 'The lab is down; start it with: make lab' >&2; exit 1; }}
[ -n "${{OS_CLIENT_CONFIG_FILE:-}}" ] || export OS_CLIENT_CONFIG_FILE={shlex.quote(str(folder / "clouds.yaml"))}
exec nsenter --net={namespace} -- "$@"
"""
    folder.mkdir(exist_ok=True)
    _replace(folder / "clouds.yaml", json.dumps({"clouds": clouds}, indent=2, ensure_ascii=False) + "\n", 0o644)
    _replace(folder / "ca.crt", authority, 0o644)
    _replace(folder / "run", script, 0o755)


def remove(folder: Path) -> None:
    for name in FILES:
        (folder / name).unlink(missing_ok=True)


def _replace(file: Path, text: str, mode: int) -> None:
    """A running test may be reading the file."""
    with replacing(file) as draft:
        draft.write_text(text)
        draft.chmod(mode)
