"""The login and settings that the cloud controller and Cinder's driver run with."""

import json
from dataclasses import replace
from typing import Any

import pulumi
from pulumi_openstack import identity

from kubewright.backends.openstack import credential, integration
from kubewright.base.tags import cloud_cluster_name
from kubewright.components.openstack import frozen
from kubewright.components.openstack.network import Network
from kubewright.components.openstack.project import Project
from kubewright.components.step import local_step
from kubewright.render.addons import cloud_conf
from kubewright.spec.openstack_keys import CloudConf
from kubewright.state.cloud import Access
from kubewright.steps import cloud


def cloud_files(project: Project, network: Network, first: pulumi.Resource) -> pulumi.Output[dict[str, str]] | None:
    access, external = project.plan.access, project.plan.site.external
    if access is None:
        return None
    login: tuple[pulumi.Input[str], pulumi.Input[str]]
    if project.settings.application_credential:
        login = integration.supplied(project.settings.application_credential)
    else:
        made = _credential(project, access, first)
        login = made.id, made.secret

    def files(known: list[Any]) -> dict[str, str]:
        credential_id, secret, subnet_id = known
        octavia = replace(
            project.settings.octavia, provider=access.octavia_provider, flavor=project.plan.balancer_flavor
        )
        text = cloud_conf.render(
            auth_url=access.auth_url,
            region=access.region,
            credential_id=credential_id,
            credential_secret=secret,
            has_ca=bool(access.ca),
            subnet_id=subnet_id,
            floating_network_id=external.id if external else None,
            octavia=octavia,
            has_octavia=access.has_octavia,
            one_volume_zone=access.volume_zone is not None,
            options=project.settings.cloud_conf or CloudConf(),
        )
        return {"cloud.conf": text, "ca.crt": access.ca}

    return pulumi.Output.secret(pulumi.Output.all(*login, network.subnet_id).apply(files))


def _credential(project: Project, access: Access, first: pulumi.Resource) -> identity.ApplicationCredential:
    ctx, name, addons = project.ctx, credential.resource_name(project.ctx.spec), credential.addons(project.ctx.spec)
    assert name
    rules = local_step(
        ctx.name(name, "rules"),
        {**project.arguments, "addons": addons},
        pulumi.ResourceOptions(parent=project.parent, depends_on=[first]),
        run=cloud.access_rules,
        once=True,
        warns=True,
    )
    return identity.ApplicationCredential(
        ctx.name(name),
        name=ctx.cluster_id.apply(lambda it: f"{cloud_cluster_name(ctx.spec.name, it)} {' '.join(addons)}"),
        description=project.tag,
        roles=access.roles or None,
        access_rules=rules.stdout.apply(json.loads),
        opts=project.options(frozen.CREDENTIAL, first),
    )
