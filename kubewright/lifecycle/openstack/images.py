"""What an image's Glance properties and name say about booting it."""

import re
from collections.abc import Iterator

from kubewright.base.errors import Failure
from kubewright.base.placeholders import is_unknown
from kubewright.spec.openstack_keys import ImageFormat
from kubewright.state.cloud import Flavor, Image

#: The words that name a system, with its format and user. Fedora CoreOS is also called Fedora, so it comes first.
SYSTEMS: tuple[tuple[str, ImageFormat, str], ...] = (
    ("flatcar", "ignition", "core"),
    ("(?:(?:fedora|centos|rhel)[-_ ]?(?:stream[-_ ]?)?)?core[-_ ]?os|fcos|rhcos", "ignition", "core"),
    ("debian", "cloud-init", "debian"),
    ("ubuntu", "cloud-init", "ubuntu"),
    ("rocky(?:linux)?", "cloud-init", "rocky"),
    ("alma(?:linux)?", "cloud-init", "almalinux"),
    ("centos|rhel", "cloud-init", "cloud-user"),
    ("fedora", "cloud-init", "fedora"),
)
ARCHITECTURES = ("x86_64", "amd64", "x64", "aarch64", "arm64")


def first_login(key: str, image: Image, image_format: ImageFormat | None, user: str | None) -> tuple[ImageFormat, str]:
    """The format and the user: as given, else as the image tells. `key` is the section that can give them."""
    if is_unknown(image.id):
        return image_format or "cloud-init", user or image.id
    # Where the property and the name disagree, neither is believed.
    systems = _systems(image.distro) | _systems(image.name)
    formats = {image_format} if image_format else {found for found, _ in systems}
    users = {found for of, found in systems if of in formats}
    if user or image.admin_user:
        users = {user or image.admin_user}
    unclear = {"`image_format` (cloud-init or ignition)": len(formats), "`login_user`": len(users)}
    if needed := [name for name, candidates in unclear.items() if candidates != 1]:
        seen = f"os_distro {image.distro!r}" if image.distro else "no os_distro"
        raise Failure(
            f"{key}: the image {image.name!r}, with {seen}, does not tell how to log in to it;"
            f" set {' and '.join(needed)}"
        )
    return formats.pop(), users.pop()


def _systems(text: str) -> set[tuple[ImageFormat, str]]:
    found = set()
    for words, image_format, user in SYSTEMS:
        text, count = re.subn(f"(?<![a-z])(?:{words})(?![a-z])", " ", text.lower())
        if count:
            found.add((image_format, user))
    return found


def misfits(key: str, image: Image, flavor: Flavor, volume_size: int) -> Iterator[str]:
    """Why Nova would not boot this, or kubewright would have no binaries for it."""
    if image.status != "active":
        yield f"{key}: the image {image.name!r} is {image.status}; use an active one"
    if image.architecture and image.architecture.lower() not in ARCHITECTURES:
        yield f"{key}: the image {image.name!r} is for {image.architecture}; use one for x86_64 or aarch64"
    if is_unknown(flavor.id):
        return
    if flavor.ram < image.min_ram:
        yield (
            f"{key}: the image {image.name!r} needs {image.min_ram} MiB of memory and the flavor {flavor.name!r}"
            f" has {flavor.ram}; use a larger flavor"
        )
    if not (disk := volume_size or flavor.disk):
        yield f"{key}: the flavor {flavor.name!r} has no disk; set `boot_volume`, or use a flavor with one"
    elif disk < image.min_disk:
        fix = "raise `boot_volume.size`" if volume_size else "use a larger flavor or a `boot_volume`"
        yield f"{key}: the image {image.name!r} needs a disk of {image.min_disk} GiB and would get {disk}; {fix}"
