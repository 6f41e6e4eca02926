"""Where a toolchain lies in the cache. Both kinds have the same shape."""

import hashlib
import platform
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from kubewright.base.files import replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir
from toolchain import pins


@dataclass(frozen=True)
class Toolchain:
    root: Path

    @property
    def offline(self) -> bool:
        return self.root.name.startswith("offline-")

    @property
    def bin(self) -> Path:
        """The engine, and the language host that it looks for beside itself."""
        return self.root / "bin"

    @property
    def home(self) -> Path:
        """Its PULUMI_HOME."""
        return self.root / "home"

    def plugin(self, name: str) -> Path:
        return self.home / "plugins" / f"resource-{name}-v{pins.PLUGINS[name]}" / f"pulumi-resource-{name}"


def keyed(name: str, *inputs: object) -> Path:
    """The place for what is built from `inputs`."""
    key = hashlib.sha256(repr((platform.system(), platform.machine(), inputs)).encode()).hexdigest()[:16]
    return cache_dir().absolute() / "toolchain" / f"{name}-{key}"


def once(path: Path, fill: Callable[[Path], None]) -> Path:
    """Make the directory, unless it is there. It appears whole or not at all."""
    if not path.exists():
        with locked(path):
            if not path.exists():
                with replacing(path) as partial:
                    partial.mkdir()
                    fill(partial)
    return path
