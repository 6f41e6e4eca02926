import json
import os
import socket
from types import SimpleNamespace

import pytest

from kubewright.backends.openstack import lookups
from kubewright.backends.openstack.connection import connect, overrides, strays
from kubewright.backends.openstack.integration import volume_zone
from kubewright.base.errors import Failure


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


TOKEN = SimpleNamespace(
    project_id="id", project_name="work", project_domain_id="default", project_domain_name="Default"
)
BY_NAME = {"password": "p", "project_name": "work", "project_domain_name": "Default"}


@pytest.mark.parametrize(
    ("auth", "variable", "value", "misleads"),
    [
        (BY_NAME, "OS_PROJECT_ID", "other", True),
        (BY_NAME, "OS_TENANT_ID", "other", True),
        (BY_NAME, "OS_PROJECT_DOMAIN_ID", "other", True),
        (BY_NAME, "OS_TOKEN", "t", True),
        (BY_NAME, "OS_APPLICATION_CREDENTIAL_ID", "i", True),
        ({"password": "p"}, "OS_PROJECT_NAME", "other", True),
        ({"application_credential_secret": "s"}, "OS_PASSWORD", "p", True),
        (BY_NAME, "OS_PROJECT_ID", "id", False),
        (BY_NAME, "OS_PROJECT_NAME", "other", False),
        (BY_NAME, "OS_PASSWORD", "other", False),
        ({**BY_NAME, "project_id": "id"}, "OS_PROJECT_ID", "other", False),
        ({"application_credential_secret": "s"}, "OS_PROJECT_ID", "other", False),
    ],
)
def test_a_variable_is_stray_if_the_provider_would_follow_it_out_of_the_project(auth, variable, value, misleads):
    assert strays({"auth": auth}, {variable: value}, TOKEN) == [variable] * misleads


def test_among_several_regions_one_must_be_chosen():
    def cloud(chosen, *regions):
        catalog = [{"type": "compute", "endpoints": [{"region_id": each} for each in regions]}]
        return SimpleNamespace(service_catalog=catalog, config=SimpleNamespace(get_region_name=lambda: chosen))

    lookups.require_one_region(cloud("", "one", "one"))
    lookups.require_one_region(cloud("two", "one", "two"))
    with pytest.raises(Failure, match="use one of: one, two"):
        lookups.require_one_region(cloud("", "one", "two"))


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ({"profile": "ovh"}, "put the cloud's `auth_url`"),
        ({"auth_type": "v3oidcpassword"}, "application credential create"),
    ],
)
def test_a_login_that_the_provider_lacks_is_refused(clouds, entry, said):
    clouds.write_text(json.dumps({"clouds": {"work": {"auth": {"password": "p"}, **entry}}}))
    with pytest.raises(Failure, match=said):
        connect("work", None)


def test_claims_get_one_zone_only_where_cinder_lacks_the_nodes():
    assert volume_zone(None, ["a", "b"], ["a", "b", "gpu"], ["a"]) is None
    assert volume_zone(None, ["nova"], ["a", "b"], []) == volume_zone("nova", ["nova", "a"], ["a"], []) == "nova"
    with pytest.raises(Failure, match=r"lacks the nodes' zones \(gpu\); use one of: a, b"):
        volume_zone(None, ["a", "b"], ["a", "b", "gpu"], ["gpu"])
