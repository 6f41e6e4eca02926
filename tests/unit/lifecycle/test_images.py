import pytest

from kubewright.base.choice import LISTED, exactly_one
from kubewright.base.errors import Failure
from kubewright.lifecycle.openstack.images import first_login, misfits
from kubewright.state.cloud import Flavor, Image

FLAVOR = Flavor("f", "small", 1, 2048, 20)


@pytest.mark.parametrize(
    ("image", "expected"),
    [
        (Image("i", "Debian 13"), ("cloud-init", "debian")),
        (Image("i", "ubuntu24.04"), ("cloud-init", "ubuntu")),
        (Image("i", "golden", distro="Rocky"), ("cloud-init", "rocky")),
        (Image("i", "AlmaLinux-9-GenericCloud"), ("cloud-init", "almalinux")),
        (Image("i", "Fedora-Cloud-42"), ("cloud-init", "fedora")),
        (Image("i", "fedora-coreos-42", distro="fedora-coreos"), ("ignition", "core")),
        (Image("i", "Fedora CoreOS 42"), ("ignition", "core")),
        (Image("i", "flatcar_production_openstack"), ("ignition", "core")),
        (Image("i", "debian-13", admin_user="admin"), ("cloud-init", "admin")),
    ],
)
def test_the_image_tells_its_format_and_user(image, expected):
    assert first_login("openstack", image, None, None) == expected


@pytest.mark.parametrize(
    ("image", "needed", "not_needed"),
    [
        (Image("i", "golden"), "`image_format` (cloud-init or ignition) and `login_user`", None),
        (Image("i", "almanac"), "`image_format`", None),
        (Image("i", "golden", admin_user="ops"), "`image_format`", "`login_user`"),
        (Image("i", "debian-or-ubuntu"), "`login_user`", "`image_format`"),
        (Image("i", "fedora-coreos-42", distro="fedora"), "`image_format`", None),
        (Image("i", "ubuntu-24.04", distro="debian"), "`login_user`", "`image_format`"),
    ],
)
def test_an_unclear_image_is_never_guessed(image, needed, not_needed):
    with pytest.raises(Failure) as refusal:
        first_login("pools.a", image, None, None)
    assert needed in str(refusal.value)
    assert not not_needed or not_needed not in str(refusal.value)


def test_the_file_overrides_the_image():
    assert first_login("k", Image("i", "golden"), "ignition", "ops") == ("ignition", "ops")
    assert first_login("k", Image("i", "debian", admin_user="admin"), None, "ops") == ("cloud-init", "ops")
    assert first_login("k", Image("i", "fedora-coreos", distro="fedora"), "ignition", None) == ("ignition", "core")


@pytest.mark.parametrize(
    ("image", "flavor", "volume", "said"),
    [
        (Image("i", "n", status="queued"), FLAVOR, 0, "is queued"),
        (Image("i", "n", architecture="ppc64le"), FLAVOR, 0, "is for ppc64le"),
        (Image("i", "n", min_ram=4096), FLAVOR, 0, "needs 4096 MiB"),
        (Image("i", "n", min_disk=30), FLAVOR, 0, "30 GiB and would get 20"),
        (Image("i", "n", min_disk=15), FLAVOR, 10, "raise `boot_volume.size`"),
        (Image("i", "n"), Flavor("f", "diskless", 1, 2048, 0), 0, "has no disk"),
    ],
)
def test_what_would_not_boot_is_named(image, flavor, volume, said):
    (problem,) = misfits("pools.a", image, flavor, volume)
    assert said in problem


def test_a_volume_makes_up_for_a_small_disk():
    assert not list(misfits("k", Image("i", "n", architecture="aarch64", min_disk=30), FLAVOR, 30))


def test_a_name_must_mean_one_thing_and_an_id_always_does():
    twins = [Image("1", "twin"), Image("2", "twin"), Image("3", "2")]
    assert exactly_one("k", "image", "2", twins) is twins[1]
    with pytest.raises(Failure, match="2 images are named 'twin'; use one of their ids: 1, 2"):
        exactly_one("k", "image", "twin", twins)


def test_a_long_list_starts_with_the_likeliest():
    many = [Image(str(n), f"appliance-{n}") for n in range(LISTED + 4)] + [Image("d", "Debian-13")]
    with pytest.raises(Failure, match=r"use one of: Debian-13, .* and 5 more$"):
        exactly_one("k", "image", "debian13", many)
