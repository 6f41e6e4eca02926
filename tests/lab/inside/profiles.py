"""What each profile changes: the services' settings, which of them run, and what their operator has set up."""

import sys
from pathlib import Path

from openstack.connection import Connection

from tests.lab import facts, profiles
from tests.lab.inside.probes import exists
from tests.lab.inside.tasks import Task

SETTINGS: dict[str, dict[str, dict[str, object]]] = {
    "provider-network": {"/etc/neutron/neutron.conf": {"service_plugins": ""}},
    "soft-delete": {"/etc/nova/nova.conf": {"reclaim_instance_interval": 86400}},
    "volume-zones": {"/etc/cinder/cinder.conf": {"storage_availability_zone": "storage"}},
}
#: These do not start. Only `no-octavia` takes its Octavia out of the catalog, so the others look broken.
STOPPED = {"provider-network": ("octavia",), "no-octavia": ("octavia", "cinder")}
#: The public endpoints' name in `private-ca`, which resolves only for the services themselves.
PUBLIC_NAME = "public.lab.invalid"


def prepare(profile: str) -> None:
    if profile == "no-port-security":  # Neutron has no setting for it, so such clouds patch this line.
        file = Path("/usr/lib/python3/dist-packages/neutron_lib/api/definitions/port_security.py")
        file.write_text(file.read_text().replace("DEFAULT_PORT_SECURITY = True", "DEFAULT_PORT_SECURITY = False"))


def tasks(profile: str, usual: list[Task]) -> list[Task]:
    kept = [task for task in usual if not task.name.startswith(STOPPED.get(profile, ()))]
    names = {task.name for task in kept}
    kept = [task for task in kept if names.issuperset(task.after)]
    if profile in ("provider-network", "private-ca", "no-octavia"):
        kept.append(Task("profile", ["python3", "-m", __name__, profile], ("keystone", "neutron")))
    if profiles.front_door(profile) != facts.AUTH_URL:
        command = ["python3", "-u", "-m", "tests.lab.inside.proxy", profile]
        kept.append(Task("proxy", command, ("keystone",), exists("/run/proxy")))
    return kept


def _set_up(profile: str, cloud: Connection) -> None:
    if profile == "provider-network":
        cloud.network.update_network(cloud.network.find_network("public"), is_shared=True)
        cloud.network.update_subnet(cloud.network.find_subnet("public"), is_dhcp_enabled=True)
    elif profile == "no-octavia":
        cloud.identity.delete_service(cloud.identity.find_service("octavia"))
    else:
        for endpoint in list(cloud.identity.endpoints(interface="public")):
            cloud.identity.update_endpoint(endpoint, url=endpoint.url.replace(facts.ADDRESS, PUBLIC_NAME))


if __name__ == "__main__":
    _set_up(sys.argv[1], Connection(auth=facts.credentials(facts.ADMIN), interface="internal"))
