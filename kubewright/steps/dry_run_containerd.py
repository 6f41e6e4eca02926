"""Has containerd read a node's configuration on the operator's machine. It starts no plugin for that."""

import json
import re
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path

from kubewright.render.containerd import FOLDER
from kubewright.steps.dry_run import SECONDS, CannotRun


def complaints(binary: Path, files: Mapping[str, bytes]) -> list[str]:
    """Also of the keys that it would ignore."""
    try:
        with tempfile.TemporaryDirectory(prefix="kubewright-") as root:
            Path(root, "conf.d").mkdir()
            for path in (path for path in files if re.fullmatch(rf"{FOLDER}/(conf\.d/)?[^/]+\.toml", path)):
                content = files[path].replace(f'["{FOLDER}/conf.d/'.encode(), b'["conf.d/')
                Path(root, path.removeprefix(f"{FOLDER}/")).write_bytes(content)
            command = [str(binary), f"--config={root}/config.toml", "config", "dump"]
            done = subprocess.run(command, cwd=root, env={}, capture_output=True, text=True, timeout=SECONDS)
    except OSError as error:
        raise CannotRun(f"it does not run here ({error.strerror})") from None
    except subprocess.TimeoutExpired:
        raise CannotRun("it gave no answer in time") from None
    if done.returncode < 0:
        raise CannotRun("it was killed")
    lines = done.stderr.replace(root, FOLDER).splitlines()
    if done.returncode:
        return [lines[-1].removeprefix("containerd: ") if lines else "it ends at once"]
    keys = (re.search(r' key=("(?:[^"\\]|\\.)*"|\S+)', line) for line in lines if "Ignoring unknown key" in line)
    return [f"it would ignore the unknown key {_plain(key[1])}" for key in keys if key]


def _plain(key: str) -> str:
    return str(json.loads(key) if key.startswith('"') else key).replace(" ", ".")
