"""docs/first-cluster.md in the lab, from a wheel, with the commands as that page has them."""

import os
import re
import shlex
from pathlib import Path

import pytest

from kubewright.artifacts import store
from kubewright.base.paths import cache_dir
from kubewright.catalog import versions
from kubewright.spec import load
from tests.lab import control
from tests.support import host, package, pages
from tests.support.holdings import holdings
from tests.support.stack import CHECKOUT


def script():
    """A reader types into the lab's shell until `exit`. Here that shell gets those lines as an argument."""
    page = "".join(pages.blocks("docs/first-cluster.md", "sh"))
    before, enter, inside, after = re.fullmatch(r"(?s)(.*\n)([^\n]*/run\" bash)\n(.*\nexit\n)(.*)", page).groups()
    assert after == 'make -C "$CLONE" lab-down\n'  # Left to the fixture, as other tests need the lab.
    return f"{before}{enter} -c {shlex.quote(package.PRELUDE + inside)}\n"


def without_compilers(folder, path):
    """A PATH with no Go and no compiler, and a cache that lacks Go and whatever was built of kubewright's own code."""

    def link(source, target, left_out):
        target.mkdir(parents=True, exist_ok=True)
        for each in Path(source).glob("*"):
            if not (re.match(left_out, each.name) or (target / each.name).is_symlink()):
                (target / each.name).symlink_to(each)

    for each in path.split(os.pathsep):
        link(each, folder / "bin", r"(.*-)?(go|gofmt|cc|gcc|clang|ld)(-\d+)?$")
    store.prefetch(load(CHECKOUT / "config/examples/openstack.yaml"))
    link(cache_dir(), folder / "cache", "artifacts|conda")
    for arch in (cache_dir() / "artifacts").iterdir():
        link(arch, folder / "cache/artifacts" / arch.name, "|".join(versions.OWN))
    return {"PATH": str(folder / "bin"), "KUBEWRIGHT_CACHE": str(folder / "cache")}


def in_the_project():
    import openstack.config
    import openstack.connection

    config = openstack.config.OpenStackConfig(config_files=[str(control.ACCESS / "clouds.yaml")], load_envvars=False)
    with host.inside(control.NETNS), openstack.connection.Connection(config=config.get_one("lab")) as cloud:
        return holdings(cloud)


@pytest.mark.soak
def test_from_an_empty_folder_to_a_cluster_and_back_to_an_empty_project(running_lab, tmp_path):
    """Not with the `lab` fixture, from whose network the page's first step could install nothing."""
    wheel = package.wheel(package.repository(tmp_path / "source"), tmp_path / "dist")
    env = package.environment(tmp_path, own_pulumi=False) | {"CLONE": str(CHECKOUT), "SOURCE": str(wheel)}
    # The clone keeps its own cache, which its `pulumi` names.
    usual = shlex.join(["env", f"PATH={env['PATH']}", f"KUBEWRIGHT_CACHE={cache_dir()}"])
    env |= without_compilers(tmp_path, env["PATH"])
    before = in_the_project()

    said = package.shell(f'make() {{ {usual} make "$@"; }}\n{script()}', tmp_path, env)

    assert re.search(r"^dev-control-1 +Ready ", said, re.MULTILINE)
    assert "dev: the API serves at https://10.77.1." in said
    assert re.search(r"^dev-control-1(\.\S+)?$", said, re.MULTILINE)
    assert "api_endpoint: octavia" in (tmp_path / "clusters/config/dev.yaml").read_text()
    assert str(tmp_path / "clusters/.venv") in (tmp_path / "clusters/.kubewright/bin/python3").read_text()
    assert in_the_project() == before and not list(tmp_path.glob("cache/conda/go*"))
