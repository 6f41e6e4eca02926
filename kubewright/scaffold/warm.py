"""What a first `up` needs on this machine. Its steps would fetch and build most of it too, but show no progress."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from kubewright.artifacts import kubectl, store
from kubewright.backends.local import image, site
from kubewright.base import paths
from kubewright.base.files import notice, replacing
from kubewright.base.pulumi_cli import pulumi_command
from kubewright.catalog import versions
from kubewright.scaffold import programs
from kubewright.spec import Spec


def machine(spec: Spec, arch: str | None) -> dict[str, str]:
    """Returns where the programs and the cache are."""
    pulumi = pulumi_command(None)[0]
    for_cluster(spec, arch)
    return {"pulumi": pulumi, "kubectl": _kubectl(spec), "cache": str(paths.cache_dir().absolute())}


def for_cluster(spec: Spec, arch: str | None) -> None:
    """`arch` is the nodes'. Machines elsewhere are mostly amd64, and a step fetches for any other itself."""
    if spec.local:
        site.require_root()
        uplink = spec.local.internet and not paths.offline()
        programs.require(site.programs(spec.local.virtual) | (programs.UPLINK if uplink else {}))
        for name in sorted(image.RECIPES.keys() & {pool.image for pool in spec.pools.values()}):
            image.ensure(name, spec.local.virtual)
    programs.require(programs.SSH)
    store.prefetch(spec, arch or (None if spec.local else "amd64"))


def has_to_choose_a_source(spec: Spec) -> bool:
    """Whether the cache lacks a program that comes in two builds, and the cluster file names neither."""
    own, in_two_builds = spec.artifacts, {*versions.KUBERNETES, *versions.VERSIONS}
    if own.source or own.mirror or own.bundle:
        return False
    return not all(store.source_in_cache([each]) for each in store.needed(spec) if each.name in in_two_builds)


def _fits(program: str, spec: Spec) -> bool:
    """Kubernetes supports a kubectl within one minor release. One that tells no version is the user's business."""
    said = subprocess.run([program, "version", "--client"], capture_output=True, text=True).stdout
    found = re.search(r"\bv1\.(\d+)\.", said)
    return not found or abs(int(found[1]) - spec.kubernetes.minor) <= 1


def _kubectl(spec: Spec) -> str:
    """The user's own if it fits the cluster, or else one beside `kubewright`."""
    if (found := shutil.which("kubectl")) and _fits(found, spec):
        return found
    program = kubectl.for_operator(store.this_arch(), store.Sources.of(spec), spec.kubernetes.version).absolute()
    link = Path(sys.executable).with_name("kubectl")
    if sys.prefix == sys.base_prefix or not os.access(link.parent, os.W_OK):
        notice(f"To use kubectl, put {program.parent} on the PATH.")
        return str(program)
    with replacing(link) as draft:
        draft.symlink_to(program)
    return str(link)
