"""Servers, and the groups that keep them apart."""

import pulumi
from pulumi_openstack import compute

from kubewright.components.gather import gather
from kubewright.components.openstack import frozen
from kubewright.components.openstack.project import Project
from kubewright.render import user_data
from kubewright.state.servers import CLUSTER, CLUSTER_ID, DesiredServer, ResolvedServer

POLICIES = {"soft": "soft-anti-affinity", "hard": "anti-affinity"}


class Servers:
    def __init__(self, project: Project, first: pulumi.Resource) -> None:
        self._project = project
        # The policy is part of the name, so that a group is never replaced: its servers would all go with it.
        self._groups = {
            group: compute.ServerGroup(
                project.ctx.name("server-group", group),
                name=project.tagged(project.named("-".join(group.split("/")[1:]))),
                policies=POLICIES[group.split("/")[0]],
                opts=project.options(frozen.SERVER_GROUP, first),
            )
            for group in sorted(
                {resolved.group for resolved in project.plan.resolved_servers.values() if resolved.group}
            )
        }

    def add(
        self, desired: DesiredServer, ports: list[pulumi.Output[str]]
    ) -> tuple[compute.Instance, pulumi.Input[str]]:
        """The server, and its first public host key."""
        project, ctx, name = self._project, self._project.ctx, desired.name
        pool = ctx.spec.pools.get(desired.pool or "")
        resolved, seed, state = project.plan.resolved_servers[name], ctx.host_key_seed(name), ctx.staying(name)
        replaced = not state and name in ctx.prior.nodes

        def render(keys: list[str]) -> str:
            login = {"hostname": name, "login_user": resolved.login_user, "login_key": keys[0]}
            return user_data.render(resolved.image_format, **login, host_key_seed=keys[1])

        text: pulumi.Input[str] = gather([ctx.logins.first_public_key, seed], render)
        # An update of one that is gone would fail.
        ignored = [*frozen.SERVER, *(["forceDelete", "metadata", "tags"] if name in project.plan.gone else [])]
        metadata: dict[str, pulumi.Input[str]] = {CLUSTER_ID: ctx.cluster_id, CLUSTER: ctx.spec.name}
        metadata.update(resolved.metadata(), **(pool.metadata if pool else {}))
        group = self._groups.get(resolved.group)
        server = compute.Instance(
            ctx.name(name, "server"),
            name=name,
            image_id=None if int(resolved.volume_size) else resolved.image_id,
            flavor_id=resolved.flavor_id,
            availability_zone=resolved.zone or None,
            block_devices=_block_devices(resolved),
            networks=[compute.InstanceNetworkArgs(port=port_id) for port_id in ports],
            scheduler_hints=[compute.InstanceSchedulerHintArgs(group=group.id)] if group else None,
            config_drive=True,
            user_data=pulumi.Output.secret(text),
            metadata=metadata,
            tags=sorted(set(pool.tags)) if pool and pool.tags else None,
            # Where Nova only marks a server as deleted, it would keep the port from its successor.
            force_delete=True,
            # Only the decision replaces a server. A successor's metadata always differs, and it ignores nothing,
            # or it would inherit the old image and user data.
            opts=project.options(
                [] if replaced else ignored,
                depends_on=ctx.rollout.before((name, "machine")),
                replace_on_changes=["metadata"] if replaced else None,
            ),
        )
        # A server keeps the user data that it was made with.
        return server, (state and state.first_host_key) or pulumi.Output.unsecret(seed.apply(user_data.public_host_key))


def _block_devices(resolved: ResolvedServer) -> list[compute.InstanceBlockDeviceArgs] | None:
    def device(size: int, kind: str, image: str | None = None) -> compute.InstanceBlockDeviceArgs:
        return compute.InstanceBlockDeviceArgs(
            source_type="image" if image else "blank",
            uuid=image,
            destination_type="volume" if size else "local",
            volume_size=size or None,
            volume_type=kind or None,
            boot_index=0 if image else -1,
            delete_on_termination=True,
        )

    more = [device(size, kind) for _, size, kind in resolved.data_volumes]
    if not (more or int(resolved.volume_size)):
        return None
    return [device(int(resolved.volume_size), resolved.volume_type, resolved.image_id), *more]
