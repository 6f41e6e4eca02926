"""Collects what the steps need in the workspace. It is written once the graph is declared, before any step runs."""

import shutil
from collections.abc import Sequence
from typing import Any

import pulumi

from kubewright.base.workspace import FOLDER, Workspace, digest
from kubewright.components.gather import gather
from kubewright.components.logins import Logins
from kubewright.lifecycle.decision import Decision
from kubewright.remote import login
from kubewright.state import migrations
from kubewright.state.pool_stacks import SeenCluster
from kubewright.state.prior import PriorState
from kubewright.steps.context import API_SERVED, INSTRUCTIONS, KUBECONFIG, LOGIN, endpoint_file, payload_file


class WorkspaceFiles:
    def __init__(self, prior: PriorState, decision: Decision, cluster: SeenCluster | None) -> None:
        # A machine that awaits its turn to be replaced is still a member. Its successor's contact takes its place.
        asked = prior.nodes.keys() - decision.unreachable.keys()
        known = {name: prior.nodes[name].endpoint for name in decision.instructions.nodes if name in asked}
        endpoints = {endpoint_file(name): endpoint for name, endpoint in known.items() if endpoint}
        self.files: dict[str, object] = {INSTRUCTIONS: decision.instructions, **endpoints}
        self.files |= {payload_file(name): text.encode() for name, text in prior.pool_files.items()}
        if cluster or (prior.api_served and decision.bootstrap):
            self.files[API_SERVED] = b""
        if cluster:
            self.files[KUBECONFIG] = cluster.kubeconfig.encode()

    def add_payload(self, content: bytes) -> str:
        self.files[payload_file(name := digest(content))] = content
        return name

    @staticmethod
    def write_launcher() -> Sequence[pulumi.Resource]:
        if not pulumi.runtime.is_dry_run():
            Workspace.write_launcher()
        return []

    def written(self, cluster_id: pulumi.Output[str], logins: Logins) -> pulumi.Input[Sequence[pulumi.Resource]]:
        """For a `depends_on`. It is no resource's work: each operator's machine needs its own copy, at every run."""

        def write(known: list[Any]) -> Sequence[pulumi.Resource]:
            cluster, keys = known
            for folder in migrations.FOLDERS:
                shutil.rmtree(FOLDER / folder / cluster, ignore_errors=True)
            files = login.keep(cluster, *keys) if keys else login.LoginFiles(logins.users_own)
            Workspace(cluster).reset({**self.files, LOGIN: files})
            return []

        return [] if pulumi.runtime.is_dry_run() else gather([cluster_id, logins.own_keys], write)
