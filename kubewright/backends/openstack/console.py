"""A server's console log, for when SSH never answers."""

from kubewright.backends.openstack.connection import asking, connect

LINES = 200


def console_log(cloud: str | None, region: str | None, server: str) -> str:
    with connect(cloud, region) as connection, asking(f"read the console of server {server}"):
        return str(connection.compute.get_server_console_output(server, length=LINES).get("output") or "")
