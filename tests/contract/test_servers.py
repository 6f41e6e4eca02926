"""The tests' own servers: they leave nothing running on this machine, and the agent gets on with a real bucket."""

import shutil
import subprocess

import pytest
import requests

from kubewright.artifacts import debian, golang
from kubewright.catalog.versions import AGENT_SOURCE
from tests.support import servers
from toolchain.offline import go_environment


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


def test_snapshots_reach_a_real_bucket_through_a_proxy_that_fails_two_requests_in_three(tmp_path):
    with servers.s3(tmp_path, "127.0.0.1") as address:
        command = [golang.go(), "test", "-trimpath", "-count=1", "-run=TestARealServer", "./internal/backup"]
        env = go_environment() | servers.S3_KEYS | {"S3_SERVER": address, "no_proxy": "127.0.0.1"}
        subprocess.run(command, cwd=AGENT_SOURCE, env=env, check=True)
    assert [each.name for each in (tmp_path / "buckets").rglob("*.db")] == ["scheduled-2.db"]
