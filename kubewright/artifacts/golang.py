"""The Go toolchain, and reproducible builds with it."""

import functools
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from kubewright.base.errors import Failure

OLDEST = (1, 26, 3)  # What containerd asks for.
PINNED = "go-nocgo==1.26.3"


@functools.cache
def go() -> Path:
    """The user's `go` if it is new enough, or else a pinned one."""
    if found := shutil.which("go"):
        local = {**os.environ, "GOTOOLCHAIN": "local"}
        said = subprocess.run([found, "version"], capture_output=True, text=True, env=local).stdout
        if (version := re.search(r"go(\d+)\.(\d+)\.(\d+)", said)) and tuple(map(int, version.groups())) >= OLDEST:
            return Path(found)
    from kubewright.artifacts import conda  # A wheel is built with the standard library alone.

    return conda.environment(PINNED) / "bin" / "go"


def source(module: str, checksum: str | None = None) -> Path:
    """The folder of a module, given as `path@version`, whose hash must be `checksum` or the one in Go's database."""
    path, _, version = module.partition("@")
    env = {**os.environ, "GOTOOLCHAIN": "local", "GOWORK": "off", "GOFLAGS": "-mod=mod"}
    env.pop("GOROOT", None)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "go.mod").write_text("module download\n")
        Path(folder, "go.sum").write_text(f"{path} {version} {checksum}\n" if checksum else "")
        command: list[str | Path] = [go(), "mod", "download", "-json", module]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    answer = json.loads(done.stdout or "{}")
    if done.returncode:
        raise Failure(f"Cannot download the Go module {module}:\n{answer.get('Error') or done.stderr.strip()}")
    return Path(answer["Dir"])


def build(
    module: Path,
    package: str,
    output: Path,
    arch: str,
    *,
    stamps: Mapping[str, str] | None = None,
    tags: Sequence[str] = (),
    cgo: Mapping[str, str] | None = None,
    add_requirements: bool = False,
    verb: Sequence[str] = ("build",),
) -> None:
    """Build a static Linux binary. `stamps` sets string variables; `cgo` turns cgo on, with these variables."""
    link = ["-s", "-w", "-buildid=", *(f"-X {name}={value}" for name, value in (stamps or {}).items())]
    env = {**os.environ, "GOOS": "linux", "GOARCH": arch, "GOAMD64": "v1", "GOARM64": "v8.0", "CGO_ENABLED": "0"}
    env |= {"GOTOOLCHAIN": "local", "GOWORK": "off", "GOFLAGS": "-mod=mod" if add_requirements else "-mod=readonly"}
    env.pop("GOROOT", None)
    if cgo is not None:
        env |= {"CGO_ENABLED": "1", **cgo}
        link += ["-linkmode external", "-extldflags -static"]
    options = ["-trimpath", "-buildvcs=false", f"-tags={','.join(tags)}", f"-ldflags={' '.join(link)}"]
    done = subprocess.run(
        [go(), *verb, *options, "-o", output, package], cwd=module, env=env, capture_output=True, text=True
    )
    if done.returncode:
        raise Failure(f"Building {package} for {arch} failed:\n" + "\n".join(done.stderr.splitlines()[-15:]))
