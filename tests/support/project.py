"""A project in the lab: cluster files for it, what it holds, and what a cluster's own controllers would make in it."""

import contextlib
import json
import uuid
from types import SimpleNamespace
from unittest import mock

from tests.lab import control, facts
from tests.support import holdings as by_id
from tests.support import host
from tests.support.stack import eventually


@contextlib.contextmanager
def running_lab(profile="plain"):
    was_running = control.running()
    control.up(profile)
    try:
        yield
    finally:
        if not was_running:
            control.down()


@contextlib.contextmanager
def entered():
    """This thread is then in the lab's network."""
    import openstack.config
    import openstack.connection

    from kubewright.backends.openstack.connection import with_retries

    clouds = control.ACCESS / "clouds.yaml"

    def connect(cloud):
        region = openstack.config.OpenStackConfig(config_files=[str(clouds)], load_envvars=False).get_one(cloud)
        with_retries(region.get_session())
        return openstack.connection.Connection(config=region)

    with host.inside(control.NETNS):
        yield SimpleNamespace(connect=connect, auth_url=facts.AUTH_URL, clouds=clouds)


def cluster(pools, **openstack):
    settings = {"cloud": "lab", "external_network": "public", "image": "debian-13", **openstack}
    return {
        "openstack": settings,
        "pools": {name: {"count": 1, "flavor": "m1.small", **pool} for name, pool in pools.items()},
    }


def holdings(cloud):
    """By kind and name."""
    return sorted(thing.rpartition(" ")[0] for thing in by_id.holdings(cloud))


def cloud_name(stack):
    """What the stack tells the cloud controller and Cinder's driver to tag things with."""
    arguments = json.loads(resources(state(stack))["cluster-resources"]["inputs"]["environment"]["KUBEWRIGHT_STEP"])
    return f"{arguments['name']}-{arguments['cluster_id']}"


def state(stack):
    return stack.run("pulumi", "stack", "export", merged=False).stdout


def resources(exported):
    """By name, without the cluster's prefix."""
    listed = json.loads(exported)["deployment"]["resources"]
    return {each["urn"].rpartition("::")[2].removeprefix("cluster/"): each for each in listed}


def import_state(stack, exported):
    stack.run("pulumi", "stack", "import", stdin=exported)


@contextlib.contextmanager
def state_put_back(stack):
    exported = state(stack)
    try:
        yield
    finally:
        import_state(stack, exported)


@contextlib.contextmanager
def another_project(lab, member):
    """Gives the id of an empty project in which the same user is a member."""
    admin = lab.connect("lab-admin")
    made = admin.identity.create_project(name=f"other-{uuid.uuid4().hex}", domain_id="default")
    try:
        admin.identity.assign_project_role_to_user(made, member.current_user_id, admin.identity.find_role("member"))
        yield made.id
    finally:
        admin.identity.delete_project(made)


def refresh_elsewhere(stack, variables):
    """Octavia refuses it, so it fails, after it has dropped all else that is in the cloud from the state."""
    with mock.patch.dict(stack.env, variables):
        stack.pulumi("refresh", "--yes", "--skip-preview", check=False)
    assert not [name for name in resources(state(stack)) if name.endswith("/server")]


def rename_network(lab, member, old, new):
    """Returns once Nova shows the new name, which by itself it would some minutes later."""
    member.network.update_network(member.network.find_network(old), name=new)
    servers = [each.id for each in member.compute.servers() if old in each.addresses]
    events = [{"name": "network-changed", "server_uuid": each} for each in servers]
    assert lab.connect("lab-admin").compute.post("/os-server-external-events", json={"events": events}).ok
    eventually(lambda: all(new in member.compute.get_server(each).addresses for each in servers))


def service_balancer(cloud, cluster_name, subnet, member=None):
    """Named, described and tagged as by pkg/openstack/loadbalancer.go of cloud-provider-openstack."""
    name, octavia = f"kube_service_{cluster_name}_default_shop", cloud.load_balancer
    about = f"Kubernetes external service default/shop from cluster {cluster_name}"
    made = octavia.create_load_balancer(name=name, description=about, tags=[name], vip_subnet_id=subnet.id)

    def settled(part):
        octavia.wait_for_load_balancer(made.id, interval=0.3)
        return part.id

    settled(made)
    if member:
        listener = settled(octavia.create_listener(load_balancer_id=made.id, protocol="TCP", protocol_port=80))
        pool = settled(octavia.create_pool(listener_id=listener, protocol="TCP", lb_algorithm="SOURCE_IP_PORT"))
        settled(octavia.create_member(pool, address=member, protocol_port=30080, subnet_id=subnet.id))
        settled(octavia.create_health_monitor(pool_id=pool, type="TCP", delay=5, timeout=3, max_retries=1))
    return octavia.get_load_balancer(made.id)


def service_address(cloud, cluster_name, port=None):
    return cloud.network.create_ip(
        floating_network_id=cloud.network.find_network("public").id,
        description=f"Floating IP for Kubernetes external service default/shop from cluster {cluster_name}",
        **({"port_id": port} if port else {}),
    )


def claimed_volume(cloud, cluster_name, name):
    """Marked as by pkg/csi/cinder/controllerserver.go."""
    cinder, tag = cloud.block_storage, {"cinder.csi.openstack.org/cluster": cluster_name}
    return cinder.wait_for_status(cinder.create_volume(name=name, size=1, metadata=tag), interval=0.3)


def delete_volume(cloud, volume):
    cloud.block_storage.delete_volume(volume)
    cloud.block_storage.wait_for_delete(volume, interval=0.3)
