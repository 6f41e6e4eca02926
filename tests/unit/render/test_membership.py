"""A kubelet's rights end with its entry in the inventory."""

from kubewright.remote.api import path_of
from kubewright.render import membership, rbac
from kubewright.steps import inventory


def test_no_right_is_bound_to_every_kubelet():
    objects = [*rbac.objects("cluster-id"), *membership.roles(), *membership.bindings("a")]
    subjects = {subject["name"] for each in objects for subject in each.get("subjects", ())}
    assert "system:node:a" in subjects and "system:nodes" not in subjects


def test_a_node_loses_its_rights_before_its_node_and_its_entry():
    class Api(list):
        delete = list.append

    inventory.remove(deleted := Api(), "a")
    entry = "/api/v1/namespaces/kubewright-system/configmaps/a"
    assert deleted == [*map(path_of, membership.bindings("a")), "/api/v1/nodes/a", entry]
