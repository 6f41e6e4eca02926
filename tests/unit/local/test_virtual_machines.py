"""What a virtual machine is made from. tests/vm boots them."""

from ipaddress import IPv4Network

import pytest

from kubewright.backends.local import site, vm
from kubewright.base.errors import Failure


@pytest.fixture
def image(tmp_path):
    (tmp_path / "image/boot").mkdir(parents=True)
    for name in ("vmlinuz-6.12", "initrd.img-6.12"):
        (tmp_path / "image/boot" / name).write_bytes(bytes(0x202) + b"HdrS")
    return tmp_path / "image"


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.setattr(site, "SITES", tmp_path / "sites")
    monkeypatch.setattr(vm, "run", lambda *_: "")
    monkeypatch.setattr(vm, "NATIVE", vm.BOARDS["amd64"])
    return site.Site("c", "cluster-id", IPv4Network("10.0.0.0/24"), internet=False)


def test_a_machine_that_was_contacted_is_never_made_anew(here, image):
    first = here.create_machine("c-1", image, "10.0.0.10", "", virtual=True).settings["uuid"]
    second = here.create_machine("c-1", image, "10.0.0.10", "", virtual=True).settings["uuid"]
    [machine] = here.machines()
    machine.before_contact()
    for virtual in (True, False):
        with pytest.raises(Failure, match="it lacks the machines c-1"):
            here.create_machine("c-1", image, "10.0.0.10", "", virtual=virtual)
    assert first != second == machine.settings["uuid"]


def test_an_image_without_exactly_one_kernel_is_refused_and_leaves_nothing(here, image):
    for name in ("vmlinuz-6.1", "initrd.img-6.1"):
        (image / "boot" / name).touch()
    for root, count in ((image, 2), (image / "boot", 0)):
        with pytest.raises(Failure, match=f"has {count} kernels"):
            here.create_machine("c-1", root, "10.0.0.10", "", virtual=True)
    assert here.machines() == []


def test_an_image_of_the_other_architecture_needs_its_own_qemu(here, image, monkeypatch):
    monkeypatch.setattr(vm, "SYSTEM_PATH", str(image))
    (image / "boot/vmlinuz-6.12").write_bytes(bytes(0x38) + b"ARMd" + bytes(0x200))
    with pytest.raises(
        Failure, match="is for arm64, and this machine lacks qemu-system-aarch64; install qemu-system-arm"
    ):
        here.create_machine("c-1", image, "10.0.0.10", "", virtual=True)
    assert here.machines() == []
