"""During an `up`, deletes the leftovers that its preview showed, if they are still unused."""

from kubewright.backends.local.site import Site
from kubewright.base.files import notice
from kubewright.lifecycle.local import refuse_contacted
from kubewright.lifecycle.openstack import leftovers
from kubewright.state.records import Leftovers
from kubewright.steps.context import Context


def run(args: Leftovers, _: Context) -> None:
    shown = {each.id for each in args.delete}
    if args.project:
        from kubewright.backends.openstack import connection, owned  # The SDK takes a second to load.

        with connection.connect_to_project(args.project) as cloud:
            things = owned.find(cloud, args.project.name, args.cluster_id)
            owned.remove(cloud, going := leftovers.of(things, {thing.id for thing in things} - shown))
        for thing in going:
            notice(f"deleted the {thing}, left by an interrupted run")
    elif site := Site.of_cluster(args.cluster_id):
        machines = {each.directory.name: each for each in site.machines() if each.settings["uuid"] in shown}
        refuse_contacted([name for name, each in machines.items() if each.contacted()])
        for name in machines:
            site.destroy_machine(name)
            notice(f"deleted the machine {name}, left by an interrupted run")
