"""The add-ons whose images cannot be had here: the API validates and admits every object of their charts."""

import pytest

from kubewright.render.addons import builtin
from kubewright.spec import from_mapping
from tests.support import charts
from tests.support.project import cluster

SWITCHES = {
    **{plugin: {"network": {"plugin": plugin}} for plugin in ("flannel", "cilium", "calico")},
    **{
        name: {"addons": {name.replace("-", "_"): True}}
        for name in ("network-policy", "cloud-controller", "cinder-csi")
    },
}


@pytest.mark.parametrize("name", SWITCHES)
def test_the_api_accepts_the_chart(stack, name):
    spec = from_mapping(cluster({"control": {"role": "control-plane", "count": 3}}) | SWITCHES[name], "dry")
    [release] = [each for each in builtin.releases(spec, "0123456789abcdef", "digest") if each.name == name]
    assert any(each.startswith(("daemonset.apps/", "deployment.apps/")) for each in charts.dry_run(stack, release))
