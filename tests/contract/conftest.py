import pytest

from toolchain import offline


@pytest.fixture(scope="session")
def toolchain():
    return offline.install()
