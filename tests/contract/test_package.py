"""The wheel, and a project that it writes, outside the checkout and on a Pulumi with no wrapper."""

import json
import re
import subprocess
import zipfile

import pytest
import yaml

from kubewright.catalog import versions
from kubewright.scaffold import programs
from tests.support import package
from tests.support.stack import CHECKOUT

INSTALL = "python3 -m venv .venv && . .venv/bin/activate\npip install "
#: The byte by which a program names its processor.
ELF = {"amd64": 62, "arm64": 183}


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return package.repository(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    return package.wheel(f"git+{clone.as_uri()}", tmp_path_factory.mktemp("dist"))


def code(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name: archive.read(name) for name in archive.namelist() if ".dist-info/" not in name}


def test_the_wheel_has_the_whole_package_and_nothing_else(wheel, clone):
    listed = subprocess.check_output(["git", "ls-files", "-z", "kubewright", "components"], cwd=clone, text=True)
    tracked = {re.sub("^components/", "kubewright/components/", name) for name in listed.split("\0")[:-1]}
    wanted = {name for name in tracked if not name.endswith("_test.go")} - {"kubewright/components"}
    built = {
        f"kubewright/built/{arch}/{versions.artifact(name, '').directory}" for arch in ELF for name in versions.OWN
    }
    assert set(code(wheel)) == wanted | built
    assert {"kubewright/agent/go.sum", "kubewright/components/cluster.py", "kubewright/scripts/claim.sh"} <= wanted


def test_its_programs_are_for_both_processors_and_a_second_build_has_the_same_bytes(wheel, clone, tmp_path):
    assert {(name.split("/")[2], content[18]) for name, content in code(wheel).items() if "/built/" in name} == set(
        ELF.items()
    )
    assert package.wheel(f"git+{clone.as_uri()}", tmp_path).read_bytes() == wheel.read_bytes()


def test_a_project_previews_from_a_colleagues_checkout(wheel, tmp_path):
    env = package.environment(tmp_path, own_pulumi=True) | {"SOURCE": str(wheel)}
    init = "kubewright init project --back-end local --stack packaged --controllers 1 --workers 0 --json >said.json"
    commit = "cd project; git init -q; git add -A; git -c user.name=test -c user.email=test@example.org commit -qm New"
    package.shell(f'{INSTALL} "$SOURCE"\n{init}\n{commit}\ngit clone -q . ../elsewhere/project', tmp_path, env)
    theirs = tmp_path / "elsewhere/project"
    said = json.loads((tmp_path / "said.json").read_text())
    for name in said["files"]:
        assert str(tmp_path.parent).encode() not in (theirs / name).read_bytes()
    for project in (theirs, CHECKOUT, CHECKOUT / "examples/own-program"):  # Or a uv.lock above would choose uv.
        assert yaml.safe_load((project / "Pulumi.yaml").read_text())["runtime"]["options"]["toolchain"] == "pip"
    [vendored] = theirs.glob("vendor/*.whl")
    assert code(vendored) == code(wheel)

    # A preview needs nothing that `setup` would fetch and build, but it checks this machine's programs.
    programs.require(programs.CONTAINERS)
    steps = [step for step in said["next"][: said["next"].index("pulumi up")] if "kubewright setup" not in step]
    shown = package.shell("\n".join([*steps, "pulumi preview", "kubewright --version"]), theirs.parent, env)
    assert re.search(r"cluster/packaged-control-1/machine create", shown), shown
    assert shown.endswith(f"kubewright {wheel.name.split('-')[1]}")
    assert subprocess.check_output(["git", "status", "--short"], cwd=theirs, text=True) == "?? Pulumi.packaged.yaml\n"
