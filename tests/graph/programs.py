"""Programs with resources of their own beside their clusters, on Pulumi's mocks."""

from dataclasses import replace
from ipaddress import IPv4Network
from unittest import mock

import pulumi

from kubewright.state.cloud import Entry, Network, Router, Site, Subnet
from kubewright.steps import observe_nodes
from tests.graph.mocks import Monitor, Providers, Run, finish
from tests.graph.samples import CLOUD

#: What the cloud has once the program has made its network. A resource's id is its name.
SUBNET = Subnet("subnet-1", "own", "network-1", IPv4Network("10.0.0.0/16"))
GROUP = Entry("group-1", "own")


def cloud_with(subnet=SUBNET, routers=("router-1",), **more):
    """Stands in for the survey. Like the cloud, it finds nothing by a placeholder."""

    def survey(spec, _prior, _unsettled):
        wanted = spec.openstack
        assert wanted.subnet in (None, subnet.id) and wanted.network in (None, subnet.network_id), wanted
        assert wanted.external_network in (None, "public") and wanted.router in (None, "router-1"), wanted
        exists = bool(wanted.subnet or wanted.network)
        site = Site(
            subnet.cidr if exists else spec.network.nodes,
            wanted.external_network and CLOUD.site.external,
            Network(subnet.network_id, "own") if exists else None,
            subnet if exists else None,
            wanted.router and Router("router-1", "own", "ext"),
        )
        return replace(CLOUD, site=site, routers=routers if exists else None, security_groups=[GROUP], **more)

    return survey


class Own(pulumi.CustomResource):
    """Its `value` is the given one, once it exists."""

    def __init__(self, name, value=None):
        super().__init__("own:index:Own", name, {"given": value, "value": None})


class _Providers(Providers):
    def __init__(self, state, new):
        super().__init__(state)
        self._new = new

    def new_resource(self, args):
        if "/" in args.name or args.typ.startswith("kubewright:"):
            return super().new_resource(args)
        self.inputs[args.name] = args.inputs
        if self._new:
            return "", args.inputs
        if args.typ.startswith(("tls:", "command:")):
            return super().new_resource(args)
        return args.name, {**args.inputs, "value": args.inputs.get("given")}


def run(program, after=None, preview=False, new=None, survey=None, project="project"):
    """In a preview, the program's own resources are `new` unless it is told otherwise. `said` has the warnings."""
    providers = _Providers(after.state if after else {}, preview if new is None else new)
    monitor = Monitor(providers)
    pulumi.runtime.set_mocks(providers, monitor=monitor, project=project, stack="c", preview=preview)
    outputs = pulumi.runtime.get_root_resource().outputs
    outputs.clear()
    with (
        mock.patch("kubewright.backends.openstack.survey.survey", side_effect=survey or cloud_with()),
        mock.patch.object(observe_nodes, "observe", side_effect=lambda *given: given[-1]),
        mock.patch.object(pulumi.log, "warn") as warn,
        mock.patch.dict("os.environ"),
    ):
        try:
            made = program()
        finally:
            finish()
    monitor.requests.pop(f"{project}-c", None)  # The stack, which only the first run of a process registers.
    done = Run(made, providers.inputs, monitor.requests, providers.state)
    done.said, done.outputs = "\n".join(call.args[0] for call in warn.call_args_list), dict(outputs)
    return done
