"""`init` on a made-up project. tests/e2e/test_openstack_walk.py has a real one."""

import re
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import pytest
from openstack.compute.v2.flavor import Flavor
from openstack.exceptions import ForbiddenException
from openstack.image.v2.image import Image

from kubewright.base.errors import Failure
from kubewright.scaffold import offers
from kubewright.spec import load

INIT = ("init", "--back-end", "openstack", "--controllers", "1", "--workers", "1")
FILE = Path("config/dev.yaml")


@pytest.fixture(autouse=True)
def cloud(monkeypatch, tmp_path, empty_folder):
    (tmp_path / "clouds.yaml").write_text("clouds: {mine: {}}")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    cloud = SimpleNamespace(
        images=[Image(id="d", name="Debian: 13 #1", status="active", min_ram=1024), Image(id="w", name="windows")],
        flavors=[Flavor(id="t", name="tiny", vcpus=1, ram=512, disk=5), Flavor(id="b", name="1.0", ram=4096, disk=20)],
        service_catalog=[{"type": "load-balancer", "endpoints": [{"url": "https://lb.example.org"}]}],
        config=SimpleNamespace(get_region_name=lambda: None, get_disabled_reason=lambda _: None),
        network=SimpleNamespace(networks=lambda is_router_external: [SimpleNamespace(id="n", name="no")]),
        load_balancer=SimpleNamespace(providers=list),
    )
    cloud.image = SimpleNamespace(images=lambda **_: cloud.images)
    cloud.compute = SimpleNamespace(flavors=lambda: cloud.flavors)
    monkeypatch.setattr(offers, "connect", lambda name, region: nullcontext(cloud))
    return cloud


def test_the_only_usable_choices_are_taken_and_their_names_stay_text(run):
    run(*INIT)
    spec = load(FILE)
    chosen = spec.openstack
    assert (chosen.cloud, chosen.image, chosen.external_network) == ("mine", "Debian: 13 #1", "no")
    assert (chosen.api_endpoint, spec.pools["workers"].flavor) == ("octavia", "1.0")


def test_the_comments_are_keys_that_load(run):
    run(*INIT)
    assert not load(FILE).addons.cloud_controller
    FILE.write_text(re.sub(r"(?m)^( *)# (?= *[a-z_]+:( |$))", r"\1", FILE.read_text()))
    spec = load(FILE)
    assert spec.addons.cloud_controller and spec.addons.cinder_csi and spec.addons.network_policy
    assert str(spec.openstack.ssh_cidrs[0]) == "198.51.100.0/24"


def test_several_choices_are_listed_or_asked_and_twins_go_by_id(run, cloud):
    cloud.flavors += [Flavor(id="c", name="1.0", vcpus=4, ram=8192, disk=0)]
    with pytest.raises(Failure, match=r"--flavor:\n  b  1.0 .*\n  c  1.0 \(4 vCPU, 8 GiB, no disk\)$"):
        run(*INIT)
    run(*INIT, typed="2\n")
    pool = load(FILE).pools["control"]
    assert (pool.flavor, pool.boot_volume.size) == ("c", 40)


@pytest.mark.parametrize("octavia", ["absent", "forbidden"])
def test_without_octavia_the_api_gets_a_vip(run, cloud, octavia):
    def refuse():
        raise ForbiddenException

    if octavia == "absent":
        cloud.service_catalog = []
    else:
        cloud.load_balancer.providers = refuse
    run(*INIT)
    assert load(FILE).openstack.api_endpoint == "vip"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--flavor tiny", "needs 1024 MiB"),
        ("--flavor tny", "use one of: tiny"),
        ("--external-network x", "use one of: no"),
        ("--image windows", "--login-user"),
    ],
)
def test_a_flag_is_checked_against_the_project(run, flags, message):
    with pytest.raises(Failure, match=message):
        run(*INIT, *flags.split())


def test_with_no_credentials_it_says_where_they_go(run, tmp_path):
    (tmp_path / "clouds.yaml").write_text("clouds: {}")
    with pytest.raises(Failure, match="source your openrc"):
        run(*INIT)
