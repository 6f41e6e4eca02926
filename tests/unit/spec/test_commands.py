"""`kubewright check` and `kubewright schema`, and the files that are made from the model."""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

from kubewright.spec import limits, load, values
from kubewright.spec.schema import json_schema

ROOT = Path(__file__).parents[3]
SHIPPED = [*sorted(ROOT.glob("config/examples/*.yaml")), ROOT / "config/local.yaml", ROOT / "config/lab.yaml"]
SMALL = "local: {}\npools:\n  control: {role: control-plane, count: 1%s}\n"


def kubewright(*arguments, cwd=ROOT):
    command = [Path(sys.executable).with_name("kubewright"), *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True)


def test_check_prints_the_resolved_spec():
    done = kubewright("check", "config/local.yaml", "--json")
    spec = json.loads(done.stdout)
    assert (done.returncode, spec["name"], spec["kubernetes"]["version"]) == (0, "local", values.NEWEST)
    assert spec["network"]["pods"] == "10.244.0.0/16"
    assert {"name": "local-workers-2", "pool": "workers", "role": "worker"}.items() <= spec["nodes"][-1].items()


def test_check_exits_2_with_a_line_for_each_error(tmp_path):
    (tmp_path / "prod.yaml").write_text(SMALL % ", lables: {}" + "name: a_b\n")
    done = kubewright("check", "prod.yaml", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    first, second = done.stderr.splitlines()
    assert first == "prod.yaml:3: pools.control.lables: is not a known key, did you mean labels?"
    assert second.startswith("prod.yaml:4: name: ")


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_check_names_a_file_that_it_cannot_read(tmp_path, name):
    done = kubewright("check", name, cwd=tmp_path)
    assert done.returncode == 2
    assert done.stderr.startswith(f"{name}:1: file: cannot be read")


def test_check_hides_secret_files(tmp_path):
    (tmp_path / "c.yaml").write_text(SMALL % ", files: [{path: /a, content: hunter2, secret: true}]")
    spec = json.loads(kubewright("check", "c.yaml", "--json", cwd=tmp_path).stdout)
    assert spec["pools"]["control"]["files"][0]["content"] == "[secret]"


def test_a_files_name_must_suit_a_cluster_only_where_it_is_the_stacks(tmp_path):
    (tmp_path / "config").mkdir()
    for path in ("my_copy (2).yaml", "config/my_stack.yaml"):
        (tmp_path / path).write_text(SMALL % "")
    assert "ok, cluster cluster with 1 node on" in kubewright("check", "my_copy (2).yaml", cwd=tmp_path).stdout
    assert (
        'name: is not set and its default "my_stack"'
        in kubewright("check", "config/my_stack.yaml", cwd=tmp_path).stderr
    )


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.name)
def test_shipped_files_load_and_fit_the_schema(path):
    assert load(path).controllers
    jsonschema.validate(yaml.safe_load(path.read_text()), json_schema())


@pytest.mark.parametrize("extra", [", lables: {}", ", max_unavailable: 0", ", kubelet: {maxPods: many}", ", zones: a"])
def test_the_schema_refuses_wrong_shapes(extra):
    validator = jsonschema.Draft7Validator(json_schema())
    assert validator.is_valid(yaml.safe_load(SMALL % ""))
    assert not validator.is_valid(yaml.safe_load(SMALL % extra))


def test_the_schema_file_is_current():
    fix = "run: kubewright schema > config/cluster.schema.json"
    assert (ROOT / "config/cluster.schema.json").read_text() == kubewright("schema").stdout, fix


def test_the_reference_is_current():
    head, title, rest = (ROOT / "docs/cluster-file.md").read_text().partition("## Keys\n")
    fix = "run: sed -i '/^## Keys$/,$d' docs/cluster-file.md && kubewright schema --markdown >> docs/cluster-file.md"
    assert title + rest == kubewright("schema", "--markdown").stdout, fix
    for limit in (f"{limits.MAX_BYTES >> 20} MiB", f"{limits.MAX_DEPTH} levels", f"{limits.MAX_VALUES:,}"):
        assert limit in head
    assert f"| {limits.MAX_NODES:,} |" in head
