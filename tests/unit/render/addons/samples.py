"""Specs that switch add-ons on."""

from kubewright.render.addons import builtin
from kubewright.spec import from_mapping

CLUSTER_ID = "0a1b2c3d"
DIGEST = "12345678"
PODS = "172.20.0.0/14"


def spec_of(name, control=None, workers=2, **sections):
    """A cluster with the chart `name`, on OpenStack if that chart may be."""
    is_network = name in ("flannel", "cilium", "calico", "builtin", "none")
    pools = {
        "control": {"role": "control-plane", "count": 3, "flavor": "m", **(control or {})},
        "work": {"role": "worker", "count": workers, "flavor": "m"},
    }
    switch = {} if is_network else {name.replace("-", "_"): {} if name == "load-balancer" else True}
    cluster = {
        "openstack": {"external_network": "public", "image": "debian-13"},
        "network": {"pods": PODS, "plugin": name if is_network else "builtin"},
        "pools": pools,
        **sections,
        "addons": switch | sections.get("addons", {}),
    }
    if name in ("local-storage", "load-balancer"):
        del cluster["openstack"], pools["control"]["flavor"], pools["work"]["flavor"]
        cluster["local"] = {}
    return from_mapping(cluster, "c")


def release_of(name, spec, node_link="10.0.0.0"):
    return next(each for each in builtin.releases(spec, CLUSTER_ID, DIGEST, node_link) if each.name == name)
