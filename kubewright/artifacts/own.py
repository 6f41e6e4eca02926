"""The programs whose source is part of kubewright."""

from pathlib import Path

from kubewright.artifacts import golang, image
from kubewright.catalog import versions
from kubewright.catalog.versions import Artifact


def build(artifact: Artifact, arch: str, files: Path) -> None:
    program = artifact.name.removesuffix("-image")
    binary = files / (program if artifact.is_image else artifact.files[0])
    golang.build(versions.AGENT_SOURCE, f"./cmd/{program}", binary, arch)
    if artifact.is_image:
        image.replace_with_image(binary, artifact, arch)
