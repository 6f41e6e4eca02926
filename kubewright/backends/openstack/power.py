"""Whether servers run, and their power switch."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

from openstack.connection import Connection
from openstack.exceptions import NotFoundException

from kubewright.backends.openstack.connection import asking
from kubewright.lifecycle.reconciler.seen import Power

#: Any other, such as MIGRATING or RESCUE, means that someone is at work on the server.
BY_STATUS: dict[str, Power] = {"ACTIVE": "on", "SHUTOFF": "off", "ERROR": "error", "DELETED": "gone"}


def states(cloud: Connection, ids: Collection[str]) -> dict[str, Power | None]:
    with asking("list the servers"):
        listed = {each.id: _of(each) for each in cloud.compute.servers()}
    # A list leaves out the servers of a cell that is down.
    return {each: listed[each] if each in listed else state(cloud, each) for each in ids}


def state(cloud: Connection, server: str) -> Power | None:
    with asking(f"read the server {server}"), suppress(NotFoundException):
        return _of(cloud.compute.get_server(server))
    return "gone"


def _of(server: Any) -> Power | None:
    """Nova says SHUTOFF only once the hypervisor has. On a dead one, a server stays `powering-off`."""
    return None if server.task_state and server.status != "DELETED" else BY_STATUS.get(server.status)


def cycle(cloud: Connection, server: str) -> None:
    """This also starts one that is off, and is the way out of ERROR."""
    with asking(f"restart the server {server}"):
        cloud.compute.reboot_server(server, "HARD")


def stop(cloud: Connection, server: str) -> None:
    with asking(f"stop the server {server}"):
        cloud.compute.stop_server(server)
