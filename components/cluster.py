"""One cluster, as one graph."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import pulumi
import pulumi_tls as tls

from kubewright import spec as cluster_file
from kubewright.base import layout, snapshot
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.components import backups, exposed, lifetime, old_state, overhead, removals, settings
from kubewright.components.addons import Addons
from kubewright.components.cloud import CloudIntegration
from kubewright.components.control_plane import ControlPlane
from kubewright.components.csr_approval import CsrApproval
from kubewright.components.etcd import Etcd
from kubewright.components.gather import gather
from kubewright.components.hosts import Hosts
from kubewright.components.keys import Keys
from kubewright.components.layers import Ground
from kubewright.components.logins import Logins, first_login_key
from kubewright.components.machine import Context, Infrastructure
from kubewright.components.memory import recall
from kubewright.components.nodes import Nodes
from kubewright.components.pki import Pki
from kubewright.components.proof import Proof
from kubewright.components.reboots import reboots
from kubewright.components.staging import Staging, secret_variables
from kubewright.components.step import write_launcher
from kubewright.components.timing import Timing
from kubewright.components.turns import Turns
from kubewright.lifecycle import guards, order, restore_guards
from kubewright.remote import ssh_config
from kubewright.render import kubeconfig
from kubewright.render.addons import own
from kubewright.spec import rotation
from kubewright.spec.model import Spec
from kubewright.state.memory import Memory, cluster_id_of


class Cluster(pulumi.ComponentResource):
    """`spec` is a cluster file's path, its content as a mapping, or a loaded `Spec`."""

    kubeconfig: pulumi.Output[str]
    api_endpoint: pulumi.Output[str]
    nodes: pulumi.Output[list[dict[str, Any]]]
    ssh_config: pulumi.Output[str]

    def __init__(
        self, name: str, spec: Spec | Mapping[str, Any] | Path | str, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        overhead.trim()
        turns, timing, protection = Turns(), Timing(), lifetime.Protection()
        self._keys = Keys(f"{name}/")
        try:
            if isinstance(spec, Mapping):
                spec = cluster_file.from_mapping(spec, pulumi.get_stack())
            elif not isinstance(spec, Spec):
                spec = cluster_file.load(Path(spec), pulumi.get_stack())
            memory = recall(f"{name}/")
            _refuse(*_unsafe_changes(spec, memory))
            secret_variables(spec)  # A missing one is refused before anything is made.
            own.secret_values(spec)
            hiding = exposed.hide_old_keys(memory, f"{name}/")
            watched = pulumi.ResourceOptions(transformations=[timing.watch, protection.watch, self._keys.watch, hiding])
            super().__init__("kubewright:index:Cluster", name, None, pulumi.ResourceOptions.merge(opts, watched))
            self._build(f"{name}/", spec, memory, turns, protection)
            timing.report(self)
        except Failure as failure:
            error = pulumi.RunError(str(failure))
            turns.abandon(error)
            raise error from None
        except Exception as error:
            turns.abandon(error)
            raise

    def _build(self, prefix: str, spec: Spec, memory: Memory, turns: Turns, protection: lifetime.Protection) -> None:
        write_launcher()
        child = pulumi.ResourceOptions(parent=self)
        # After the expiry, which thus outlasts a destroy that fails halfway.
        first = pulumi.ResourceOptions(
            depends_on=[lifetime.expiry(f"{prefix}lifetime", spec, child)], protect=spec.protect or None
        )
        identity = tls.PrivateKey(f"{prefix}identity", algorithm="ED25519", opts=child.merge(first))
        first_key = first_login_key(prefix, spec, memory, child)
        cluster_id = identity.public_key_fingerprint_md5.apply(cluster_id_of)
        ctx = Context(
            spec,
            memory,
            cluster_id,
            first_key.public_key_openssh,
            prefix,
            lambda node: turns.before((node, "machine")),
            self._keys.made,
        )
        logins = Logins(ctx, first_key, child)
        infrastructure = _machines(ctx, child)
        done = {(node, kind) for kind in ("etcd", "control-plane", "join") for node in memory.steps(kind)}
        replaced = {node for node, _ in done if node in infrastructure.replaced}
        if snapshot.ordered_for(memory.cluster_id):  # The control plane is built anew, all at once.
            workers = {node.name for node in spec.nodes if node.role == "worker"}
            done, replaced = {step for step in done if step[0] in workers}, replaced & workers
        else:
            _refuse(guards.quorum_loss(spec, memory.steps("etcd"), replaced, _running(memory)))
            _refuse(guards.cloud_switch(spec, memory.steps("join"), replaced))
            lifetime.refuse_forced_loss(ctx, infrastructure, memory.steps("etcd"))
            old_state.refuse_unrecorded_members(ctx, infrastructure.replaced)

        pki = Pki(ctx, infrastructure, child)
        hosts = Hosts(ctx, infrastructure, logins, pki, child)
        staging = Staging(ctx, infrastructure, hosts, pki, logins, identity.private_key_pem, child)
        ground = Ground(ctx, infrastructure, hosts, staging, logins, turns, anchor=identity)
        etcd = Etcd(ground, replaced, child)
        control_plane = ControlPlane(ground, child)
        approval = CsrApproval(ground, child).step
        removals.record_limits(ctx, approval)
        cloud, addons = CloudIntegration(ground, identity.private_key_pem, approval, child), Addons(ground, child)
        network = addons.before_nodes([approval])
        addons.cloud_controller([approval, *cloud.ready], cloud.digest)
        nodes = Nodes(ground, approval, network, pki.issue, child)
        joined = list(nodes.joins.values())
        schedulable = cloud.initialised([*joined, *addons.ready(joined)])
        self.api_endpoint = pulumi.Output.concat(
            "https://", spec.api.dns_name or infrastructure.api_address, f":{layout.API_PORT}"
        )
        bastion = staging.steps[hosts.bastion.machine.name] if hosts.bastion else []
        last = [*bastion, *control_plane.reencrypt(approval), *control_plane.metrics(approval), *reboots(ground, child)]
        proof = Proof(ground, schedulable, child)
        # Beside DNS, and before the proof only if that is to find policies enforced.
        installed = addons.rest([*schedulable, *cloud.ready], cloud.digest)
        last += installed if spec.addons.network_policy or spec.network.plugin == "none" else []
        recorded = settings.record(ctx, child, [proof.prove(self.api_endpoint, pki.server_trust, last), *installed])
        saved = backups.off_cluster(ground, pki, approval, recorded, child)
        protection.make(ctx, hosts.before_destroy(infrastructure.before_destroy([saved])), child)
        removals.only_after(ctx, protection.made)
        turns.settle(order.waits(spec, done, etcd.founders, replaced, guards.upgrading(spec, _running(memory))))

        self.kubeconfig = pulumi.Output.all(
            self.api_endpoint, pki.server_trust, pki.admin.certificate, pki.admin.key
        ).apply(lambda parts: kubeconfig.inline(spec.name, "admin", *parts))
        self.nodes = gather(
            [
                {
                    "name": node.name,
                    "pool": node.pool,
                    "role": node.role,
                    "address": infrastructure.machines[node.name].address,
                    "public_address": infrastructure.machines[node.name].public_address,
                }
                for node in spec.nodes
            ],
            list,
        )
        self.ssh_config = gather(
            [[host.target for host in hosts.nodes.values()], logins.identity_file],
            lambda parts: ssh_config.render(*parts),
        )
        self.register_outputs({})

    def export(self) -> None:
        """Makes the cluster's outputs the stack's."""
        for name in ("kubeconfig", "api_endpoint", "nodes", "ssh_config"):
            pulumi.export(name, getattr(self, name))


def _machines(ctx: Context, opts: pulumi.ResourceOptions) -> Infrastructure:
    # Imported on use: the OpenStack SDKs take seconds to load.
    if ctx.spec.openstack:
        from kubewright.components.openstack import OpenStackMachines

        return OpenStackMachines(ctx, opts).infrastructure
    if ctx.spec.ssh:
        from kubewright.components.ssh import ExistingHosts

        return ExistingHosts(ctx, opts).infrastructure
    from kubewright.components.local import LocalMachines

    return LocalMachines(ctx, opts).infrastructure


def _unsafe_changes(spec: Spec, memory: Memory) -> Iterator[Iterable[str]]:
    yield guards.setting_changes(spec, (memory.arguments("founding") or {}).get("settings", {}))
    yield guards.role_changes(spec, memory.steps("leave"))
    yield restore_guards.refusals(spec, memory)
    yield guards.etcd_skew(versions.VERSIONS["etcd"], _etcd_versions(memory))
    if snapshot.ordered_for(memory.cluster_id):  # A snapshot may need an earlier version or encryption key.
        if memory.steps("etcd"):  # A cluster that is built again has no data to discard.
            yield guards.protected_restore(spec)
        return
    yield guards.version_skew(spec, _running(memory))
    if proof := memory.arguments("proof"):
        yield rotation.skipped_steps(spec, proof["rotation"])
        yield rotation.early_root_drop(spec, proof["rotation"])


def _running(memory: Memory) -> dict[str, dict[str, Any]]:
    return {
        f"{node}/{kind}": record for kind in ("control-plane", "join") for node, record in memory.steps(kind).items()
    }


def _etcd_versions(memory: Memory) -> set[str]:
    """What a member was last started with or, where that is not recorded, last sent."""
    members, installs = memory.steps("etcd"), memory.steps("install")
    sent = {node: installs[node]["artifacts"]["etcd"] for node in members if node in installs}
    return set((sent | {node: each["version"] for node, each in members.items() if "version" in each}).values())


def _refuse(*found: Iterable[str]) -> None:
    if reasons := [reason for each in found for reason in each]:
        raise Failure("\n".join(reasons))
