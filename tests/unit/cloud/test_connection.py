import json
import os
import socket

import pytest

from kubewright.cloud.connection import connect, overrides
from kubewright.errors import Failure


@pytest.fixture
def clouds(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("OS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    file = tmp_path / "clouds.yaml"
    file.write_text(json.dumps({"clouds": {"work": {"auth": {}}}}))
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(file))
    return file


@pytest.fixture
def dead_url():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}/v3"


@pytest.mark.parametrize(("cloud", "said"), [("wrok", "no entry 'wrok'"), (None, "nor is OS_CLOUD")])
def test_a_missing_entry_lists_the_others(clouds, cloud, said):
    with pytest.raises(Failure, match=f"{said}.* has: work"):
        connect(cloud, None)


def test_a_broken_file_is_not_quoted(clouds, caplog):
    clouds.write_text("clouds:\n  work:\n    password: 'hunter2\n")
    with pytest.raises(Failure, match=r"clouds\.yaml") as refusal:
        connect("work", None)
    assert "hunter2" not in str(refusal.value) + caplog.text


def test_an_entry_as_the_dashboard_hands_it_out_lacks_its_password(clouds):
    with pytest.raises(Failure, match="no password"):
        connect("work", None)


@pytest.mark.parametrize(
    "variables",
    [
        {"OS_USERNAME": "u", "OS_PASSWORD": "hunter2", "OS_PROJECT_ID": "p", "OS_USER_DOMAIN_ID": "default"},
        {"OS_APPLICATION_CREDENTIAL_ID": "i", "OS_APPLICATION_CREDENTIAL_SECRET": "hunter2"},
        {"OS_TOKEN": "hunter2", "OS_PROJECT_ID": "p"},
        {"OS_AUTH_TOKEN": "hunter2", "OS_PROJECT_ID": "p"},
    ],
)
def test_each_kind_of_credential_gets_as_far_as_dialling(clouds, dead_url, monkeypatch, variables):
    for name, value in {"OS_AUTH_URL": dead_url, **variables}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Failure, match="Unable to establish connection") as refusal:
        connect(None, None)
    assert "hunter2" not in str(refusal.value)


def test_the_environment_counts_as_it_does_for_the_provider():
    environment = {"OS_REGION_NAME": "two", "OS_CACERT": "/ca.pem"}
    assert overrides({"password": "p"}, environment, None) == {"region_name": "two", "cacert": "/ca.pem"}
    assert overrides({"password": "p"}, environment, "one")["region_name"] == "one"
    assert overrides({"auth": {"application_credential_secret": "s"}}, {}, None) == {
        "auth_type": "v3applicationcredential"
    }
