"""A local cluster's network."""

from ipaddress import IPv4Network

from kubewright.backends.local.site import Site
from kubewright.lifecycle.local import refuse_contacted
from kubewright.state.records import OfCluster
from kubewright.steps.context import Context


class Args(OfCluster):
    name: str
    network: str
    internet: bool
    joins: str | None = None


def run(args: Args, _: Context) -> None:
    Site(args.name, args.cluster_id, IPv4Network(args.network), args.internet, args.joins).up()


def delete(args: Args, _: Context) -> None:
    """With the machines that a killed run made and never contacted. Those that the state had are gone by now."""
    if site := Site.of_cluster(args.cluster_id):
        refuse_contacted([each.directory.name for each in site.machines() if each.contacted()])
        site.down()
