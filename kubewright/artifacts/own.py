"""kubewright's own programs for nodes. A wheel carries them, and a checkout builds them."""

from pathlib import Path

from kubewright.artifacts import golang
from kubewright.catalog.versions import AGENT_SOURCE, Artifact


def in_package(artifact: Artifact, arch: str) -> Path:
    """Its version is the digest of its source, so none is taken for another."""
    return AGENT_SOURCE.with_name("built") / arch / artifact.directory


def build(artifact: Artifact, arch: str, output: Path) -> None:
    golang.build(AGENT_SOURCE, f"./cmd/{artifact.name.removesuffix('-image')}", output, arch)
