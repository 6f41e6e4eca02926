"""Returns a cluster to kubeadm, for as long as its adoption is not finished. It can be killed and run again.

The hosts say how far the adoption has got, since the state lacks what a killed run did last.
"""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

import msgspec

from kubewright.adoption import objects
from kubewright.base import layout
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.base.pulumi_cli import pulumi
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd, local_volumes, nodes
from kubewright.remote.api import Api, path_of
from kubewright.remote.rollout import Rollout
from kubewright.remote.shell import Shell
from kubewright.render import membership, network_policy, rbac
from kubewright.state.export import Export
from kubewright.steps import existing_host, inventory
from kubewright.steps.adoption_objects import RELAY
from kubewright.steps.stored_cluster import StoredCluster

FINISHED = "its adoption is finished, and kubeadm's files are gone"


class Progress(msgspec.Struct):
    """The agent's answer."""

    unfinished: bool = False
    #: Those in which an activation has begun.
    groups: list[str] = []


@dataclass(frozen=True)
class _Host:
    name: str
    target: Target
    #: False for one that was added on the way.
    adopted: bool
    progress: Progress


class HandBack:
    def __init__(self, stack: str | None, component: str | None) -> None:
        self._stack, self._state = stack, Export.in_clear(stack)
        self._component = self._state.choose(component)
        self._cluster = StoredCluster(prior := self._state.prior(self._component))
        if not (prior.adopting and prior.imported):
            why = FINISHED if prior.imported else "it has not begun to adopt a cluster"
            raise Failure(f"The stack has nothing to hand back: {why}.")
        self._prior, self._imported, self.name = prior, prior.imported, prior.imported.name
        self._hosts = [self._look(name, it.host.target, it.machine_id) for name, it in prior.nodes.items() if it.host]

    def _look(self, name: str, target: Target, machine_id: str | None) -> _Host:
        with self._connected(target) as shell:
            has_agent = not shell.run("test", "-x", layout.AGENT, check=False).returncode
            progress = msgspec.convert(shell.agent("adoption"), Progress) if has_agent else Progress()
        adopted = name in self._imported.hosts and self._imported.hosts[name].machine_id == machine_id
        if adopted and progress.groups and not progress.unfinished:
            raise Failure(f"{name}: {FINISHED}, so nothing was changed; run `pulumi up` to finish it on the others")
        return _Host(name, target, adopted, progress)

    @contextlib.contextmanager
    def _connected(self, target: Target) -> Iterator[Shell]:
        with self._cluster.shell(target) as shell:
            yield shell.connect()

    def _agent(self, host: _Host, *command: str) -> None:
        with self._connected(host.target) as shell:
            shell.agent(*command)

    def _with(self, group: str, adopted: bool) -> list[_Host]:
        return [host for host in self._hosts if group in host.progress.groups and host.adopted == adopted]

    def run(self) -> None:
        """In the opposite order of the adoption, since each layer's turn needs kubewright's layers below it."""
        for host in (each for each in self._hosts if each.progress.unfinished):
            self._agent(host, "hand-back")
        if self._prior.api_served and self._with("control-plane", True):
            self._nodes()
        for host in self._with("control-plane", True):
            notice(f"{host.name}: the control plane goes back to its static pods")
            self._agent(host, "hand-back", "control-plane")
        for host in self._with("control-plane", False):
            self._agent(host, "retire", "control-plane")
        self._etcd()
        self._objects()
        # The controllers are last, so that a run that is killed here can still ask the API.
        for host in sorted(self._hosts, key=lambda it: it.name in self._controllers):
            with self._connected(host.target) as shell:
                existing_host.clean(shell, self._imported.cluster_id, None)
        urn = self._state.urn_of(self._component)
        pulumi(self._stack, "state", "delete", urn, "--target-dependents", "--force", "--yes")

    @property
    def _controllers(self) -> dict[str, Target]:
        """Those that came with the cluster, and still have kubewright's way to the API."""
        staged = {
            name for name, it in self._prior.nodes.items() if it.setup and it.setup.controller and "keys" in it.staged
        }
        return {it.name: it.target for it in self._hosts if it.name in staged and it.adopted and it.progress.unfinished}

    def _api(self) -> contextlib.AbstractContextManager[Api]:
        return kubernetes.connect([*self._controllers.values()], self._cluster.login, self.name, 60, RELAY)

    def _nodes(self) -> None:
        with self._api() as api:
            listed = nodes.listed(api)
        going = [
            host for host in self._hosts if host.name in listed and (not host.adopted or "node" in host.progress.groups)
        ]
        going.sort(key=lambda host: (not host.adopted, host.name in self._controllers, host.name))
        if going:  # They drain with kubewright's kubectl, which the controllers still have.
            with self._cluster.api(self.name) as api:
                for host in going:
                    if not host.adopted:
                        local_volumes.refuse_loss(api, host.name)
                self._dns(api)
                for host in going:
                    self._node(api, host, len(listed) > 1)
        with self._api() as api:  # A killed run may have left one cordoned.
            for host in (each for each in self._hosts if each.adopted and each.name in listed):
                nodes.disown(api, host.name)
                nodes.uncordon(api, host.name)

    def _dns(self, api: Api) -> None:
        """While the old pods can still start, since only kubewright's nodes have its image of CoreDNS."""
        kept = {path: it for path, it in objects.originals(api).items() if it and path != objects.KUBE_PROXY}
        for path, original in kept.items():
            objects.put_back(api, path, original)
        Rollout(api, "coredns", lambda: [api.get(path) for path in kept if "/deployments/" in path]).wait(180)

    def _node(self, api: Api, host: _Host, can_drain: bool) -> None:
        notice(f"{host.name}: {'the node goes back to its own kubelet' if host.adopted else 'it leaves the cluster'}")
        leave = self._prior.nodes[host.name].leave
        if can_drain and leave:
            nodes.drain(api, host.name, leave.drain_seconds)
        if not host.adopted:
            self._agent(host, "retire", "node")
            inventory.remove(api, host.name)
            return
        nodes.admit_any_certificate(api, host.name)
        self._agent(host, "hand-back", "node")
        nodes.disown(api, host.name)
        nodes.await_ready(api, host.name, self._imported.settings["kubernetes.version"])
        Rollout(api, "kube-proxy", lambda: [api.get(objects.KUBE_PROXY)]).wait(180)
        nodes.uncordon(api, host.name)

    def _etcd(self) -> None:
        survivors = [host.target for host in self._with("etcd", True)]
        for host in self._with("etcd", False):
            contact = self._prior.nodes[host.name].contact
            if survivors and contact:  # Otherwise an earlier run has got past this.
                notice(f"{host.name}: it leaves etcd")
                member = {"name": host.name, "address": contact.address}
                etcd.agent(survivors, self._cluster.login, "etcd-leave", arguments=member)
            self._agent(host, "retire", "etcd")
        for host in self._with("etcd", True):
            notice(f"{host.name}: the etcd member goes back to its own program")
            self._agent(host, "hand-back", "etcd")

    def _objects(self) -> None:
        if not self._controllers:
            return
        with self._api() as api:
            # The policy first, or the kubelets would lose their rights with the inventory.
            for manifest in (*membership.policy(), *network_policy.refusal()):
                api.delete(path_of(manifest))
            for path, original in objects.originals(api).items():
                objects.put_back(api, path, original)
            bindings = [binding for host in self._hosts for binding in membership.bindings(host.name)]
            for manifest in reversed([*rbac.objects(self._imported.cluster_id), *membership.roles(), *bindings]):
                api.delete(path_of(manifest))
