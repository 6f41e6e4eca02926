"""Runs one node's steps again, with the inputs that the state has. Only what differs is written or restarted."""

from collections.abc import Callable

from kubewright.base import layout
from kubewright.live.stack import LiveCluster
from kubewright.steps.install import install
from kubewright.steps.join import join

AGENT_STEPS = {
    "files": ("stage", "files"),
    "keys": ("stage", "keys"),
    "etcd": ("activate",),
    "control-plane": ("activate",),
}


def repair(cluster: LiveCluster, node: str, say: Callable[[str], None]) -> None:
    with cluster.shell(node) as shell:
        install(shell, cluster.arguments(f"{node}/install"))
        say(f"{node}: binaries are whole")
        for step, command in AGENT_STEPS.items():
            if recorded := cluster.memory.outputs(f"{node}/{step}"):
                shell.run(layout.AGENT, *command, stdin=recorded["stdin"].encode())
                say(f"{node}: {step} {'staged' if command[0] == 'stage' else 'is healthy'}")
        if arguments := cluster.memory.arguments(f"{node}/join"):
            with cluster.api(node) as api:
                join(shell, api, arguments)
            say(f"{node}: Ready")
