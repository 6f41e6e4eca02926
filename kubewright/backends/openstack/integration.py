"""What the cloud controller and Cinder's driver need to know, and whether they will be able to log in."""

import os
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import requests
from keystoneauth1 import exceptions as keystone
from openstack.connection import Connection
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from kubewright.backends.openstack import credential, lookups
from kubewright.backends.openstack.connection import token_of
from kubewright.backends.openstack.credential import KEY
from kubewright.base.choice import missing
from kubewright.base.errors import Failure
from kubewright.base.placeholders import UNKNOWN
from kubewright.spec.model import Spec
from kubewright.spec.openstack_keys import ApplicationCredential, CloudConf
from kubewright.state.cloud import Access


def supplied(names: ApplicationCredential) -> tuple[str, str]:
    for key, name in vars(names).items():
        if not os.environ.get(name):
            raise Failure(f"{KEY}.{key}: {name} is not set; export it")
    return os.environ[names.id_env], os.environ[names.secret_env]


def access(cloud: Connection, spec: Spec, has_credential: bool, known_ca: str) -> Access:
    """`known_ca` is the state's. A colleague may trust it through the system, where it cannot be picked out."""
    assert spec.openstack
    options = spec.openstack.cloud_conf or CloudConf()
    services, verify = lookups.services(cloud, options.os_endpoint_type), cloud.session.verify
    if spec.addons.cinder_csi and not lookups.VOLUME_SERVICES & set(services):
        raise Failure("addons.cinder_csi: this region has no Cinder; remove it")
    # From the catalog, which is the same for every operator.
    auth_url, roles = lookups.version_3(services.get("identity") or cloud.config.get_auth_args()["auth_url"]), []
    if spec.openstack.application_credential:
        if UNKNOWN not in (login := supplied(spec.openstack.application_credential)):
            _check_login(cloud, *login)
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
    ca = Path(verify).read_text(encoding="utf-8") if isinstance(verify, str) else known_ca
    if not options.tls_insecure:
        called = {kind for name in credential.addons(spec) for kind in credential.CALLS[name]}
        called |= lookups.VOLUME_SERVICES if spec.addons.cinder_csi else set()
        _check_trust([auth_url, *(url for kind, url in services.items() if kind in called)], ca)
    has_octavia, provider = "load-balancer" in services, spec.openstack.octavia.provider
    if has_octavia and spec.addons.cloud_controller and not provider:
        offered = [each.name for each in cloud.load_balancer.providers()]
        provider = "amphora" if "amphora" in offered else next(iter(offered), None)
    if provider == "ovn" and options.lb_method in ("ROUND_ROBIN", "LEAST_CONNECTIONS"):
        raise Failure(f"openstack.cloud_conf.lb_method: the ovn provider has no {options.lb_method}; remove it")
    zone = None
    if spec.addons.cinder_csi:
        used = [zone for pool in spec.pools.values() for zone in pool.zones]
        zone = volume_zone(spec.openstack.volume_zone, lookups.volume_zones(cloud), lookups.zones(cloud), used)
    return Access(auth_url, cloud.config.get_region_name() or "", ca, has_octavia, provider, roles, zone)


def volume_zone(wanted: str | None, cinders: list[str], novas: list[str], of_pools: list[str]) -> str | None:
    """None where each claim can take its node's zone, which is what the driver asks Cinder for by itself."""
    if wanted and wanted not in cinders:
        raise missing("openstack.volume_zone", "volume zone", wanted, cinders)
    if wanted or not cinders or (set(novas) & set(cinders) and set(of_pools) <= set(cinders)):
        return wanted
    if len(cinders) > 1:
        raise Failure(
            f"openstack.volume_zone: is needed, as Cinder lacks the nodes' zones ({', '.join(of_pools or novas)});"
            f" use one of: {', '.join(cinders)}"
        )
    return cinders[0]


def _check_trust(urls: Iterable[str], ca: str) -> None:
    """As the add-ons verify: with that CA alone, or else with the public ones. What only nodes reach goes unchecked."""
    with tempfile.NamedTemporaryFile("w") as file:
        file.write(ca)
        file.flush()
        for host in sorted({urlsplit(url).netloc for url in urls if url.startswith("https:")}):
            with suppress(requests.ConnectionError, requests.Timeout):
                try:
                    requests.head(f"https://{host}", verify=file.name if ca else DEFAULT_CA_BUNDLE_PATH, timeout=5)
                except requests.exceptions.SSLError:
                    raise Failure(
                        f"openstack.cloud: the add-ons could not verify the certificate of {host};"
                        " name its CA as `cacert` in clouds.yaml or in OS_CACERT"
                    ) from None


def check_retirement(cloud: Connection, going: Mapping[str, str]) -> None:
    """`going` are secrets by id. Keystone hides another user's credential, which the provider takes for deleted."""
    for credential_id, secret in going.items():
        try:
            user = credential.login(cloud, credential_id, secret).get_user_id()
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


def _check_login(cloud: Connection, credential_id: str, secret: str) -> None:
    try:
        project = credential.login(cloud, credential_id, secret).get_project_id()
    except keystone.ClientException as error:
        raise Failure(f"{KEY}: Keystone refuses it: {error}; check its id, secret and expiry") from None
    if project != cloud.current_project_id:
        raise Failure(f"{KEY}: is for the project {project}; create one in {cloud.current_project_id}")
