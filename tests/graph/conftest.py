import pytest

from kubewright.backends.local.site import Site


@pytest.fixture(scope="module", autouse=True)
def any_machine():
    """A graph of local machines needs neither root nor the programs that would run them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Site, "check", lambda _: None)
        yield
