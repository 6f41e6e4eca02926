import json
import re
import time
from pathlib import Path

import jsonschema
import pytest
import yaml
from wheel.wheelfile import WheelFile

from kubewright.base.errors import Failure
from kubewright.scaffold import project, source
from kubewright.spec import load
from tests.support.stack import CHECKOUT

LOCAL = ("init", "--back-end", "local")


def test_a_local_project_is_whole_and_names_no_path_of_this_machine(run, tmp_path):
    said = json.loads(run(*LOCAL, "my shop's", "--stack", "Prod", "--json").stdout)
    folder = Path("my shop's")
    assert said["files"] == sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())
    assert len(load(folder / "config/prod.yaml").nodes) == 5
    text = (folder / "config/prod.yaml").read_text()
    schema = folder / "config" / re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    jsonschema.validate(yaml.safe_load(text), json.loads(schema.read_text()))
    assert (folder / "__main__.py").read_text() == (CHECKOUT / "__main__.py").read_text()
    assert yaml.safe_load((folder / "Pulumi.yaml").read_text())["name"] == "my-shop-s"
    assert (folder / (folder / "requirements.txt").read_text().splitlines()[-1]).is_file()
    for name in said["files"]:
        assert not any(bytes(path) in (folder / name).read_bytes() for path in (tmp_path, CHECKOUT))
    assert said["next"][0] == "cd 'my shop'\"'\"'s'" and "pip install -r requirements.txt" in said["next"]


def test_the_vendored_wheel_is_valid_and_the_same_at_any_time(monkeypatch):
    first = source.files()
    monkeypatch.setattr(time, "time", lambda: 2e9)
    assert source.files() == first
    [name] = first.keys() - {"requirements.txt"}
    Path(Path(name).name).write_bytes(first[name])
    with WheelFile(Path(name).name) as wheel:  # It checks what is read against RECORD.
        assert {member: wheel.read(member) for member in wheel.namelist()}.keys() > source.package_files().keys()


@pytest.mark.parametrize("name", [".gitignore", "config/dev.yaml", "config/cluster.schema.json"])
def test_nothing_is_written_if_one_file_is_there(run, name):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("mine")
    with pytest.raises(Failure, match=f"already has {name}"):
        run(*LOCAL)
    assert {str(file): file.read_text() for file in Path().rglob("*") if file.is_file()} == {name: "mine"}


def test_a_write_that_fails_keeps_no_file(run):
    Path("config").touch()
    with pytest.raises(Failure, match="Cannot write config"):
        run(*LOCAL)
    assert list(Path().iterdir()) == [Path("config")]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "with --back-end:\n  openstack .*\n  ssh .*\n  local "),
        ("--back-end local --flavor big", "no use for --flavor"),
        ("--back-end ssh", "--controller-hosts is missing"),
        ("--back-end ssh --controller-hosts 192.0.2.1,192.0.2.2,192.0.2.3", "--vip is missing"),
        ("--back-end ssh --controller-hosts 192.0.2.1,192.0.2.2 --vip 192.0.2.9", "1, 3 or 5"),
        ("--back-end ssh --controller-hosts $(id)", r"config/dev\.yaml.*pools\.control\.hosts"),
    ],
)
def test_bad_or_missing_answers_write_nothing(run, flags, message):
    with pytest.raises(Failure, match=message):
        run("init", *flags.split())
    assert not list(Path().iterdir())


def test_a_stacks_name_is_no_path(run):
    assert "not usable in a host name" in run(*LOCAL, "--stack", "../up").stderr
    assert not list(Path().iterdir())


def test_a_terminal_is_asked_what_no_flag_gives(run):
    said = run("init", "--user", "ops", typed="9\nssh\n192.0.2.1, 192.0.2.2 192.0.2.3\nw.example.org\n192.0.2.9\n")
    assert "Give a number from 1 to 3" in said.stderr
    spec = load(Path("config/dev.yaml"))
    assert (spec.ssh.user, str(spec.ssh.vip), len(spec.controllers)) == ("ops", "192.0.2.9", 3)
    assert spec.pools["workers"].hosts["1"].address == "w.example.org"


def test_counts_are_asked_again_until_they_fit(run):
    run("init", typed="3\n2\n1\n\n")
    assert [node.role for node in load(Path("config/dev.yaml")).nodes] == ["control-plane", "worker", "worker"]


@pytest.mark.parametrize(
    ("origin", "line"),
    [
        (
            {"url": "ssh://git@example.org/k.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}, "subdirectory": "k"},
            "kubewright @ git+ssh://git@example.org/k.git@abc#subdirectory=k",
        ),
        (
            {"url": "https://example.org/k.whl", "archive_info": {"hashes": {"sha256": "ab"}}},
            "kubewright @ https://example.org/k.whl#sha256=ab",
        ),
        ({"url": "file:///src/k", "vcs_info": {"vcs": "git", "commit_id": "abc"}}, None),
        ({}, None),
    ],
)
def test_only_a_source_that_others_can_reach_is_named(origin, line):
    assert source.requirement(origin) == line


def test_answers_that_make_no_cluster_name_its_file_and_keep_their_own_text(tmp_path):
    cluster = {"local": {}, "pools": {"a": {"role": "<mapping>", "count": 1}}}
    with pytest.raises(Failure, match=r'nothing was written\.\nconfig/dev\.yaml: pools\.a\.role: "<mapping>" is not'):
        project.files(tmp_path, "dev", cluster)


@pytest.mark.parametrize(
    ("flags", "addresses"),
    [
        ("local", ()),
        ("ssh --controller-hosts 192.0.2.1", None),
        (
            "ssh --controller-hosts 192.0.2.1 --load-balancer 192.0.2.9-192.0.2.19,192.0.2.30",
            ("192.0.2.9-192.0.2.19", "192.0.2.30"),
        ),
    ],
)
def test_the_add_ons_that_suit_the_back_end_are_on(run, flags, addresses):
    run("init", "--back-end", *flags.split())
    addons = load(Path("config/dev.yaml")).addons
    assert addons.local_storage and addons.gateway
    assert (addons.load_balancer and addons.load_balancer.addresses) == addresses
