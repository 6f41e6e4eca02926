"""Servers, and the groups that keep them apart."""

import base64
from collections.abc import Sequence
from typing import cast

import pulumi
import pulumi_tls as tls
from pulumi_openstack import compute

from kubewright.components.openstack import frozen
from kubewright.components.openstack.project import Project
from kubewright.lifecycle.openstack.servers import CLUSTER, OWNER, Build
from kubewright.render import user_data
from kubewright.spec.model import ImageFormat

POLICIES = {"soft": "soft-anti-affinity", "hard": "anti-affinity"}
#: Nova's limit, after base64.
USER_DATA_BYTES = 65535


class Servers:
    def __init__(self, project: Project, first: pulumi.Resource) -> None:
        self._project = project
        # The policy is part of the name, so that a group is never replaced: its servers would all go with it.
        self._groups = {
            group: compute.ServerGroup(
                project.ctx.name("server-group", group),
                name=project.marked(project.named("-".join(group.split("/")[1:]))),
                policies=POLICIES[group.split("/")[0]],
                opts=project.options(frozen.SERVER_GROUP, first),
            )
            for group in sorted({build.group for build in project.plan.builds.values() if build.group})
        }

    def add(
        self, name: str, port_id: pulumi.Output[str], turn: pulumi.Input[Sequence[pulumi.Resource]]
    ) -> tuple[compute.Instance, pulumi.Output[str]]:
        """The server, and its first public host key."""
        project, ctx = self._project, self._project.ctx
        build, replaced = project.plan.builds[name], name in project.plan.replaced
        host_key = tls.PrivateKey(
            ctx.name(name, "first-host-key"),
            algorithm="ECDSA",
            ecdsa_curve="P256",
            opts=pulumi.ResourceOptions(parent=project.parent),
        )
        keys = pulumi.Output.all(ctx.first_login_key, host_key.private_key_openssh, host_key.public_key_openssh)
        text: pulumi.Input[str] = keys.apply(lambda found: _user_data(name, build, *found))
        volumes = _volumes(build)
        group = self._groups.get(build.group)
        server = compute.Instance(
            ctx.name(name, "server"),
            name=name,
            image_id=None if volumes else build.image_id,
            flavor_id=build.flavor_id,
            availability_zone=build.zone or None,
            block_devices=volumes,
            networks=[compute.InstanceNetworkArgs(port=port_id)],
            scheduler_hints=[compute.InstanceSchedulerHintArgs(group=group.id)] if group else None,
            config_drive=True,
            user_data=pulumi.Output.secret(text),
            metadata={OWNER: ctx.cluster_id, CLUSTER: ctx.spec.name, **build.metadata()},
            # The plan alone decides on a replacement. A successor's metadata always differs, and it ignores nothing,
            # or it would inherit the old image and user data.
            opts=project.options(
                [] if replaced else frozen.SERVER,
                depends_on=turn,
                replace_on_changes=["metadata"] if replaced else None,
            ),
        )
        return server, host_key.public_key_openssh


def _volumes(build: Build) -> list[compute.InstanceBlockDeviceArgs] | None:
    if not int(build.volume_size):
        return None
    return [
        compute.InstanceBlockDeviceArgs(
            source_type="image",
            uuid=build.image_id,
            destination_type="volume",
            volume_size=int(build.volume_size),
            volume_type=build.volume_type or None,
            boot_index=0,
            delete_on_termination=True,
        )
    ]


def _user_data(name: str, build: Build, login_key: str, host_private_key: str, host_public_key: str) -> str:
    text = user_data.render(
        cast(ImageFormat, build.image_format),
        hostname=name,
        login_user=build.login_user,
        login_key=login_key,
        host_private_key=host_private_key,
        host_public_key=host_public_key,
    )
    if (size := len(base64.b64encode(text.encode()))) > USER_DATA_BYTES:
        raise pulumi.RunError(f"{name}: its user data takes {size} bytes, and Nova allows {USER_DATA_BYTES}")
    return text
