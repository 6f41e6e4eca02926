"""The project's `.kubewright` folder: what a run's steps need that cannot be among their inputs.

As an input, such a thing would differ between operators, be too large for the state, hold for one run only, or tie
every worker to every controller. It is a cache: each `pulumi up` writes it anew before its first step.
"""

import hashlib
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import msgspec

from kubewright.base.endpoints import Endpoint
from kubewright.base.errors import Failure
from kubewright.base.files import replacing

T = TypeVar("T")
FOLDER = Path(".kubewright")
# The same text on every operator's machine, or previews would differ between them. A run writes the first of these
# interpreters; `pulumi destroy` runs no program, so a fresh checkout needs the others.
LAUNCH = f"PATH={FOLDER}/bin:.venv/bin:venv/bin:$PATH exec python3 -P -m kubewright.steps "


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


class Workspace:
    def __init__(self, cluster_id: str) -> None:
        #: Private, since a chart's own files may hold keys.
        self.folder = FOLDER / "clusters" / cluster_id

    @staticmethod
    def write_launcher() -> None:
        with replacing(FOLDER / "bin" / "python3") as draft:
            # After the project has moved, a destroy finds this file as it was.
            draft.write_text(
                "#!/bin/sh\n"
                f"for python in {shlex.quote(sys.executable)} .venv/bin/python3 venv/bin/python3; do\n"
                '    if [ -x "$python" ]; then exec "$python" "$@"; fi\n'
                "done\n"
                'exec "$(PATH=${PATH##*.kubewright/bin:} command -v python3)" "$@"\n'
            )
            draft.chmod(0o755)

    @staticmethod
    def write_log(node: str, text: str) -> Path:
        (FOLDER / "logs").mkdir(mode=0o700, parents=True, exist_ok=True)
        (log := FOLDER / "logs" / f"{node}.log").write_text(text)
        return log.resolve()

    def reset(self, files: Mapping[str, object]) -> None:
        self.remove()
        for name, value in files.items():
            self.write(name, value)

    def remove(self, name: str = "") -> None:
        shutil.rmtree(self.folder / name, ignore_errors=True)

    def write(self, name: str, value: object) -> None:
        """Bytes as they are, and any other value as JSON."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.folder / name) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(value if isinstance(value, bytes) else msgspec.json.encode(value))

    def has(self, name: str) -> bool:
        return (self.folder / name).exists()

    def read_bytes(self, name: str) -> bytes:
        try:
            return (self.folder / name).read_bytes()
        except FileNotFoundError:
            raise self.incomplete() from None

    def read(self, name: str, kind: type[T]) -> T:
        return msgspec.json.decode(self.read_bytes(name), type=kind)

    def endpoints(self) -> list[Endpoint]:
        names = sorted(file.name for file in self.folder.glob("endpoints/[!.]*"))
        return [self.read(f"endpoints/{name}", Endpoint) for name in names]

    def incomplete(self) -> Failure:
        return Failure(
            f"{self.folder} is missing or incomplete, so this step did nothing; "
            "run a plain `pulumi up`, which writes it"
        )
