import contextlib
import itertools
import os

import pytest

from kubewright.backends.local.site import Site
from tests.support import host, project
from tests.support.stack import Stack, local_stack

os.environ["KUBEWRIGHT_OFFLINE"] = "1"
pytest.register_assert_rewrite("tests.support.adoption")
#: These run last and together, so that the lab starts once and runs no longer than it must.
LAB_MODULES = ("test_cloud_checks", "test_openstack")


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.stem.startswith(LAB_MODULES))


@pytest.fixture(scope="session", autouse=True)
def warm_caches():
    host.prepare()


@pytest.fixture(scope="session", autouse=True)
def beside_the_other_job():
    with host.own_share_of_the_processors():
        yield


@pytest.fixture(scope="module")
def new_stack(tmp_path_factory):
    """Makes stacks, and takes down whatever the module leaves of them."""
    with contextlib.ExitStack() as cleanup:

        def make(name, cluster, env=None):
            # Only the clusters that ask for add-ons spend time on them.
            made = tmp_path_factory.mktemp(name), name, {"addons": {"metrics_server": False}, **cluster}
            return cleanup.enter_context(local_stack(*made, env=env)) if "local" in cluster else Stack(*made, env)

        yield make


@pytest.fixture
def free_name():
    """Takes down whatever a test leaves of the cluster of that name."""
    names = []

    def claim(name):
        assert Site.named(name) is None, f"/var/lib/kubewright-local/{name} is in use"
        names.append(name)

    yield claim
    for site in filter(None, map(Site.named, names)):
        site.down()


@pytest.fixture(scope="session")
def running_lab():
    with project.running_lab():
        yield


@pytest.fixture(scope="module")
def lab(running_lab):
    with project.entered() as lab:
        yield lab


@pytest.fixture(scope="module")
def lab_stack(lab, new_stack):
    numbers = itertools.count(1)

    def make(cluster, env=None, name=None):
        return new_stack(
            name or f"lab{next(numbers)}", cluster, {"OS_CLIENT_CONFIG_FILE": str(lab.clouds), **(env or {})}
        )

    return make


@pytest.fixture(scope="module")
def member(lab):
    return lab.connect("lab")
