"""The application credential that kubewright creates for the add-ons, with no more rights than they use."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from keystoneauth1 import session
from keystoneauth1.identity import v3
from openstack.connection import Connection

from kubewright.backends.openstack import lookups
from kubewright.backends.openstack.connection import REQUEST_SECONDS, token_of, with_retries
from kubewright.base.errors import Failure
from kubewright.spec.model import Spec

KEY = "openstack.application_credential"
CONTROLLER, CINDER = "cloud-controller", "cinder-csi"
MEMBER_ROLES = ("member", "_member_")
#: What cloud-provider-openstack calls, by add-on and service. `/**` stands for a version, a project and any prefix.
CALLS = {
    CONTROLLER: {
        "compute": ("GET servers/*", "GET servers/*/os-interface", "GET flavors/*"),
        # Nova and Octavia read from Neutron with the caller's token too.
        "network": ("GET **", "POST floatingips", "PUT floatingips/*", "DELETE floatingips/*"),
        "load-balancer": ("GET lbaas/**", "POST lbaas/**", "PUT lbaas/**", "DELETE lbaas/**"),
    },
    CINDER: {
        "compute": (
            "GET servers/*",
            "POST servers/*/os-volume_attachments",
            "DELETE servers/*/os-volume_attachments/*",
        ),
        "block-storage": (
            *(
                call.format(kind)
                for kind in ("volumes", "snapshots", "backups")
                for call in ("GET {}/*", "POST {}", "DELETE {}/*")
            ),
            "POST volumes/*/action",
        ),
    },
}
#: A call to each service that the rules allow.
TRIALS = {
    "compute": "/servers/detail?limit=1",
    "network": "/networks?limit=1",
    "load-balancer": "/lbaas/loadbalancers?limit=1",
    "block-storage": "/volumes/detail?limit=1",
}


def addons(spec: Spec) -> list[str]:
    if spec.cluster:  # They run from the cluster's stack.
        return []
    return [name for name, on in ((CONTROLLER, spec.addons.cloud_controller), (CINDER, spec.addons.cinder_csi)) if on]


def resource_name(spec: Spec) -> str | None:
    """None if the stack creates none. Other rights are another resource, so the old one goes once the new is in use."""
    assert spec.openstack
    wanted = addons(spec)
    return f"credential/{'+'.join(wanted)}" if wanted and not spec.openstack.application_credential else None


def member_roles(held: Collection[str]) -> list[str]:
    return [role for role in sorted(held) if role.lower() in MEMBER_ROLES]


def roles(held: Collection[str], users: Collection[str]) -> list[str]:
    """Those of the operator's roles that the add-ons `users` need. Not every Keystone implies `reader`."""
    if not (members := member_roles(held)):
        raise Failure(
            f"{KEY}: is missing, and none of your roles ({', '.join(sorted(held))}) is `member`, so it is not known"
            " which of them the add-ons need; create a credential for the cluster, and name its variables here"
        )
    more = ("reader", *(("load-balancer_member",) if CONTROLLER in users else ()))
    return [*members, *(role for role in more if role in held)]


def rules(users: Sequence[str], catalog: Collection[str]) -> list[dict[str, str]]:
    found = {
        (kind, *call.split())
        for user in users
        for service, calls in CALLS[user].items()
        for kind in _types(service, catalog)
        for call in calls
    }
    return [{"service": kind, "method": method, "path": f"/**/{path}"} for kind, method, path in sorted(found)]


def _types(service: str, catalog: Collection[str]) -> list[str]:
    """Cinder goes by several types, and a rule counts only under the one that its own settings have."""
    known = lookups.VOLUME_SERVICES if service == "block-storage" else {service}
    return sorted({service, *known.intersection(catalog)}) if known.intersection(catalog) else []


def services_without_rules(cloud: Connection, users: Sequence[str], tag: str) -> Iterator[str]:
    """A service with no `service_type` in its settings refuses every credential that has rules. Only a try tells."""
    keystone: Any = cloud.identity
    catalog = lookups.services(cloud)
    trial = keystone.create_application_credential(
        cloud.current_user_id,
        name=f"kubewright-trial-{uuid.uuid4().hex}",
        description=tag,
        roles=[{"name": role} for role in roles(held_roles(cloud), users)],
        access_rules=rules(users, catalog),
        expires_at=(datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%S"),
    )
    try:
        caller = login(cloud, trial.id, trial.secret)
        for service in sorted({service for user in users for service in CALLS[user] if _types(service, catalog)}):
            url = getattr(cloud, service.replace("-", "_")).get_endpoint().rstrip("/") + TRIALS[service]
            answer = caller.get(url, raise_exc=False)
            if answer.status_code == 401:
                yield service
            elif not answer.ok:
                raise Failure(
                    f"{KEY}: the {service} service answers {answer.status_code} to a member's credential; try again,"
                    " or create a credential with the roles that this cloud wants, and name its variables here"
                )
    finally:
        keystone.delete_application_credential(cloud.current_user_id, trial.id)


def held_roles(cloud: Connection) -> list[str]:
    return list(token_of(cloud).role_names)


def login(cloud: Connection, credential_id: str, secret: str) -> session.Session:
    """At the operator's own Keystone, since the add-ons' may be out of reach from here."""
    auth_url = lookups.version_3(cloud.config.get_auth_args()["auth_url"])
    auth = v3.ApplicationCredential(
        auth_url, application_credential_id=credential_id, application_credential_secret=secret
    )
    own = cloud.session
    return with_retries(session.Session(auth, verify=own.verify, cert=own.cert, timeout=REQUEST_SECONDS))
