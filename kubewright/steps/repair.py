"""Runs one node's steps again, with the inputs that the state has. Only what differs is written or restarted."""

from collections.abc import Callable

import msgspec

from kubewright.base.errors import Failure
from kubewright.base.layout import ACTIVATE
from kubewright.steps.install import install
from kubewright.steps.join import join
from kubewright.steps.stored_cluster import StoredCluster


def repair(cluster: StoredCluster, name: str, say: Callable[[str], None]) -> None:
    node = cluster.prior.nodes[name]
    digest = node.join.pool_files if node.join else None
    shared = cluster.prior.pool_files.get(digest or "", "").encode()
    if not (node.facts and node.setup and node.setup.binaries) or (digest and not shared):
        raise Failure(f"{name}: the last run did not finish its change; run `pulumi up`")
    with cluster.connected(name) as shell:
        install(shell, node.facts.arch, node.setup)
        say(f"{name}: binaries are whole")
        for kind, text in sorted(node.staged.items()):
            shell.agent("stage", kind, arguments=text.encode())
            say(f"{name}: {kind} staged")
        for group, command in ACTIVATE.items():
            if group in node.activations:
                shell.agent(command, arguments=msgspec.json.encode(node.activations[group]))
                say(f"{name}: {group} is healthy")
        if node.join:
            with cluster.api(name) as api:
                join(shell, api, node.join, shared)
            say(f"{name}: Ready")
