"""The README's commands, as the README has them."""

import re
import subprocess

import pytest
import yaml

from kubewright.backends.local.site import Site
from tests.support import package, pages
from tests.support.stack import pinned


@pytest.fixture
def clone(tmp_path):
    return package.repository(tmp_path / "clone")


@pytest.mark.soak
def test_a_project_from_a_git_url_builds_a_cluster_with_the_users_own_pulumi(clone, tmp_path, free_name):
    _, commands = pages.readme_commands()
    free_name("demo")
    (tmp_path / "empty").mkdir()
    env = package.environment(tmp_path, own_pulumi=True) | {"SOURCE": f"git+{clone.as_uri()}"}
    said = package.shell(commands, tmp_path / "empty", env)
    assert re.search(r"^demo-control-1 +Ready ", said, re.MULTILINE)
    assert Site.named("demo") is None


def test_make_up_and_down_in_a_clone(clone, tmp_path, free_name):
    up, down = pages.readme_commands()[0].splitlines()
    free_name("readme")
    # test_local.py builds the five machines. This has the same commands, and one.
    one = {"name": "readme", "local": {}, "pools": {"control": {"role": "control-plane", "count": 1}}}
    (clone / "config/local.yaml").write_text(yaml.safe_dump(pinned(one)))
    env = package.environment(tmp_path, own_pulumi=False)
    # `make` then finds little left to install.
    head_start = "python3 -m venv .venv; pwd -P >.venv/.checkout; pip install --python .venv -r requirements.txt"
    package.shell(head_start, clone, env)

    use_it = package.shell(up, clone, env).splitlines()[-1].strip()
    [transcript] = pages.blocks("README.md", "console")
    assert use_it.replace(f"{clone}/", "") in transcript
    nodes = subprocess.check_output(["bash", "-c", use_it], cwd=clone, env=env, text=True)
    assert re.search(r"^readme-control-1 +Ready ", nodes, re.MULTILINE)

    package.shell(down, clone, env)
    assert Site.named("readme") is None and not (clone / ".kubewright/local.kubeconfig").exists()
