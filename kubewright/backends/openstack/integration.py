"""What the cloud controller and Cinder's driver need to know, and whether they will be able to log in."""

import os
from collections.abc import Mapping
from pathlib import Path

from keystoneauth1 import exceptions as keystone
from openstack.connection import Connection

from kubewright.backends.openstack import credential, lookups
from kubewright.backends.openstack.connection import token_of
from kubewright.backends.openstack.credential import KEY
from kubewright.base.errors import Failure
from kubewright.spec.model import ApplicationCredential, Spec
from kubewright.state.cloud import Access


def supplied(names: ApplicationCredential) -> tuple[str, str]:
    for key, name in vars(names).items():
        if not os.environ.get(name):
            raise Failure(f"{KEY}.{key}: {name} is not set; export it")
    return os.environ[names.id_env], os.environ[names.secret_env]


def access(cloud: Connection, spec: Spec, has_credential: bool) -> Access:
    assert spec.openstack
    services, verify = lookups.services(cloud), cloud.session.verify
    if spec.addons.cinder_csi and not lookups.VOLUME_SERVICES & set(services):
        raise Failure("addons.cinder_csi: this region has no Cinder; remove it")
    auth_url, roles = lookups.auth_url(cloud), []
    if spec.openstack.application_credential:
        _check_login(cloud, auth_url, *supplied(spec.openstack.application_credential))
    elif not has_credential and _is_restricted(cloud):
        raise Failure(
            f"{KEY}: is missing, and the restricted application credential that you run with cannot make one;"
            " create one for the cluster, and name its variables here"
        )
    else:
        # Also for one that exists: `--replace` makes it anew from these, and with none it would get all of the user's.
        held = credential.held_roles(cloud)
        stands = has_credential and not credential.member_roles(held)  # Another user created it.
        roles = ["member"] if stands else credential.roles(held, credential.addons(spec))
    ca = Path(verify).read_text(encoding="utf-8") if isinstance(verify, str) else ""
    has_octavia, provider = "load-balancer" in services, spec.openstack.octavia.provider
    if has_octavia and spec.addons.cloud_controller and not provider:
        offered = [each.name for each in cloud.load_balancer.providers()]
        provider = "amphora" if "amphora" in offered else next(iter(offered), None)
    return Access(auth_url, cloud.config.get_region_name() or "", ca, has_octavia, provider, roles)


def check_retirement(cloud: Connection, going: Mapping[str, str]) -> None:
    """`going` are secrets by id. Keystone hides another user's credential, which the provider takes for deleted."""
    for credential_id, secret in going.items():
        try:
            user = credential.login(cloud, lookups.auth_url(cloud), credential_id, secret).get_user_id()
        except (keystone.Unauthorized, keystone.NotFound):
            continue
        if user != cloud.current_user_id:
            raise Failure(
                f"{KEY}: this run retires the cluster's credential, which only the user {user} can delete; have that"
                f" user run it, or run `openstack application credential delete {credential_id}` just before you do"
            )


def _is_restricted(cloud: Connection) -> bool:
    token = token_of(cloud)
    return bool(token.application_credential_id and token.application_credential.get("restricted"))


def _check_login(cloud: Connection, auth_url: str, credential_id: str, secret: str) -> None:
    try:
        project = credential.login(cloud, auth_url, credential_id, secret).get_project_id()
    except keystone.ClientException as error:
        raise Failure(f"{KEY}: {auth_url} refuses it: {error}; check its id, secret and expiry") from None
    if project != cloud.current_project_id:
        raise Failure(f"{KEY}: is for the project {project}; create one in {cloud.current_project_id}")
