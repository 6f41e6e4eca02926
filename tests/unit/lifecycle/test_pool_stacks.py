"""What the decision refuses between a cluster and the stacks of its pools."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
from msgspec import structs

from kubewright.lifecycle import pool_stacks
from kubewright.lifecycle.decide import decide
from kubewright.lifecycle.decision import Machines, Observed, Refusal
from kubewright.render import pool_stacks as render
from kubewright.spec import from_mapping, rotation
from kubewright.state.pool_stacks import Applied, PoolStatus, Published, SeenCluster, SeenNode, SeenPool
from kubewright.state.prior import PriorState
from tests.unit.lifecycle.simulator import World

SERVERS = {"c-control-1": "10.1.0.10", "api": "10.1.0.5"}
STACKS = {"gpu": {"addresses": ["10.1.0.64/30"]}}


def cluster(version="1.35.4", step=None, key="kubernetes_ca", controllers=("1",), **more):
    keys = {"local": {}, "network": {"nodes": "10.1.0.0/24"}, "kubernetes": {"version": version}, "pool_stacks": STACKS}
    keys["rotation"] = {key: {"generation": 2, "step": step}} if step else {}
    return from_mapping({**keys, "pools": {"control": {"role": "control-plane", "nodes": controllers}}, **more}, "c")


def published(spec, servers=SERVERS):
    settings, images = render.settings(spec, "gpu", {}), render.shared_images(spec)
    return Published("id", "c", "id", "gpu", settings, ["10.1.0.64/30"], servers, {}, {}, images)


def pool(version="1.35.4", rotation=None, owner="theirs", servers=SERVERS, finished=True):
    status = PoolStatus(owner, applied=Applied(rotation or {}, servers, []) if finished else None)
    return SeenPool(status, {"c-gpu-1": SeenNode(version, True)} if owner else {})


def refusal(specs, seen, servers=SERVERS):
    """Of the last of these files, once the others have been applied."""
    *applied, wanted = specs
    world = World()
    for spec in applied:
        world.up(spec)
    world.prior.smoke_test = SimpleNamespace(rotation=rotation.positions(applied[-1]), policy="required")
    world.prior.pool_stacks = {"gpu": published(applied[-1], servers)}
    decision = decide(wanted, world.prior, replace(world.observe(wanted), pool_stacks={"gpu": seen}))
    if not isinstance(decision, Refusal):
        return ""
    unasked = decide(wanted, world.prior, world.observe(wanted))
    assert pool_stacks.concerned(wanted, world.prior, unasked.machines), "the program would not have asked"
    return str(decision)


def test_a_pool_is_taken_out_only_once_its_stack_has_left():
    files = [cluster(), cluster(pool_stacks={})]
    assert "[pool-stack-in-use]" in refusal(files, pool())
    assert "[pool-stack-in-use]" in refusal(files, SeenPool(PoolStatus("with no node yet"), {}))
    assert not refusal(files, pool(owner=""))


@pytest.mark.parametrize("key", ["root_ca", "kubernetes_ca"])
def test_a_rotation_goes_on_only_once_the_pool_has_its_last_step(key):
    files = [cluster(step=step, key=key) for step in (None, "trust", "sign", "drop")]
    for taken in (1, 2):
        assert "[pool-stack-behind]" in refusal(files[: taken + 2], pool(rotation={key: taken - 1}))
        assert not refusal(files[: taken + 2], pool(rotation={key: taken}))
    assert "[pool-stack-behind]" in refusal(files[:2], pool(finished=False))
    assert not refusal(files[:2], pool()) and not refusal(files, pool(owner="", finished=False))


def test_a_rotation_that_reaches_no_worker_does_not_wait():
    assert not refusal([cluster(step=step, key="etcd_ca") for step in (None, "trust", "sign")], pool(finished=False))


def test_an_upgrade_leaves_no_kubelet_too_far_behind():
    files = [cluster("1.35.4"), cluster("1.36.3")]
    assert "has kubelets of 1.32" in refusal(files, pool("1.32.1"))
    assert not refusal(files, pool("1.33.4")) and not refusal(files, pool("no version"))


def test_without_a_shared_address_a_controller_that_the_pool_knows_stays():
    files, first = [cluster(controllers=keys) for keys in (["1"], ["1", "2", "3"], ["2"])], {"c-control-1": "10.1.0.10"}
    three = first | {"c-control-2": "10.1.0.11", "c-control-3": "10.1.0.12"}
    assert "every controller that" in refusal(files, pool(servers=first), three)
    assert not refusal(files, pool(servers=three), three) and not refusal(files, pool(), three)


def test_a_change_that_has_begun_is_tried_again_without_the_api():
    prior, machines = PriorState(pool_stacks={"gpu": published(cluster())}), Machines(frozenset())
    for wanted in (cluster("1.36.3"), cluster(step="trust")):
        assert pool_stacks.concerned(wanted, prior, machines)
        begun = replace(prior, claimed=(wanted.kubernetes.version, rotation.positions(wanted)))
        assert not pool_stacks.concerned(wanted, begun, machines)


def of_pool(count=2, version=None, seen=None, other_nodes=1, **changes):
    offer = structs.replace(published(cluster("1.36.3")), **changes)
    keys = {"cluster": {}, "local": {}, "pools": {"gpu": {"role": "worker", "count": count}}}
    spec = from_mapping(
        keys | {"kubernetes": {"version": version} if version else {}}, "x", published=lambda _: offer.settings
    )
    return decide(spec, PriorState(), Observed(cluster=SeenCluster(offer, "", seen or pool(owner=""), other_nodes)))


def test_a_pools_machines_take_addresses_of_its_range():
    assert of_pool().machines.addresses == {"c-gpu-1": "10.1.0.64", "c-gpu-2": "10.1.0.65"}
    assert "the pool's range 10.1.0.64/30 has no free address" in str(of_pool(count=5))


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"version": "1.37.2"}, "must be from 1.33 to 1.36"),
        ({"version": "1.32.1"}, "must be from 1.33 to 1.36"),
        ({"seen": pool()}, "[pool-taken]"),
        ({"images": ["localhost/kubewright/coredns:9"]}, "use the release that the cluster's stack uses"),
        ({"other_nodes": 255}, "has room for 1 of these 2 nodes"),
    ],
)
def test_a_pool_that_does_not_fit_its_cluster_is_refused(given, problem):
    assert problem in "".join(of_pool(**given).reasons)
