"""The load balancers and volumes that a cluster's cloud controller and Cinder driver created, found by their tags."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from openstack.connection import Connection
from openstack.exceptions import NotFoundException

from kubewright.backends.openstack import lookups, owned
from kubewright.backends.openstack.connection import asking
from kubewright.base.tags import cloud_cluster_name
from kubewright.state.cloud import Thing

SERVICE = "kube_service_"
VOLUME_TAG = "cinder.csi.openstack.org/cluster"


class ClusterResources:
    def __init__(self, cloud: Connection, name: str, cluster_id: str) -> None:
        self._cloud, self._cluster = cloud, cloud_cluster_name(name, cluster_id)

    def balancers(self) -> list[Any]:
        """Not one that another cluster's Service shares."""
        ours = f"{SERVICE}{self._cluster}_"
        return [
            each
            for each in lookups.balancers(self._cloud)
            if (each.name or "").startswith(ours)
            and all(tag.startswith(ours) for tag in each.tags if tag.startswith(SERVICE))
        ]

    def remove_services(self) -> list[Thing]:
        """An address that was handed on to something else stays."""
        with asking("list the load balancers of this cluster's Services"):
            balancers = self.balancers()
            ports = {None, *(each.vip_port_id for each in balancers)}
            things = [
                Thing("floatingip", each.id, each.floating_ip_address)
                for each in lookups.listed(self._cloud.network.ips, project_id=self._cloud.current_project_id)
                if each.port_id in ports and self._describes_address(each.description or "")
            ]
        things += [Thing("load_balancer", each.id, each.name) for each in balancers]
        owned.remove(self._cloud, things)
        return things

    def _describes_address(self, text: str) -> bool:
        service, _, cluster = text.rpartition(" from cluster ")
        return service.startswith("Floating IP for Kubernetes external service ") and cluster == self._cluster

    def settle_volumes(self, delete: bool) -> Iterator[str]:
        """Says what became of each volume and snapshot."""
        if not lookups.VOLUME_SERVICES & set(lookups.services(self._cloud)):
            return
        cinder: Any = self._cloud.block_storage
        for kind in ("snapshot", "volume"):  # Cinder keeps a volume that has a snapshot.
            with asking(f"settle this cluster's {kind}s"):
                for thing in self._tagged(getattr(cinder, f"{kind}s")()):
                    obstacle = self._obstacle(thing) if delete and kind == "volume" else ""
                    if delete and not obstacle:
                        self._delete(kind, thing)
                    verb = "deleted" if delete and not obstacle else "kept"
                    yield f"{verb} the {kind} {thing.name} ({thing.id}, {thing.size} GiB){obstacle}"

    def _tagged(self, things: Any) -> list[Any]:
        return [each for each in things if (each.metadata or {}).get(VOLUME_TAG) == self._cluster]

    def _obstacle(self, volume: Any) -> str:
        cinder: Any = self._cloud.block_storage
        for attachment in volume.attachments or ():
            with suppress(NotFoundException):
                return f", as the server {self._cloud.compute.get_server(attachment['server_id']).name} uses it"
        # Which filters a project's member may use is each cloud's own setting.
        if snapshots := [each for each in cinder.snapshots() if each.volume_id == volume.id]:
            return f", as someone else's snapshot {snapshots[0].name or snapshots[0].id} needs it"
        return ""

    def _delete(self, kind: str, thing: Any) -> None:
        cinder: Any = self._cloud.block_storage

        def idle(thing_id: str) -> bool:
            status: str = getattr(cinder, f"get_{kind}")(thing_id).status
            return status == "available" or status.startswith("error")

        owned.wait(thing.id, idle)  # Nova detaches a deleted server's volumes a little later.
        getattr(cinder, f"delete_{kind}")(thing.id)
        owned.wait_until_gone(thing.id, lambda thing_id: getattr(cinder, f"get_{kind}")(thing_id).status)
