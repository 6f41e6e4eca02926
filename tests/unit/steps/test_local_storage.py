"""Where the pod that tests a new volume may run."""

from unittest import mock

import pytest

from kubewright.steps.addons import local_storage
from tests.unit.render.addons.samples import release_of, spec_of

OTHERS = local_storage.OTHER_NODES


@pytest.mark.parametrize(
    ("paths", "expected"),
    [
        ({}, None),
        ({OTHERS: ["/data"], "a": ["/fast"]}, None),
        ({OTHERS: ["/data"], "a": []}, ("NotIn", ["a"])),
        ({"a": ["/fast"], "b": []}, ("In", ["a"])),
        ({OTHERS: [], "a": ["/fast"]}, ("In", ["a"])),
    ],
)
def test_only_on_a_node_with_a_folder_for_volumes(paths, expected):
    values = release_of("local-storage", spec_of("local-storage")).values
    api = mock.Mock()
    api.get.return_value = {"items": [], "status": {"containerStatuses": [{"state": {"terminated": {"exitCode": 0}}}]}}
    local_storage.verify(api, values | {"nodePathMap": [{"node": n, "paths": p} for n, p in paths.items()]}, 1)
    [pod] = api.apply.call_args.args
    found = None
    if affinity := pod["spec"].get("affinity"):
        [term] = affinity["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"]
        [found] = ((rule["operator"], rule["values"]) for rule in term["matchExpressions"])
    assert found == expected
