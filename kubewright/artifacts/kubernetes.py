"""Kubernetes from its Go module, for the releases that conda-forge lacks."""

import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from kubewright.artifacts import golang
from kubewright.base.files import notice, replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir

MODULE = "k8s.io/kubernetes"


def build(package: str, version: str, arch: str, output: Path, verb: Sequence[str] = ("build",)) -> None:
    """`package` is one of the module's, or of a module that it requires."""
    module = cache_dir() / "kubernetes" / version
    with locked(module):
        if not module.exists():
            notice(f"Building Kubernetes {version} from source (once; about 10 minutes on two cores)")
            source = golang.source(f"{MODULE}@v{version}")
            with replacing(module) as draft:
                draft.mkdir()
                (draft / "go.mod").write_text(requiring(version, (source / "go.mod").read_text()))
                shutil.copyfile(source / "go.sum", draft / "go.sum")
        golang.build(module, package, output, arch, stamps=_stamps(version), add_requirements=True, verb=verb)


def requiring(version: str, upstream: str) -> str:
    """A go.mod that builds the release. Its own takes its sibling modules from a folder that the module lacks."""
    settings = re.findall(r"^go(?:debug)? \S+$", upstream, re.MULTILINE)
    siblings = re.findall(r"^\s*(k8s\.io/\S+) => \./staging/", upstream, re.MULTILINE)
    published = f"v0.{version.partition('.')[2]}"
    lines = ["module build", *settings, f"require {MODULE} v{version}"]
    return "".join(f"{line}\n" for line in (*lines, *(f"replace {each} => {each} {published}" for each in siblings)))


def _stamps(version: str) -> dict[str, str]:
    major, minor, _ = version.split(".")
    values = {"gitVersion": f"v{version}", "gitMajor": major, "gitMinor": minor, "gitTreeState": "clean"}
    packages = ("k8s.io/component-base/version", "k8s.io/client-go/pkg/version")
    return {f"{package}.{name}": value for package in packages for name, value in values.items()}
