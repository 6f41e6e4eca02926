"""What `pulumi preview --diff` prints for one label: the program's own inputs, diffed by the real engine."""

import json
import re
from pathlib import Path

import pytest
import yaml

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


def diffs_of(built, *labels):
    project, run = built
    replay(project, up(cluster(*labels), after=run))
    printed = project.ask("preview", "--diff")
    _, *parts = re.split(r"\[urn=.*local:Command::(.*)\]\n", printed.partition("Resources:")[0])
    return dict(zip(parts[::2], parts[1::2], strict=True))


def test_a_pools_label_is_a_few_lines(built):
    diffs = diffs_of(built, "new", "old")
    assert re.search(r'- +"tier": "old"\n +\+ +"tier": "new"', diffs["settings"])
    lengths = {name: text.count("\n") for name, text in diffs.items()}
    assert max(lengths["settings"], lengths["c-work-1/join"]) < 16 and sum(lengths.values()) < 130, lengths


def test_an_objects_label_names_the_object_and_its_text_stays_out_of_the_clear_state(built):
    diffs = diffs_of(built, "old", "new")
    assert re.findall(r'\+ +"(ConfigMap \w+)"', diffs["addon/manifests"]) == ["ConfigMap m70"]
    assert sum(text.count("\n") for text in diffs.values()) < 130
    recorded = built[1].inputs["addon/manifests/text"]
    assert "k8: v" in str(recorded) and "k8: v" not in str(in_clear(recorded))
