"""Programs from conda-forge, without a conda installation."""

import asyncio
import hashlib
import shutil
from pathlib import Path

from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir


class Missing(Failure):
    """conda-forge answers, and lacks that version."""


def environment(*specs: str, platform: str | None = None, dependencies: bool = True) -> Path:
    """The prefix of an environment with `specs`, each pinned like `go-nocgo==1.26.1`.

    `platform` is conda's name for another system, such as `linux-aarch64`.
    """
    for spec in specs:
        if "=" not in spec:
            raise ValueError(f"{spec} names no version")
    key = hashlib.sha256(repr((sorted(specs), platform, dependencies)).encode()).hexdigest()[:16]
    prefix = cache_dir() / "conda" / key
    # Packages have the prefix written into them, so it cannot be filled elsewhere and renamed.
    complete = prefix / ".complete"
    with locked(prefix):
        if not complete.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            try:
                # asyncio.run would leave this thread with no event loop, and Pulumi's SDK needs one.
                with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
                    runner.run(_install(specs, platform, dependencies, prefix))
            except Exception as error:  # rattler's errors have no base class of their own.
                from rattler.exceptions import SolverError

                kind = Missing if isinstance(error, SolverError) else Failure
                raise kind(f"Cannot install {', '.join(specs)} from conda-forge: {error}") from error
            complete.touch()
    return prefix


async def _install(specs: tuple[str, ...], platform: str | None, dependencies: bool, prefix: Path) -> None:
    import rattler
    from rattler.package.build_string import BuildString

    cache = cache_dir() / "conda"
    target = rattler.Platform(platform) if platform else rattler.Platform.current()
    if platform:
        system = [("__unix", "0"), ("__linux", "5.10"), ("__glibc", "2.34")]
        virtual = [
            rattler.GenericVirtualPackage(rattler.PackageName(name), rattler.Version(version), BuildString("0"))
            for name, version in system
        ]
    else:
        virtual = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=cache / "index"),
        platforms=[target, "noarch"],
        virtual_packages=virtual,
    )
    notice(f"Installing {', '.join(specs)} from conda-forge")
    if not dependencies:
        wanted = [rattler.MatchSpec(spec) for spec in specs]
        records = [record for record in records if any(spec.matches(record) for spec in wanted)]
    await rattler.install(records, prefix, cache_dir=cache / "packages", platform=target, show_progress=False)
