"""`Cluster`'s typed arguments."""

import re
import subprocess
import sys

from kubewright.spec import outputs
from kubewright.spec.hints import keys_of
from toolchain import python_api

RIGHT = """
import pulumi
from kubewright.components import Cluster, ClusterArgs

config = pulumi.Config()
later: pulumi.Output[str] = pulumi.Output.from_input("a")
cluster = Cluster(
    "blue",
    name="blue",
    openstack={"subnet": later, "image": "debian-13", "access": "routed"},
    kubernetes={"kubelet": {"maxPods": 50}},
    registries={"r.example.org": {"username": "u", "password": config.require_secret("password")}},
    pools={"all": {"role": "control-plane", "count": 1, "security_groups": [later, "b"], "taints": ["a=b:NoSchedule"]}},
    opts=pulumi.ResourceOptions(protect=True),
)
settings: ClusterArgs = {"local": {}, "pools": {"all": {"role": "control-plane", "count": 1}}}
Cluster("green", settings).export()
Cluster("red", "config/red.yaml", pulumi.ResourceOptions(depends_on=[cluster]))
ids: list[pulumi.Output[str]] = [cluster.subnet_id, cluster.security_group_ids["nodes"], cluster.machines["a"].id]
"""
WRONG = {
    'Cluster("a", pools={}, openstak={})': "openstak",
    'Cluster("a", local={"machines": "vms"})': "vms",
    'Cluster("a", pools={"a": {"role": "master"}})': "master",
    'Cluster("a", pools={"a": {"count": 1}})': "role",
    'Cluster("a", pools={"a": {"role": "worker", "count": pulumi.Output.from_input(1)}})': "count",
    'Cluster("a", pools={}, kubernetes={"kubelet": {"maxpods": 1}})': "maxpods",
    'Cluster("a", {"pools": {}, "protect": "yes"})': "ClusterArgs",
    'Cluster("a", "a.yaml").kube_config': "kube_config",
}


def test_the_module_and_the_reference_are_those_of_the_model():
    stale = [path.name for path, text in python_api.files().items() if path.read_text() != text]
    assert not stale, f"write them anew with: {python_api.COMMAND}"


def test_the_rules_for_outputs_name_keys_that_exist_and_each_once():
    sections = python_api.sections()
    known = {it.__name__ for it in sections} | {f"{it.__name__}.{key}" for it in sections for key in keys_of(it)}
    named = " ".join([*outputs.SHAPE.values(), *outputs._TAKES.values()]).split()
    assert set(named) <= known and len(named) == len(set(named))


def test_mypy_takes_right_programs_and_finds_each_mistake(tmp_path):
    (tmp_path / "right.py").write_text(RIGHT)
    (tmp_path / "wrong.py").write_text(
        "\n".join(["import pulumi", "from kubewright.components import Cluster", *WRONG])
    )
    programs = [tmp_path / "right.py", tmp_path / "wrong.py", "examples/own-program/__main__.py"]
    command = [sys.executable, "-m", "mypy", "--follow-imports=silent", *programs]
    said = subprocess.run(command, cwd=python_api.CHECKOUT, capture_output=True, text=True).stdout
    errors = re.findall(r"(\w+)\.py:(\d+): error: (.*)", said)
    assert {(file, int(line)) for file, line, _ in errors} == {("wrong", 3 + at) for at in range(len(WRONG))}, said
    for line, word in enumerate(WRONG.values(), 3):
        assert any(word in text for _, at, text in errors if int(at) == line), said
