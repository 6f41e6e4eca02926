"""Cluster files that build on others, folders of manifests, and charts' values files."""

import json
import os
from pathlib import Path

import jsonschema
import pytest
import yaml
from click.testing import CliRunner

from kubewright.cli.check import command as check
from kubewright.render.addons import own
from kubewright.spec import SpecError, from_mapping, limits, load
from kubewright.spec.schema import json_schema
from tests.support import keys
from tests.support.addons import thing, write_chart

BASE = """\
kubernetes:
  api_server_flags: {--v: 2}
  kubelet: {evictionHard: {memory.available: 1Gi}}
pools:
  control: {role: control-plane, count: 1}
  work:
    role: worker
    count: 3
    labels: {a: one, b: two}
    taints: [a=b:NoSchedule]
  batch: {role: worker, count: 2}
"""
CHILD = "extends: shared/base.yaml\nlocal: {}\n"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"shared/base.yaml": BASE})


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())


def loaded(text, files=()):
    write({"c.yaml": text, **dict(files)})
    return load(Path("c.yaml"))


def refused(text, files=()):
    with pytest.raises(SpecError) as raised:
        loaded(text, files)
    return str(raised.value).replace(f"{Path.cwd()}/", "").splitlines()


def test_mappings_merge_and_lists_and_single_values_replace():
    spec = loaded(
        CHILD + "kubernetes: {api_server_flags: {v: 4}, kubelet: {evictionHard: {nodefs.available: 5%}}}\n"
        "Pools: {Work: {count: 1, labels: {b: three, c: four}, taints: [c=d:NoExecute]}}\n"
    )
    work = spec.pools["work"]
    assert (work.role, work.count, work.labels) == ("worker", 1, {"a": "one", "b": "three", "c": "four"})
    assert [taint.key for taint in work.taints] == ["c"] and spec.kubernetes.api_server_flags == {"v": "4"}
    assert spec.kubernetes.kubelet == {"evictionHard": {"memory.available": "1Gi", "nodefs.available": "5%"}}
    assert spec.origins["pools.work.labels.a"] == "shared/base.yaml:9"
    assert spec.origins["pools.work.labels.b"] == "c.yaml:4"


def test_null_takes_a_key_out_and_nothing_else_does():
    text = CHILD + "kubernetes: ~\npools:\n  batch: null\n  control:\n  work: {count: null, nodes: [x], labels: {}}\n"
    spec = loaded(text)
    assert [node.name for node in spec.nodes] == ["c-control-1", "c-work-x"]
    assert spec.pools["work"].labels == {"a": "one", "b": "two"} and spec.kubernetes.api_server_flags == {}
    assert (spec.origins["pools.batch"], spec.origins["kubernetes.api_server_flags.v"]) == ("c.yaml:5", "c.yaml:3")
    for each in (text, BASE):
        jsonschema.validate(yaml.safe_load(each), json_schema())


def test_python_values_build_on_a_file_too():
    spec = from_mapping({"extends": "shared/base.yaml", "local": {}, "ttl": None, "pools": {"batch": None}}, "c")
    assert list(spec.pools) == ["control", "work"]


def test_a_later_base_counts_and_one_that_is_reached_twice_undoes_nothing():
    files = {
        "shared/small.yaml": "extends: base.yaml\npools: {work: {count: 1}, batch: {count: 1}}",
        "shared/here.yaml": "extends: [../shared/base.yaml]\nlocal:\npools: {batch: {count: 5}}",
    }
    spec = loaded("extends: [shared/small.yaml, shared/here.yaml]", files)
    assert (spec.pools["work"].count, spec.pools["batch"].count, spec.back_end) == (1, 5, "local")


def test_a_path_starts_at_the_file_that_has_it():
    files = {"shared/motd": "theirs", "motd": "ours"}
    files["shared/base.yaml"] = BASE.replace("count: 2", "count: 2, files: [{path: /etc/motd, source: motd}]")
    spec = loaded(CHILD + "pools: {work: {files: [{path: /etc/motd, source: motd}]}}", files)
    assert [spec.pools[name].files[0].source.read_text() for name in ("batch", "work")] == ["theirs", "ours"]


def test_a_base_as_windows_saves_it_is_the_same():
    assert loaded(CHILD) == loaded(CHILD, {"shared/base.yaml": BASE.replace("\n", "\r\n").encode("utf-8-sig")})


