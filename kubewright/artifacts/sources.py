"""Where a cluster file says that artifacts come from. Safe to keep in clear state."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from kubewright.base.errors import Failure
from kubewright.catalog import selection
from kubewright.catalog.versions import Artifact, extra_image

if TYPE_CHECKING:
    from kubewright.spec.model import Spec


@dataclass(frozen=True)
class RegistryAccess:
    host: str
    mirrors: tuple[str, ...] = ()
    username: str | None = None
    password_env: str | None = None


@dataclass(frozen=True)
class Sources:
    mirror: str | None = None
    bundle: Path | None = None
    registries: tuple[RegistryAccess, ...] = ()
    trusted_cas: tuple[Path, ...] = ()
    images: tuple[str, ...] = ()
    #: As `Artifacts` has them. With no source, either will do.
    source: str | None = None
    suffix: str = ""

    def __post_init__(self) -> None:
        for url in (self.mirror or "", *(url for registry in self.registries for url in registry.mirrors)):
            if "@" in urlsplit(url).netloc:
                raise Failure(
                    f"The address of the mirror {urlsplit(url).hostname} holds a login, which the state would show. "
                    "Put it in ~/.netrc, or for a registry in `username` and `password_env`."
                )

    @classmethod
    def of(cls, spec: Spec) -> Sources:
        registries = tuple(
            RegistryAccess(host, entry.mirrors, entry.username, entry.password_env)
            for host, entry in sorted(spec.registries.items())
        )
        own, images = spec.artifacts, selection.images(spec)
        return cls(own.mirror, own.bundle, registries, spec.trusted_cas, images, own.source, own.suffix)

    def as_json(self) -> dict[str, Any]:
        """Plain values for `json.dumps`, the same in every checkout of the project."""
        return {
            "mirror": self.mirror,
            "bundle": _portable(self.bundle) if self.bundle else None,
            "registries": [{**vars(entry), "mirrors": list(entry.mirrors)} for entry in self.registries],
            "trusted_cas": [_portable(path) for path in self.trusted_cas],
            "images": list(self.images),
            "source": self.source,
            "suffix": self.suffix,
        }

    @classmethod
    def from_json(cls, value: Mapping[str, Any]) -> Sources:
        return cls(
            value.get("mirror"),
            Path(value["bundle"]).absolute() if value.get("bundle") else None,
            tuple(RegistryAccess(**{**e, "mirrors": tuple(e["mirrors"])}) for e in value.get("registries", ())),
            tuple(Path(path).absolute() for path in value.get("trusted_cas", ())),
            tuple(value.get("images", ())),
            value.get("source"),
            value.get("suffix", ""),
        )

    @property
    def kind(self) -> str | None:
        """What tells one build of the binaries from another. None in the record of an earlier release's choice."""
        return "bundle" if self.bundle else "upstream" if self.mirror else self.source

    def address(self, url: str) -> str:
        """Where to ask for an upstream `https://` address."""
        return f"{self.mirror.rstrip('/')}/{url.removeprefix('https://')}" if self.mirror else url

    def reference(self, artifact: Artifact) -> str | None:
        """The entry of `images` that the artifact stands for."""
        return next((reference for reference in self.images if extra_image(reference) == artifact), None)

    def registry(self, host: str) -> RegistryAccess | None:
        return next((entry for entry in self.registries if entry.host == host), None)


def _portable(path: Path) -> str:
    """Steps run in the project's folder, as the program does."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
