"""examples/own-program on Pulumi's mocks, with a made-up cloud."""

import runpy
from ipaddress import IPv4Network
from unittest import mock

import pulumi
from pulumi.runtime.stack import wait_for_rpcs
from pulumi.runtime.sync_await import _sync_await

from kubewright.backends.openstack import marks, survey
from kubewright.lifecycle.openstack import plan
from kubewright.lifecycle.openstack.images import Flavor, Image
from kubewright.lifecycle.openstack.networks import Network, Site
from tests.graph.mocks import Monitor, Providers, Run, in_clear
from tests.support.stack import CHECKOUT

FACTS = plan.Facts(
    "project",
    site=Site(IPv4Network("10.0.0.0/24"), Network("ext", "public")),
    images={"debian-13": Image("d13", "debian-13")},
    flavors=[Flavor("s", "small", 1, 2048, 20)],
)


class Cloud(Providers):
    def new_resource(self, args):
        name, outputs = super().new_resource(args)
        address = f"10.0.0.{len(self.inputs) % 250 + 1}"
        made = {"allFixedIps": [address], "address": address, "vipAddress": address, "vipPortId": "vip"}
        return name, {**made, "loadbalancerProvider": "ovn", **outputs}


def test_the_programs_own_step_waits_for_the_cluster_and_keeps_its_kubeconfig_secret(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBEWRIGHT_HOME", str(tmp_path))
    monkeypatch.setattr(survey, "prepare", lambda spec, past, **_: plan.decide(spec, past, FACTS))
    monkeypatch.setattr(marks.Marks, "_cloud", mock.MagicMock())
    providers = Cloud({})
    monitor = Monitor(providers)
    pulumi.runtime.set_mocks(providers, monitor=monitor, project="shop", stack="dev", preview=False)
    settings = {"flavor": "small", "image": "debian-13", "externalNetwork": "public", "teams": '["web", "data"]'}
    pulumi.runtime.set_all_config({f"shop:{key}": value for key, value in settings.items()})

    program = runpy.run_path(str(CHECKOUT / "examples/own-program/__main__.py"))
    _sync_await(wait_for_rpcs())

    run = Run(program["cluster"], providers.inputs, monitor.requests, providers.state)
    assert {"proof", "shop-dev-data-2/join", "signing-key"} <= run.before("signing-secret")
    assert "client-key-data" in run["signing-secret"]["environment"]["CLUSTER"]
    assert "client-key-data" not in str(in_clear(run.inputs["signing-secret"]))
