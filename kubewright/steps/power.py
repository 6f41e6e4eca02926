"""The power of the machines that kubewright made, on either back end. It is no step."""

import contextlib
from collections.abc import Mapping

from kubewright.backends.local.site import Site
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.lifecycle.reconciler.seen import Power
from kubewright.remote.api import until
from kubewright.state.prior import PriorState
from kubewright.state.records import InProject

#: Nova gives a server a minute to shut down by itself.
STOP_SECONDS = 180


def states(prior: PriorState) -> Mapping[str, Power | None]:
    """By node. Existing hosts have none, and nor have any when the back end cannot be asked."""
    if site := _site(prior):
        return {name: _of_local(site, name, node.machine_id) for name, node in prior.nodes.items() if node.local}
    if project := _project(prior):
        from kubewright.backends.openstack import connection, power  # The SDK takes a second to load.

        with contextlib.suppress(Failure), connection.connect_to_project(project) as cloud:
            found = power.states(cloud, [record.id for record in prior.servers.values()])
            return {name: found[record.id] for name, record in prior.servers.items()}
    return {}


def cycle(prior: PriorState, name: str) -> None:
    if site := _site(prior):
        site.machine(name).stop()
        site.up()  # After this machine has rebooted, the network is gone too.
        site.start_machine(site.machine(name))
    elif project := _project(prior):
        from kubewright.backends.openstack import connection, power

        with connection.connect_to_project(project) as cloud:
            power.cycle(cloud, server := prior.servers[name].id)
            if (ended := until(STOP_SECONDS, lambda: power.state(cloud, server))) != "on":
                raise Failure(f"{name}: its server is {ended or 'still busy'} after a hard reboot")


def switch_off(prior: PriorState, name: str) -> None:
    """Returns only once the back end says that the machine does not run."""
    said = ""
    if site := _site(prior):
        site.machine(name).stop()
        if not site.machine(name).running():
            return
    elif project := _project(prior):
        from kubewright.backends.openstack import connection, power

        server = prior.servers[name].id
        with connection.connect_to_project(project) as cloud:
            try:
                power.stop(cloud, server)
            except Failure as failure:  # As for one that is off, on its way there, or gone.
                said = str(failure)
            if until(STOP_SECONDS, lambda: power.state(cloud, server) in ("off", "gone")):
                return
    raise Diagnosis(
        name,
        "not-known-to-be-off",
        "its machine may still run and write to its pods' volumes, so it was not replaced",
        cause="its hypervisor is down or cut off",
        fix="have the cloud's operator make sure that it is off, and then delete the server",
        evidence=said,
    )


def _site(prior: PriorState) -> Site | None:
    return Site.of_cluster(prior.cluster_id or "") if any(node.local for node in prior.nodes.values()) else None


def _project(prior: PriorState) -> InProject | None:
    return next((node.setup.project for node in prior.nodes.values() if node.setup), None)


def _of_local(site: Site, name: str, machine_id: str | None) -> Power:
    machine = site.machine(name)
    if not machine.exists() or machine.settings["uuid"] != machine_id:
        return "gone"
    return "on" if machine.running() else "off"
