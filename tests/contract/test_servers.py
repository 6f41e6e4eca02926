"""The tests' own servers leave nothing running on this machine."""

import shutil

import pytest
import requests

from kubewright.artifacts import debian
from tests.support import servers


def test_the_registry_is_not_installed_and_ends_with_its_test(tmp_path, monkeypatch):
    install, which = debian.install, shutil.which

    def install_no_server(*packages):
        assert "docker-registry" not in packages
        install(*packages)

    monkeypatch.setattr(debian, "install", install_no_server)
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if "registry" in name else which(name, **more))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    login = {"auth": (servers.USER, servers.PASSWORD), "verify": str(tmp_path / "ca.crt")}
    with servers.registry(tmp_path, "127.0.0.1") as address:
        assert requests.get(f"https://{address}/v2/_catalog", **login).json() == {"repositories": []}
    with pytest.raises(requests.ConnectionError):
        requests.get(f"https://{address}/v2/_catalog", **login)
