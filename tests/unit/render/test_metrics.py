"""What `addons.control_plane_metrics` opens, and how a scraper finds it."""

import json

import pytest

from kubewright.remote.api import path_of
from kubewright.render import control_plane, etcd, metrics, node
from tests.unit.render.samples import CONTROLLER, WORKER, content, flags_of, public, spec_of, view_of

ON = {"control_plane_metrics": True}
STORE = {"store": {"role": "etcd", "count": 3}}
MEMBER = "c-store-1"


def objects(spec):
    view = view_of(spec, CONTROLLER)
    return metrics.objects(spec, {**view.controllers, **view.etcd_members})


def listeners(spec):
    """By job: what it binds."""
    files = control_plane.files(view_of(spec, CONTROLLER))
    return {
        "etcd": flags_of(etcd.files(view_of(spec, MEMBER)), etcd.UNIT)["listen-metrics-urls"],
        "manager": flags_of(files, control_plane.MANAGER)["bind-address"],
        "scheduler": flags_of(files, control_plane.SCHEDULER)["bind-address"],
        "proxy": json.loads(content(node.files(view_of(spec, WORKER)), "/kube-proxy.yaml"))["metricsBindAddress"],
    }


def test_off_keeps_all_on_loopback_and_opens_nothing():
    spec = spec_of(pools=STORE)
    assert list(listeners(spec).values()) == ["http://127.0.0.1:2381", "127.0.0.1", "127.0.0.1", "127.0.0.1:10249"]
    assert not objects(spec) and not any(metrics.ports(spec, each) for each in spec.nodes)
    assert public(spec_of(pools=STORE, addons={"control_plane_metrics": False}), CONTROLLER) == public(spec, CONTROLLER)


def test_on_opens_the_nodes_address_and_keeps_loopback_for_the_agent():
    spec = spec_of(pools=STORE, addons=ON)
    assert listeners(spec) == {
        "etcd": "http://127.0.0.1:2381,http://10.0.0.21:2381",
        "manager": "0.0.0.0",
        "scheduler": "0.0.0.0",
        "proxy": "10.0.0.101:10249",
    }
    opened = {each.role: metrics.ports(spec, each) for each in spec.nodes}
    assert opened == {"etcd": [2381], "control-plane": [10257, 10259, 10249], "worker": [10249]}
    stacked = spec_of(addons=ON)
    assert metrics.ports(stacked, stacked.controllers[0]) == [2381, 10257, 10259, 10249]


@pytest.mark.parametrize("unit", [control_plane.MANAGER, control_plane.SCHEDULER])
def test_a_renewed_certificate_restarts_those_that_serve_it(unit):
    files = control_plane.files(view_of(spec_of(addons=ON), CONTROLLER))
    flags, api_server = flags_of(files, unit), flags_of(files, control_plane.API_SERVER)
    assert all(flags[flag] == api_server[flag] for flag in ("tls-cert-file", "tls-private-key-file"))
    [certificate] = (file for file in files if file.path == flags["tls-cert-file"])
    assert {unit, control_plane.API_SERVER} <= set(certificate.units)


def test_each_service_has_a_slice_with_its_machines():
    listed = objects(spec_of(pools=STORE, addons=ON))
    services = {each["metadata"]["name"]: each for each in listed if each["kind"] == "Service"}
    targets = {}
    for each in (each for each in listed if each["kind"] == "EndpointSlice"):
        service = services.pop(each["metadata"]["labels"]["kubernetes.io/service-name"])
        assert service["spec"] == {"clusterIP": "None", "ports": each["ports"]}
        addresses = [address for endpoint in each["endpoints"] for address in endpoint["addresses"]]
        targets[service["metadata"]["labels"]["kubewright.io/metrics"]] = (each["ports"][0]["port"], addresses)
    controllers = ["10.0.0.11", "10.0.0.12", "10.0.0.13"]
    assert not services
    assert targets == {
        "kube-etcd": (2381, ["10.0.0.21", "10.0.0.22", "10.0.0.23"]),
        "kube-controller-manager": (10257, controllers),
        "kube-scheduler": (10259, controllers),
    }


def test_the_objects_have_paths_and_do_not_depend_on_workers():
    listed = objects(spec_of(addons=ON))
    assert {path_of(each).split("/")[-2] for each in listed} == {"clusterroles", "roles", "services", "endpointslices"}
    assert listed == objects(spec_of({"count": 5}, addons=ON))
