"""Pulumi and its plugins as their makers release them."""

import os
import platform
import re
import shutil
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kubewright.base.errors import Failure
from kubewright.base.files import file_digest, notice
from toolchain import pins
from toolchain.layout import Toolchain, keyed, once


@dataclass(frozen=True)
class Release:
    project: str
    version: str
    archive: str
    checksums: str

    def url(self, file: str) -> str:
        site = os.environ.get("KUBEWRIGHT_PULUMI_MIRROR", "").rstrip("/") or "https://github.com"
        return f"{site}/pulumi/{self.project}/releases/download/v{self.version}/{file}"


def location() -> Path:
    return keyed("official", pins.ENGINE, pins.PLUGINS, pins.SHA256)


def install() -> Toolchain:
    """Raises `Unreachable` if the releases' host does not answer."""
    return Toolchain(once(location(), lambda partial: _fill(Toolchain(partial))))


def engine() -> Release:
    system, arch = _platform()
    archive = f"pulumi-v{pins.ENGINE}-{system}-{arch.replace('amd64', 'x64')}.tar.gz"
    return Release("pulumi", pins.ENGINE, archive, f"pulumi-{pins.ENGINE}-checksums.txt")


def plugin(name: str) -> Release:
    system, arch = _platform()
    version = pins.PLUGINS[name]
    archive = f"pulumi-resource-{name}-v{version}-{system}-{arch}.tar.gz"
    return Release(f"pulumi-{name}", version, archive, f"pulumi-{name}_{version}_checksums.txt")


def _platform() -> tuple[str, str]:
    system = platform.system().lower()
    arch = {"x86_64": "amd64", "aarch64": "arm64", "arm64": "arm64"}.get(platform.machine())
    if system not in ("linux", "darwin") or arch is None:
        raise Failure(f"This is {system} on {platform.machine()}. Use Linux or macOS, on amd64 or arm64.")
    return system, arch


def _fill(toolchain: Toolchain) -> None:
    wanted = {engine(): toolchain.bin / "pulumi"} | {plugin(name): toolchain.plugin(name) for name in pins.PLUGINS}
    for release, program in wanted.items():
        notice(f"Downloading {release.archive}")
        with tempfile.TemporaryDirectory() as scratch:
            _unpack(_verified(release, Path(scratch)), program.parent)
        if not program.exists():
            raise Failure(f"{release.archive} does not hold {program.name}. Check KUBEWRIGHT_PULUMI_MIRROR.")


def _verified(release: Release, scratch: Path) -> Path:
    from kubewright.artifacts import download  # Slow to import, and a warm run has no use for it.

    digest = pins.SHA256.get(release.archive) or _published(release)
    if len(digest) > 40:
        return download.download(release.url(release.archive), digest)
    # The openstack and tls releases publish SHA-1 only, which the shared cache does not accept as a name.
    archive = scratch / release.archive
    archive.write_bytes(_get(release.url(release.archive)))
    if (seen := file_digest(archive, "sha1")) != digest:
        raise Failure(f"{release.archive} is damaged: its sha1 is {seen}, not {digest}. Nothing was kept. Try again.")
    return archive


def _published(release: Release) -> str:
    line = rb"^([0-9a-f]{64}|[0-9a-f]{40}) [ *](?:\./)?%s$" % re.escape(release.archive).encode()
    if found := re.search(line, _get(release.url(release.checksums)), re.MULTILINE):
        return found[1].decode()
    raise Failure(f"{release.checksums} does not list {release.archive}, so that cannot be verified.")


def _get(url: str) -> bytes:
    from kubewright.artifacts import download

    return download.read_small(download.checked(download.request(url)), limit=1 << 30)


def _unpack(archive: Path, into: Path) -> None:
    """The releases are flat but for one leading folder, so only each file's own name is used."""
    into.mkdir(parents=True)
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                target = into / PurePosixPath(member.name).name
                with target.open("wb") as file:
                    shutil.copyfileobj(content, file)
                target.chmod(member.mode & 0o755)
