"""Drop-ins for containerd."""

import tomllib
from collections.abc import Iterator, Mapping
from typing import Any

#: Of containerd's main file. A drop-in may not have a later one, and an earlier one names its plugins otherwise.
VERSION = 3
RUNC_SHIM = "io.containerd.runc.v2"
RUNTIMES = ("plugins", "io.containerd.cri.v1.runtime", "containerd", "runtimes")
#: What the kubelet's settings and the agent's steps rely on.
RESERVED = (
    ("imports",),
    ("root",),
    ("state",),
    ("grpc", "address"),
    (*RUNTIMES, "runc", "options", "SystemdCgroup"),
)


def drop_in(text: str) -> str:
    try:
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"is not TOML ({error}), correct it") from None
    if settings.get("version") != VERSION:
        raise ValueError(f"is not of containerd's format {VERSION}, start it with `version = {VERSION}`")
    for path, _ in settings_of(settings):
        if path in RESERVED:
            raise ValueError(f"sets {path[-1]}, which kubewright relies on, remove that")
        if "registry" in path:
            raise ValueError("configures a registry, use `registries`, which keeps passwords out of the clear state")
    return text


def settings_of(table: Mapping[str, Any], *above: str) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Each value, after the names of its tables and its own."""
    for key, value in table.items():
        yield from settings_of(value, *above, key) if isinstance(value, Mapping) else [((*above, key), value)]
