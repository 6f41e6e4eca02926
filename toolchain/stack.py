"""`make up` and `make down`: `kubewright up` and `down`, on the clone's toolchain and perhaps in the lab."""

import os
import shlex
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from kubewright.artifacts import store
from kubewright.backends.local import site
from kubewright.base.errors import Failure
from kubewright.scaffold import engine, warm
from kubewright.scaffold.stack import Stack
from kubewright.spec import Spec, load
from toolchain import VENV, install

LAB_CLOUDS = ("lab", "lab-admin", "lab-tls")
LAB_RUN = ".lab/run"


def up(name: str = "local") -> None:
    stack = Stack(name)
    spec = stack.spec()  # First, so that no mistake is reported after minutes of building.
    if spec.local:
        site.require_root()
    through, arch = _way_to(spec), []
    install.setup()
    if through:  # The lab's servers run on this machine, and nothing can be fetched from inside it.
        warm.for_cluster(spec, store.this_arch())
        arch = ["--arch", store.this_arch()]
    _kubewright(through, "up", "--stack", name, *arch)
    make_down = "make down" if name == "local" else f"make down STACK={name}"
    kubectl = shlex.join([*through, "kubectl", "get", "nodes"])
    print(f"\nThe cluster {spec.name} is up; `{make_down}` destroys it. To use it:")
    print(f"  . .venv/bin/activate && export KUBECONFIG={shlex.quote(str(stack.kubeconfig))} && {kubectl}")


def down(name: str = "local") -> None:
    stack, spec = Stack(name), None
    with suppress(Failure):  # A cluster file that is broken or gone must not keep a cluster alive.
        spec = load(stack.cluster_file, stack.short)
    install.setup()
    _kubewright(_way_to(spec) if spec else [], "down", "--stack", name)


def _way_to(spec: Spec) -> list[str]:
    """What to put before a command that must reach the cluster."""
    if not spec.openstack or spec.openstack.cloud not in LAB_CLOUDS:
        return []
    if not Path(LAB_RUN).exists():
        raise Failure(f"The cloud `{spec.openstack.cloud}` is the lab, which is down. Start it with `make lab`.")
    return [LAB_RUN]


def _kubewright(through: list[str], *arguments: str) -> None:
    os.environ["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ['PATH']}"  # The clone's `pulumi`, not the user's.
    with engine.handling(signal.SIGINT):  # Ctrl-C is Pulumi's to handle.
        status = subprocess.call([*through, "kubewright", *arguments, "--yes"])
    if status:
        sys.exit(status)
