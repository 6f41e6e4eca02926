"""None among a program's settings, over a file that they extend."""

from pathlib import Path

import pulumi
import pytest
import yaml

from kubewright.components import Cluster
from tests.graph.programs import run
from tests.graph.test_outputs import small


@pytest.fixture
def base():
    found = small("local", control={"labels": {"a": "b"}}, api={"dns_name": "api.example.org"}, etcd={"quota_mib": 99})
    values = {"metrics-server": {"replicas": 2, "podLabels": {"a": "b"}}}
    Path("base.yaml").write_text(yaml.safe_dump(found | {"protect": True, "addons": {"values": values}}))
    return "base.yaml"


def settings(program):
    return run(program).arguments("c/settings")


def test_in_keywords_it_is_not_given(base):
    unset = pulumi.Output.from_input

    def program():
        Cluster(
            "c",
            extends=base,
            protect=None,
            etcd={"quota_mib": unset(None)},
            api={"dns_name": pulumi.Output.secret(None)},
            kubernetes={"kubelet": {"evictionHard": None}},
            pools={"work": None, "control": {"labels": unset({"a": None}), "schedulable": None}},
            addons={"gateway": None, "values": {"metrics-server": None}},
        )

    assert settings(program) == settings(lambda: Cluster("c", base, protect=None))


def test_a_password_that_resolves_to_it_is_not_given(base):
    def program():
        Cluster("c", extends=base, registries={"r.example.org": {"password": pulumi.Output.secret(None)}})

    assert settings(program)["registries"]["r.example.org"]["password_env"] is None


def test_in_chart_values_it_is_helms_null(base):
    found = settings(lambda: Cluster("c", extends=base, addons={"values": {"metrics-server": {"podLabels": None}}}))
    assert found["addons"]["values"] == {"metrics-server": {"replicas": 2, "podLabels": None}}


def test_in_a_dict_it_takes_the_inherited_key_out(base):
    found = settings(lambda: Cluster("c", {"extends": base, "protect": None, "pools": {"work": None}}))
    assert (found["protect"], list(found["pools"])) == (False, ["control"])


def test_a_misspelt_keyword_is_refused_all_the_same(base):
    with pytest.raises(pulumi.RunError, match="protct"):
        run(lambda: Cluster("c", extends=base, protct=None), preview=True)
