import pytest

from tests.support import host

pytest.register_assert_rewrite("tests.support.adoption")


@pytest.fixture(scope="session", autouse=True)
def warm_caches():
    host.prepare()
