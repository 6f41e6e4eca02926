"""A create in the lab, beside a bare boot of the same servers."""

import contextlib
import re
import socket
import tempfile
from pathlib import Path
from typing import Any

from openstack.config.loader import OpenStackConfig
from openstack.connection import Connection

from benchmarks import baseline, engine, timeline
from benchmarks.figures import Figures
from tests.lab import control
from tests.support import host, project
from tests.support.stack import Stack

POOLS = {"control": {"role": "control-plane", "count": 3}, "workers": {"role": "worker", "count": 3}}
#: With the bastion.
SERVERS = 7
REQUEST = re.compile(rb'[" ](?:GET|POST|PUT|PATCH|DELETE) /')


def measure(figures: Figures, runs: int, picture: Path) -> None:
    clouds = str(control.ACCESS / "clouds.yaml")
    with contextlib.ExitStack() as cleanup:
        if not control.running():
            cleanup.callback(control.down)
        control.up()
        cleanup.enter_context(host.inside(control.NETNS))
        cloud = Connection(config=OpenStackConfig(config_files=[clouds], load_envvars=False).get_one("lab"))
        for _ in range(runs):
            _bare_boot(figures, cloud)
            with tempfile.TemporaryDirectory(prefix="kubewright-bench-") as folder:
                cluster = {**project.cluster(POOLS), "addons": {"metrics_server": False}}
                stack = Stack(folder, "bench", cluster, {"OS_CLIENT_CONFIG_FILE": clouds})
                try:
                    timeline.draw(_up(figures, stack, "lab: create"), stack, picture)
                    stack.cluster["pools"]["workers"]["count"] += 1
                    _up(figures, stack, "lab: add a worker")
                finally:
                    figures.add("lab: destroy", engine.watch(stack, "destroy").seconds)


def _up(figures: Figures, stack: Stack, name: str) -> engine.Run:
    before = _requests()
    done = engine.watch(stack, "up")
    done.record(figures, name)
    for service, count in _requests().items():
        figures.add(f"{name}: requests to {service}", count - before[service])
    return done


def _requests() -> dict[str, int]:
    """By the services' own logs, so with those that they make of each other."""
    logs = {name: control.logs() / f"{name}.log" for name in ("nova-api", "neutron", "octavia")}
    return {name: len(REQUEST.findall(log.read_bytes())) for name, log in logs.items()}


def _bare_boot(figures: Figures, cloud: Any) -> None:
    """From the requests for the servers until each answers on port 22. Their ports and addresses exist already."""
    neutron, nova, public = cloud.network, cloud.compute, cloud.network.find_network("public").id
    with contextlib.ExitStack() as cleanup:

        def made(kind: str, **settings: Any) -> Any:
            thing = getattr(neutron, f"create_{kind}")(**settings)
            cleanup.callback(getattr(neutron, f"delete_{kind}"), thing)
            return thing

        network = made("network", name="bare")
        subnet = made("subnet", network_id=network.id, ip_version=4, cidr="10.0.0.0/24")
        router = made("router", name="bare", external_gateway_info={"network_id": public})
        neutron.add_interface_to_router(router, subnet=subnet.id)
        cleanup.callback(neutron.remove_interface_from_router, router, subnet=subnet.id)
        group = made("security_group", name="bare")
        neutron.create_security_group_rule(security_group_id=group.id, direction="ingress", protocol="tcp")
        ports = [made("port", network_id=network.id, security_group_ids=[group.id]).id for _ in range(SERVERS)]
        addresses = {port: made("ip", floating_network_id=public, port_id=port).floating_ip_address for port in ports}
        build = {"image_id": cloud.image.find_image("debian-13").id, "flavor_id": nova.find_flavor("m1.small").id}

        def boot(port: str) -> None:
            server = nova.create_server(name="bare", networks=[{"port": port}], config_drive=True, **build)
            cleanup.callback(nova.wait_for_delete, server, interval=0.5)
            cleanup.callback(nova.delete_server, server)
            baseline.wait("a server's SSH", lambda: _greets(addresses[port]))

        with figures.timing("lab: bare boot"):
            baseline.on_all(ports, boot)


def _greets(address: str) -> bool:
    with contextlib.suppress(OSError), socket.create_connection((address, 22), timeout=1) as connection:
        return connection.recv(4) == b"SSH-"
    return False
