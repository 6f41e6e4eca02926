"""What the cloud controller and Cinder's driver need to know, and whether they will be able to log in."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keystoneauth1 import exceptions as keystone
from keystoneauth1 import session
from keystoneauth1.identity import v3
from openstack.connection import Connection

from kubewright.cloud import lookups
from kubewright.cloud.connection import REQUEST_SECONDS
from kubewright.errors import Failure
from kubewright.spec.model import ApplicationCredential, Spec

KEY = "openstack.application_credential"


@dataclass(frozen=True)
class Access:
    #: From the catalog, which is the same for every operator.
    auth_url: str
    region: str
    #: A private CA as PEM, or empty.
    ca: str
    has_octavia: bool
    #: For Services: the one that the file names, or else amphora if the cloud has it, as upstream's default is.
    octavia_provider: str | None

    @property
    def keeps_clients(self) -> bool:
        """Whether a node sees each client's own address, and not the load balancer's."""
        return self.octavia_provider == "ovn"


def wanted(spec: Spec) -> bool:
    return spec.addons.cloud_controller or spec.addons.cinder_csi


def supplied(names: ApplicationCredential) -> tuple[str, str]:
    for key, name in names:
        if not os.environ.get(name):
            raise Failure(f"{KEY}.{key}: {name} is not set; export it")
    return os.environ[names.id_env], os.environ[names.secret_env]


def access(cloud: Connection, spec: Spec, has_credential: bool) -> Access:
    assert spec.openstack
    services, verify = lookups.services(cloud), cloud.session.verify
    if spec.addons.cinder_csi and not lookups.VOLUME_SERVICES & set(services):
        raise Failure("addons.cinder_csi: this region has no Cinder; remove it")
    auth_url = services.get("identity") or cloud.config.get_auth_args()["auth_url"]
    auth_url = auth_url.rstrip("/").removesuffix("/v3") + "/v3"
    if spec.openstack.application_credential:
        _check_login(cloud, auth_url, *supplied(spec.openstack.application_credential))
    elif not has_credential and _is_restricted(cloud):
        raise Failure(
            f"{KEY}: is missing, and the restricted application credential that you run with cannot make one;"
            " create one for the cluster, and name its variables here"
        )
    ca = Path(verify).read_text(encoding="utf-8") if isinstance(verify, str) else ""
    has_octavia, provider = "load-balancer" in services, spec.openstack.octavia.provider
    if has_octavia and spec.addons.cloud_controller and not provider:
        offered = [each.name for each in cloud.load_balancer.providers()]
        provider = "amphora" if "amphora" in offered else next(iter(offered), None)
    return Access(auth_url, cloud.config.get_region_name() or "", ca, has_octavia, provider)


def _is_restricted(cloud: Connection) -> bool:
    login: Any = cloud.session.auth
    token = login.get_access(cloud.session)
    return bool(token.application_credential_id and token.application_credential.get("restricted"))


def _check_login(cloud: Connection, auth_url: str, credential_id: str, secret: str) -> None:
    login = v3.ApplicationCredential(
        auth_url, application_credential_id=credential_id, application_credential_secret=secret
    )
    try:
        project = session.Session(login, verify=cloud.session.verify, timeout=REQUEST_SECONDS).get_project_id()
    except keystone.ClientException as error:
        raise Failure(f"{KEY}: {auth_url} refuses it: {error}; check its id, secret and expiry") from None
    if project != cloud.current_project_id:
        raise Failure(f"{KEY}: is for the project {project}; create one in {cloud.current_project_id}")
