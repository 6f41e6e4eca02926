"""Servers, and the groups that keep them apart."""

import pulumi
from pulumi_openstack import compute

from kubewright.components.gather import gather
from kubewright.components.openstack import frozen
from kubewright.components.openstack.project import Project
from kubewright.render import user_data
from kubewright.state.servers import CLUSTER, CLUSTER_ID, ResolvedServer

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

    def add(self, name: str, port_id: pulumi.Output[str]) -> tuple[compute.Instance, pulumi.Input[str]]:
        """The server, and its first public host key."""
        project, ctx = self._project, self._project.ctx
        resolved, seed, state = project.plan.resolved_servers[name], ctx.host_key_seed(name), ctx.staying(name)
        replaced = not state and name in ctx.prior.nodes

        def render(keys: list[str]) -> str:
            login = {"hostname": name, "login_user": resolved.login_user, "login_key": keys[0]}
            return user_data.render(resolved.image_format, **login, host_key_seed=keys[1])

        text: pulumi.Input[str] = gather([ctx.logins.first_public_key, seed], render)
        volumes = _volumes(resolved)
        group = self._groups.get(resolved.group)
        server = compute.Instance(
            ctx.name(name, "server"),
            name=name,
            image_id=None if volumes else resolved.image_id,
            flavor_id=resolved.flavor_id,
            availability_zone=resolved.zone or None,
            block_devices=volumes,
            networks=[compute.InstanceNetworkArgs(port=port_id)],
            scheduler_hints=[compute.InstanceSchedulerHintArgs(group=group.id)] if group else None,
            config_drive=True,
            user_data=pulumi.Output.secret(text),
            metadata={CLUSTER_ID: ctx.cluster_id, CLUSTER: ctx.spec.name, **resolved.metadata()},
            # Only the decision replaces a server. A successor's metadata always differs, and it ignores nothing,
            # or it would inherit the old image and user data.
            opts=project.options(
                [] if replaced else frozen.SERVER,
                depends_on=ctx.rollout.before((name, "machine")),
                replace_on_changes=["metadata"] if replaced else None,
            ),
        )
        # A server keeps the user data that it was made with.
        return server, (state and state.first_host_key) or pulumi.Output.unsecret(seed.apply(user_data.public_host_key))


def _volumes(resolved: ResolvedServer) -> list[compute.InstanceBlockDeviceArgs] | None:
    if not int(resolved.volume_size):
        return None
    return [
        compute.InstanceBlockDeviceArgs(
            source_type="image",
            uuid=resolved.image_id,
            destination_type="volume",
            volume_size=int(resolved.volume_size),
            volume_type=resolved.volume_type or None,
            boot_index=0,
            delete_on_termination=True,
        )
    ]
