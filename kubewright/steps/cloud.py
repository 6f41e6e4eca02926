"""The steps that ask an OpenStack project."""

from kubewright.backends.openstack import blockers, credential, lookups, owned
from kubewright.backends.openstack.cluster_resources import ClusterResources
from kubewright.backends.openstack.connection import asking, connect_to_project
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.base.tags import owner_tag
from kubewright.lifecycle.openstack import leftovers
from kubewright.state.cloud import ATTACHED, BALANCER
from kubewright.state.records import InProject, Sweep
from kubewright.steps.context import Context


class OfAddons(InProject, kw_only=True):
    addons: list[str]


class OfFloatingIp(InProject, kw_only=True):
    id: str


class Cleanup(InProject, kw_only=True):
    delete_volumes: bool
    has_controller: bool


def access_rules(args: OfAddons, _: Context) -> list[dict[str, str]]:
    """For the add-ons' credential. None on a cloud where no credential with rules works."""
    with connect_to_project(args) as cloud, asking("try an application credential with access rules"):
        if refusing := list(credential.services_without_rules(cloud, args.addons, owner_tag(args.cluster_id))):
            notice(f"this cloud takes no access rules for {', '.join(refusing)}, so only roles limit the credential")
            return []
        return credential.rules(args.addons, lookups.services(cloud))


def tag_as_used(args: OfFloatingIp, _: Context) -> None:
    with connect_to_project(args) as cloud:
        owned.tag_as_used(cloud, args.id, is_server=False)


def refuse_blockers(args: InProject, _: Context) -> None:
    """The first step of a destroy: names what would block it, while the cluster is still whole."""
    with connect_to_project(args) as cloud:
        with asking("list the load balancers of this cluster's Services"):
            services = [each.id for each in ClusterResources(cloud, args.name, args.cluster_id).balancers()]
        ours = owned.find(cloud, args.name, args.cluster_id)
        blockers.refuse(cloud, ours, services)
    # The provider would delete its parts one by one, which Octavia refuses.
    if broken := next((thing for thing in ours if thing.broken), None):
        raise Failure(leftovers.in_error(broken, "`pulumi destroy --refresh`"))


def delete_cluster_resources(args: Cleanup, _: Context) -> None:
    """During a destroy, removes the load balancers and volumes that the cluster created, once its nodes are gone."""
    with connect_to_project(args) as cloud:
        ours = owned.find(cloud, args.name, args.cluster_id)
        leftovers.refuse_while_nodes_remain(ours)
        if args.has_controller and "load-balancer" in lookups.services(cloud):
            with asking("list load balancers, which this cluster's own credential may have made"):
                next(iter(cloud.load_balancer.load_balancers()), None)
        created = ClusterResources(cloud, args.name, args.cluster_id)
        for thing in created.remove_services():
            notice(f"deleted the {thing.kind} {thing.name} of a Service")
        for outcome in created.settle_volumes(args.delete_volumes):
            notice(outcome)
        blockers.refuse(cloud, ours, ())


def sweep(args: Sweep, _: Context) -> None:
    """During a destroy, deletes what interrupted runs left outside the state, before it can block the rest.

    Everything of this scope that the state records depends on this step, and so is gone already.
    """
    with connect_to_project(args) as cloud:
        things = owned.find(cloud, args.name, args.cluster_id)
        if args.load_balancer:
            elsewhere = {each.id for each in things if each.holder != args.load_balancer or each.kind not in BALANCER}
            things = leftovers.of(things, elsewhere)
        else:
            leftovers.refuse_while_nodes_remain(things)
            things = [thing for thing in things if args.scope != "attached" or thing.kind in ATTACHED]
        owned.remove(cloud, things)
    for thing in things:
        notice(f"deleted the {thing}, left by an interrupted run")
