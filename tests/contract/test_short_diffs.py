"""What `pulumi preview --diff` prints for one label: the program's own inputs, diffed by the real engine."""

import json
import re
from pathlib import Path

import pytest
import yaml

from kubewright.plan.objects import changed
from kubewright.plan.preview import Preview
from tests.contract.project import Project
from tests.graph.conftest import operators_machine  # noqa: F401
from tests.graph.mocks import in_clear, up
from tests.support.addons import thing


def cluster(pool_label, object_label):
    objects = [thing("ConfigMap", f"m{n}", data={f"k{key}": "v" for key in range(9)}) for n in range(200)]
    objects[70]["metadata"]["labels"] = {"tier": object_label}
    Path("objects.yaml").write_text(yaml.safe_dump_all(objects))
    pools = {"control": {"role": "control-plane", "count": 1}}
    pools["work"] = {"role": "worker", "count": 1, "labels": {"tier": pool_label}}
    return {"local": {}, "pools": pools, "addons": {"manifests": ["objects.yaml"]}}


def replay(project, run):
    steps = {name: in_clear(run.inputs[name]) for name in run.of("Command")}
    (project.folder / "inputs.json").write_text(json.dumps(steps))


@pytest.fixture(scope="module")
def built(tmp_path_factory, toolchain):
    project = Project(tmp_path_factory.mktemp("diffs"), toolchain, "replayed.py")
    run = up(cluster("old", "old"))
    replay(project, run)
    project.ask("stack", "init", "test")
    project.ask("up", "--yes", "--skip-preview")
    return project, run


@pytest.mark.parametrize(
    ("labels", "shown_in"), [(("new", "old"), "settings"), (("old", "new"), "addon/manifests/text")]
)
def test_one_label_is_a_few_lines(built, labels, shown_in):
    project, run = built
    replay(project, up(cluster(*labels), after=run))
    printed = project.ask("preview", "--diff")
    _, *parts = re.split(r"\[urn=.*local:Command::(.*)\]\n", printed.partition("Resources:")[0])
    diffs = dict(zip(parts[::2], parts[1::2], strict=True))
    assert re.search(r'- +"?tier"?: "?old"?\n +\+ +"?tier"?: "?new', diffs[shown_in])
    lengths = {name: text.count("\n") for name, text in diffs.items()}
    assert lengths[shown_in] < 16 and lengths.get("c-work-1/join", 0) < 16 and sum(lengths.values()) < 130, lengths


def test_a_plan_finds_the_label_in_the_engines_preview(built):
    project, run = built
    replay(project, up(cluster("old", "new"), after=run))
    changes = {each.name: each for each in Preview.of(json.loads(project.ask("preview", "--json"))).changes}
    [edited] = changed(changes["addon/manifests"], changes["addon/manifests/text"])
    assert edited.label == "ConfigMap m70"
    assert [line for line in edited.diff if line[0] in "-+"] == ["-    tier: old", "+    tier: new"]
