import subprocess

import pytest
from hypothesis import given

from kubewright.base.errors import Failure
from kubewright.render.addons import cloud_conf
from kubewright.spec.openstack_keys import CloudConf, Octavia
from tests.unit.render.samples import TEXT, seeded

USUAL = {
    "auth_url": "https://cloud.example.org/v3",
    "region": "one",
    "one_volume_zone": False,
    "options": CloudConf(),
    "credential_id": "id",
    "credential_secret": "secret",
    "has_ca": True,
    "subnet_id": "subnet",
    "floating_network_id": "public",
    "octavia": Octavia(),
    "has_octavia": True,
}


def read(**changes):
    """gcfg takes its syntax from git."""
    text = cloud_conf.render(**USUAL | changes)
    said = subprocess.check_output(["git", "config", "--file=-", "--list", "--null"], input=text.encode())
    return dict(entry.split("\n", 1) for entry in said.decode().split("\0")[:-1])


@seeded
@given(TEXT.map(lambda text: text.replace("\r", "")))
def test_any_secret_stays_text(secret):
    assert read(credential_secret=secret) == read() | {"global.application-credential-secret": secret}


@pytest.mark.parametrize("secret", ["hidden\r", "hidden\0"])
def test_what_gcfg_cannot_hold_is_refused_unseen(secret):
    with pytest.raises(Failure, match="application-credential-secret") as refusal:
        read(credential_secret=secret)
    assert "hidden" not in str(refusal.value)


def test_login():
    assert read()["global.ca-file"] == "/etc/config/ca.crt"
    assert read(options=CloudConf(os_endpoint_type="internal"))["global.os-endpoint-type"] == "internal"
    assert not {"global.ca-file", "global.region"} & set(read(has_ca=False, region=""))


@pytest.mark.parametrize(("provider", "method"), [("ovn", "SOURCE_IP_PORT"), ("amphora", "ROUND_ROBIN")])
def test_the_method_suits_the_provider(provider, method):
    found = read(octavia=Octavia(provider=provider))
    assert (found["loadbalancer.lb-provider"], found["loadbalancer.lb-method"]) == (provider, method)


def test_without_an_external_network_balancers_are_internal():
    found = read(floating_network_id=None)
    assert (found["loadbalancer.internal-lb"], read()["loadbalancer.internal-lb"]) == ("true", "false")
    assert "loadbalancer.floating-network-id" not in found


def test_without_octavia_balancers_are_off():
    found = {key: value for key, value in read(has_octavia=False).items() if key.startswith("loadbalancer.")}
    assert found == {"loadbalancer.enabled": "false"}


def test_options_go_to_their_sections_in_upstreams_spelling():
    options = CloudConf(monitor_delay=7, internal_lb=True, rescan_on_resize=True, public_network_name=("a b",))
    found = read(options=options, one_volume_zone=True)
    assert dict(found.items() - read().items()) == {
        "loadbalancer.monitor-delay": "7s",
        "loadbalancer.internal-lb": "true",
        "blockstorage.rescan-on-resize": "true",
        "blockstorage.ignore-volume-az": "true",
        "networking.public-network-name": "a b",
    }
    assert (read()["global.tls-insecure"], read()["loadbalancer.create-monitor"]) == ("false", "true")
