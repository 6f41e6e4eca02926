"""Notes in the cloud that a server or a floating IP is about to be used. A state that lacks it cannot tell."""

from functools import cached_property

from openstack.connection import Connection

from kubewright.backends.openstack.connection import asking, connect
from kubewright.backends.openstack.owned import USED
from kubewright.lifecycle.openstack.servers import CONTACTED


class Marks:
    def __init__(self, cloud: str | None, region: str | None) -> None:
        self._login = cloud, region

    @cached_property
    def _cloud(self) -> Connection:
        return connect(*self._login)

    def server(self, server_id: str) -> None:
        with asking(f"set the metadata {CONTACTED} of the server {server_id}"):
            self._cloud.compute.set_server_metadata(server_id, **{CONTACTED: "yes"})

    def floating_ip(self, ip_id: str) -> None:
        with asking(f"tag the floating IP {ip_id}"):
            self._cloud.network.get_ip(ip_id).add_tag(self._cloud.network, USED)
