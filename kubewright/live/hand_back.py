"""Returns a cluster to kubeadm, for as long as its adoption is not finished. It can be killed and run again.

The hosts say how far the adoption has got. The state lacks what a killed run did last, and what a refused destroy has
forgotten.
"""

import contextlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import msgspec

from kubewright.adoption import objects
from kubewright.base import layout
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.lifecycle import adoption
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd, local_volumes, nodes
from kubewright.remote.api import Api, path_of, until
from kubewright.remote.rollout import Rollout
from kubewright.remote.shell import Shell
from kubewright.render import membership, network_policy, rbac
from kubewright.spec.pool_keys import Pool
from kubewright.state.export import Export
from kubewright.steps import existing_host, inventory
from kubewright.steps.adoption_objects import RELAY

FINISHED = "its adoption is finished, and kubeadm's files are gone"
ROLLOUT_SECONDS = 180


class Progress(msgspec.Struct, frozen=True):
    """The agent's answer."""

    #: Empty on a host that is part of no adoption.
    address: str = ""
    #: Whether it has been sent a controller's keys.
    controller: bool = False
    #: Those in which an activation has begun.
    groups: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Host:
    name: str
    target: Target
    #: False for one that was added on the way.
    adopted: bool
    progress: Progress


class HandBack:
    def __init__(self, stack: str | None, component: str | None, lost: Collection[str]) -> None:
        """`lost` are workers that do not answer."""
        self._stack, self._state = stack, Export.in_clear(stack)
        self._component = self._state.choose(component)
        self._prior = prior = self._state.prior(self._component)
        if not (prior.adopting and prior.imported):
            why = FINISHED if prior.imported else "it has not begun to adopt a cluster"
            raise Failure(f"The stack has nothing to hand back: {why}.")
        self._imported, self.name = prior.imported, prior.imported.name
        for name in (each for each in lost if not (each in prior.nodes and prior.nodes[each].is_worker)):
            raise Failure(f"--without {name}: it is no worker of this stack, and a hand-back needs every other host")
        asked = {name: it for name, it in prior.nodes.items() if name not in lost}
        kept = adoption.kept(prior.imported, prior.machine_ids)
        self._hosts = [self._look(name, it.host.target, name in kept) for name, it in sorted(asked.items()) if it.host]
        began = any(host.progress.groups for host in self._hosts)
        if began and (needed := adoption.lacking(kept.values())):
            raise Failure(
                f"{self.name} has none of the {needed} left that it came with, so it cannot go back, and nothing was "
                f"changed; {adoption.FINISH}"
            )
        #: Those that came with the cluster, and still have kubewright's way to its API.
        self._controllers = [it.target for it in self._hosts if it.adopted and it.progress.controller]

    def _look(self, name: str, target: Target, adopted: bool) -> _Host:
        with self._connected(target) as shell:
            has_agent = not shell.run("test", "-x", layout.AGENT, check=False).returncode
            progress = msgspec.convert(shell.agent("adoption"), Progress) if has_agent else Progress()
        if adopted and progress.groups and not progress.address:
            raise Failure(f"{name}: {FINISHED}, so nothing was changed; run `pulumi up` to finish it on the others")
        return _Host(name, target, adopted, progress)

    @contextlib.contextmanager
    def _connected(self, target: Target) -> Iterator[Shell]:
        with Shell(target, self._prior.login) as shell:
            yield shell.connect()

    def _agent(self, host: _Host, *command: str) -> None:
        with self._connected(host.target) as shell:
            shell.agent(*command)

    def _with(self, group: str, adopted: bool) -> list[_Host]:
        return [host for host in self._hosts if group in host.progress.groups and host.adopted == adopted]

    def _api(self) -> contextlib.AbstractContextManager[Api]:
        return kubernetes.connect(self._controllers, self._prior.login, self.name, 60, RELAY)

    def run(self) -> None:
        """The API servers are last: kubewright's can do without any one member, and kubeadm's have only their own."""
        if any("node" in host.progress.groups for host in self._hosts):  # Otherwise the API need not serve yet.
            self._nodes()
        else:
            self._mark()
        self._etcd()
        for host in self._with("control-plane", adopted=True):
            notice(f"{host.name}: the control plane goes back to its static pods")
            self._agent(host, "hand-back", "control-plane")
        for host in self._with("control-plane", adopted=False):
            self._agent(host, "retire", "control-plane")
        if self._controllers:
            self._objects()
        for host in self._hosts:
            with self._connected(host.target) as shell:
                existing_host.clean(shell, self._imported.cluster_id, None)
        self._state.forget_cluster(self._stack, self._component)

    def _mark(self) -> None:
        """From here on, no `up` changes a host."""
        for host in (each for each in self._hosts if each.progress.address):
            self._agent(host, "hand-back")

    def _nodes(self) -> None:
        with self._api() as api:
            listed = nodes.listed(api)
            added = [host for host in self._with("node", adopted=False) if host.name in listed]
            for host in added:  # While a refusal still costs nothing.
                local_volumes.refuse_loss(api, host.name)
            self._mark()
            going = sorted(self._with("node", adopted=True), key=lambda host: host.progress.controller) + added
            self._release(api, listed.keys() - {host.name for host in going})
            if going:
                _dns(api)
        for host in going:
            # A drain needs kubewright's kubectl, which the controllers have for as long as any node is kubewright's.
            with kubernetes.connect(self._controllers, self._prior.login, host.name) as api:
                self._node(api, host, can_drain=len(listed) > 1)

    def _release(self, api: Api, names: Collection[str]) -> None:
        """A killed run may have left one of these Nodes labelled or cordoned."""
        for name in self._imported.hosts.keys() & names:
            nodes.disown(api, name)
            nodes.uncordon(api, name)

    def _node(self, api: Api, host: _Host, can_drain: bool) -> None:
        notice(f"{host.name}: {'the node goes back to its own kubelet' if host.adopted else 'it leaves the cluster'}")
        leave = self._prior.nodes[host.name].leave
        if can_drain:
            nodes.drain(api, host.name, leave.drain_seconds if leave else Pool.drain_seconds)
        if not host.adopted:
            self._agent(host, "retire", "node")
            inventory.remove(api, host.name)
            return
        nodes.admit_any_certificate(api, host.name)
        self._agent(host, "hand-back", "node")
        nodes.disown(api, host.name)
        nodes.await_ready(api, host.name, self._imported.settings["kubernetes.version"])
        if not until(ROLLOUT_SECONDS, lambda: objects.runs_kube_proxy(api, host.name)):
            raise Failure(f"{host.name}: kubeadm's kube-proxy does not get ready there; repair it, and run this again")
        nodes.uncordon(api, host.name)

    def _etcd(self) -> None:
        survivors = [host.target for host in self._with("etcd", adopted=True)]
        for host in self._with("etcd", adopted=False):
            contact = self._prior.nodes[host.name].contact
            if survivors and (address := host.progress.address or (contact and contact.address)):
                notice(f"{host.name}: it leaves etcd")
                etcd.agent(
                    survivors, self._prior.login, "etcd-leave", arguments={"name": host.name, "address": address}
                )
            self._agent(host, "retire", "etcd")
        for host in self._with("etcd", adopted=True):
            notice(f"{host.name}: the etcd member goes back to its own program")
            self._agent(host, "hand-back", "etcd")

    def _objects(self) -> None:
        with self._api() as api:
            # The join of an added host may have got no further. A Node with an imported name may be kubeadm's.
            for host in (each for each in self._hosts if each.name not in self._imported.hosts):
                inventory.remove(api, host.name)
            self._release(api, nodes.listed(api))
            # The policy first, or the kubelets would lose their rights with the inventory.
            for manifest in (*membership.policy(), *network_policy.refusal()):
                api.delete(path_of(manifest))
            for path, original in objects.originals(api).items():
                objects.put_back(api, path, original)
            Rollout(api, "kube-proxy", lambda: [api.get(objects.KUBE_PROXY)]).wait(ROLLOUT_SECONDS)
            namespace, *roles = rbac.objects(self._imported.cluster_id)
            bindings = [
                binding for name in {*self._prior.nodes, *self._imported.hosts} for binding in membership.bindings(name)
            ]
            for manifest in (*bindings, *membership.roles(), *roles, namespace):
                api.delete(path_of(manifest))
            until(60, lambda: api.get(path_of(namespace)) is None)  # Another adoption could not make it until then.


def _dns(api: Api) -> None:
    """First, since only kubewright's nodes have its image of CoreDNS."""
    kept = {
        path: original for path, original in objects.originals(api).items() if original and path != objects.KUBE_PROXY
    }
    for path, original in kept.items():
        objects.put_back(api, path, original)
    Rollout(api, "coredns", lambda: [api.get(path) for path in kept if "/deployments/" in path]).wait(ROLLOUT_SECONDS)
