"""Where kubewright keeps things on the operator's machine."""

import os
from pathlib import Path


def cache_dir() -> Path:
    """Downloads and builds. Safe to delete while no local cluster or lab runs."""
    if chosen := os.environ.get("KUBEWRIGHT_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "kubewright"


def home_dir() -> Path:
    """What must not be lost or shared: the default state back end, its passphrase, SSH keys."""
    return Path(os.environ.get("KUBEWRIGHT_HOME") or Path.home() / ".kubewright")


def offline() -> bool:
    """Whether only the package registries may be asked."""
    return os.environ.get("KUBEWRIGHT_OFFLINE", "") not in ("", "0")
