import pytest
from cryptography.hazmat.primitives import serialization

from kubewright.backends.local.site import Site
from kubewright.remote import login
from tests.graph.samples import key


@pytest.fixture(scope="module", autouse=True)
def operators_machine(tmp_path_factory):
    """The program reads and writes in a folder of the test's, and needs neither root nor this machine's programs."""
    folder = tmp_path_factory.mktemp("project")
    formats = (serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, serialization.NoEncryption())
    (folder / "id").write_bytes(key(1).private_bytes(*formats))
    (folder / "known_hosts").touch()
    keys = tmp_path_factory.mktemp("ssh")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.delenv("SSH_AUTH_SOCK", raising=False)
        patch.setenv("KUBEWRIGHT_OFFLINE", "1")
        patch.setenv("REGISTRY_PASSWORD", "hunter2")
        patch.setattr(login, "_paths", lambda cluster_id: [keys / cluster_id, keys / f"{cluster_id}.first"])
        patch.setattr(Site, "check", lambda *_: None)
        patch.setattr(Site, "machines", lambda _: [])
        yield folder