@pytest.mark.parametrize(
    ("child", "base", "says"),
    [
        ("", BASE.replace("labels", "lables"), "shared/base.yaml:9: pools.work.lables: is not a known key"),
        ("", BASE.replace("    count", "\tcount"), "shared/base.yaml:8: pools.work.role: has a tab"),
        ("pools: {work: {count: x}}", BASE, 'c.yaml:3: pools.work.count: "x" is not a whole number'),
        ("pools: {work: {count: }}", BASE, "c.yaml:3: pools.work.count: has no value"),
        ("pools: {work: {role: null}}", BASE, "c.yaml:3: pools.work.role: is missing"),
        ("pools: {bach: null}", BASE, "c.yaml:3: pools.bach: is null, which takes an inherited key out, and none"),
        ("ttl: 1h\nttl: 2h", BASE, "c.yaml:4: ttl: is given already on line 3"),
        ("ttl: null", BASE + "ttl: 1h\nttl: 2h", "shared/base.yaml:13: ttl: is given already on line 12"),
        ("extends: a.yaml", BASE, "c.yaml:3: extends: is given twice"),
        ("", "extends: ../c.yaml", 'shared/base.yaml:1: extends: goes in a circle ("c.yaml" extends "shared/base'),
        ("", "extends: absent.yaml", 'shared/base.yaml:1: extends: "shared/absent.yaml" does not exist'),
        ("", "extends: .", 'shared/base.yaml:1: extends: "shared" is not a file'),
        ("", "extends:", "shared/base.yaml:1: extends: names no file"),
        ("", "extends: [{a: b}]", "shared/base.yaml:1: extends: names no file"),
        ("", "# Nothing.", "shared/base.yaml:1: file: is empty"),
        ("", "[a]", "shared/base.yaml:1: file: is a list"),
    ],
)
def test_an_error_names_the_file_and_line_that_it_is_in(child, base, says):
    [problem] = refused(CHILD + child, {"shared/base.yaml": base})
    assert problem.startswith(says)


def test_the_limits_are_of_all_files_together():
    chain = {f"{n}.yaml": f"extends: {n + 1}.yaml" for n in range(limits.MAX_BASES + 1)}
    assert f"limit of {limits.MAX_BASES} files" in refused("extends: 0.yaml", chain)[0]
    half = f"x: {'x' * (limits.MAX_BYTES // 2)}\n"
    assert "passes the limit" in refused(CHILD + half, {"shared/base.yaml": half})[0]


def run_check(*arguments):
    write({"shared/base.yaml": Path("shared/base.yaml").read_text().partition("1Gi}}\n")[2]})  # No program is fetched.
    return CliRunner().invoke(check, arguments)


def test_check_takes_many_files_and_their_base():
    write({"a.yaml": CHILD, "b.yaml": "extends: a.yaml\npools: {batch: null}"})
    done = run_check("shared/base.yaml", "a.yaml", "b.yaml")
    assert done.exit_code == 0
    assert [line.partition(" on ")[0] for line in done.stdout.splitlines()] == [
        "a.yaml: ok, cluster a with 6 nodes",
        "b.yaml: ok, cluster b with 4 nodes",
        "shared/base.yaml: not a whole cluster, checked as a part of a.yaml",
    ]
    specs = json.loads(CliRunner().invoke(check, ["--json", "shared/base.yaml", "a.yaml", "b.yaml"]).stdout)
    assert {file: spec["name"] for file, spec in specs.items()} == {"a.yaml": "a", "b.yaml": "b"}
    assert CliRunner().invoke(check, ["shared/base.yaml"]).exit_code == 2


def test_check_refuses_a_cluster_whose_error_the_file_that_extends_it_covers():
    write({"a.yaml": CHILD + "ttl: soon", "b.yaml": "extends: a.yaml\nttl: 1h"})
    done = run_check("a.yaml", "b.yaml")
    assert done.exit_code == 2 and done.stderr.startswith("a.yaml:3: ttl: ") and done.stdout.startswith("b.yaml: ok")


def test_check_says_a_shared_error_once():
    write({"a.yaml": CHILD, "b.yaml": CHILD, "shared/base.yaml": BASE + "ttl: soon"})
    done = run_check("--json", "a.yaml", "b.yaml")
    assert (done.exit_code, done.stdout) == (2, "")
    assert [line.split(": ")[0] for line in done.stderr.splitlines()] == ["shared/base.yaml:9", "a.yaml", "b.yaml"]


FOLDER = CHILD + "addons: {manifests: [objects]}"


def config_map(name):
    return json.dumps(thing("ConfigMap", name))


def test_a_folder_gives_its_manifests_in_the_order_of_their_paths():
    names = ["c.json", "b/z.YML", "a.yaml", "README.md", ".#a.yaml", ".git/d.yaml", "docs/a.yaml.txt"]
    spec = loaded(FOLDER, {f"objects/{name}": config_map(name) for name in names})
    assert own.labels(spec) == ["ConfigMap a.yaml", "ConfigMap b/z.YML", "ConfigMap c.json"]


@pytest.mark.parametrize(
    ("damage", "says"),
    [
        (lambda: Path("objects/a.yaml").rename("objects/a.txt"), '"objects" holds no .yaml, .yml or .json file'),
        (lambda: Path("objects").rename("gone"), '"objects" does not exist'),
        (lambda: Path("objects/module").mkdir(), '"objects/module" is empty'),
        (lambda: Path("objects/b.yaml").touch(), '"objects/b.yaml" holds no object'),
        (lambda: Path("objects/b.yaml").symlink_to("gone"), "is a link to a folder or to nothing"),
        (lambda: Path("objects/loop").symlink_to("."), "is a link to a folder or to nothing"),
        (lambda: os.mkfifo("objects/b.yaml"), '"objects/b.yaml" is not a file'),
        (lambda: Path("objects/kustomization.yaml").touch(), "is for Kustomize"),
        (lambda: write({"objects/b.yaml": config_map("a")}), 'has ConfigMap a like line 1 of "objects/a.yaml"'),
    ],
)
def test_a_folder_that_would_lose_objects_is_refused(damage, says):
    write({"objects/a.yaml": config_map("a")})
    damage()
    [problem] = refused(FOLDER)
    assert problem.startswith("c.yaml:3: addons.manifests[0]: ") and says in problem


def test_a_subfolder_that_cannot_be_read_is_refused(monkeypatch):
    def iterdir(folder, real=Path.iterdir):
        if folder.name == "closed":  # Root may read any folder.
            raise PermissionError(13, "Permission denied", str(folder))
        return real(folder)

    monkeypatch.setattr(Path, "iterdir", iterdir)
    [problem] = refused(FOLDER, {"objects/a.yaml": config_map("a"), "objects/closed/b.yaml": config_map("b")})
    assert '"objects/closed" cannot be read (Permission denied)' in problem


def with_chart(more):
    write_chart(Path("shop"), "")
    return f"{CHILD}addons:\n  charts:\n    shop: {{path: shop, {more}}}\n"


def test_values_files_merge_as_helms_do():
    files = {
        "one.yaml": "image: {name: a, tag: '1'}\nports: [1, 2]\nprobe: {path: /}\nmode: 0644\nreplicas: 1",
        "two.yaml": "image: {tag: '2'}\nports: [3]\nprobe: null\nenabled: on",
        "none.yaml": "# Nothing yet.",
    }
    spec = loaded(with_chart("values: {replicas: 3}, values_files: [one.yaml, two.yaml, none.yaml]"), files)
    merged = {"image": {"name": "a", "tag": "2"}, "ports": [3], "probe": None, "mode": 420, "enabled": True}
    assert spec.addons.charts["shop"].values == merged | {"replicas": 3}
    assert spec.origins["addons.charts.shop.values.image.tag"] == "two.yaml:1"


def test_values_files_change_no_alias_of_their_chart():
    text = with_chart("values: &same {a: 1}, values_files: [v.yaml]") + "    other: {path: shop, values: *same}"
    charts = loaded(text, {"v.yaml": "b: 2"}).addons.charts
    assert (charts["shop"].values, charts["other"].values) == ({"a": 1, "b": 2}, {"a": 1})


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("a: 1\nb: [hunter2", "v.yaml:2: addons.charts.shop.values.b"),
        ("\n", "v.yaml:1: addons.charts.shop.values: is empty"),
        ("- hunter2", "v.yaml:1: addons.charts.shop.values: is not a mapping"),
        ("a: 1\n---\nb: hunter2", "v.yaml:2: addons.charts.shop.values: has a second YAML document"),
        ("a: 1\na: hunter2", "v.yaml:2: addons.charts.shop.values.a: is given already on line 1"),
        (f"a: {'x' * limits.MAX_CHART_VALUES}", "c.yaml:5: addons.charts.shop.values: is over the limit"),
        (None, 'c.yaml:5: addons.charts.shop.values_files[0]: "v.yaml" does not exist'),
    ],
    ids=range(7),
)
def test_a_bad_values_file_is_named(content, says):
    [problem] = refused(with_chart("values_files: [v.yaml]"), {"v.yaml": content} if content else {})
    assert problem.startswith(says) and "hunter2" not in problem


def test_check_shows_no_private_key_of_a_values_file():
    write({"c.yaml": with_chart("values_files: [v.yaml]"), "v.yaml": yaml.safe_dump({"key": keys.new_key(), "a": 1})})
    spec = json.loads(run_check("--json", "c.yaml").stdout)
    assert spec["addons"]["charts"]["shop"]["values"] == {"key": "[secret]", "a": 1}
