"""What an OpenStack project has to offer a new cluster. Nothing is created."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from openstack.config.loader import OpenStackConfig
from openstack.connection import Connection

from kubewright.backends.openstack import lookups
from kubewright.backends.openstack.connection import asking, cloud_name, connect
from kubewright.base.choice import Thing, exactly_one
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.lifecycle.openstack import images
from kubewright.scaffold import questions
from kubewright.scaffold.flags import Answers
from kubewright.spec.openstack_keys import Octavia
from kubewright.state.cloud import Entry, Flavor, Image

#: In GiB, for a flavor that has no disk.
BOOT_VOLUME = 40


def settings(given: Answers) -> tuple[dict[str, Any], dict[str, Any]]:
    """The `openstack` section, and what each pool says of its servers."""
    name = cloud_name(given.cloud) or _cloud()
    notice(f"Asking {name or 'the cloud'} what it offers...")
    with connect(name, given.region) as cloud, asking("list what the project offers"):
        image_name, image = _image(cloud, given)
        machine = _machine(cloud, given, image)
        networks = [Entry(each.id, each.name) for each in cloud.network.networks(is_router_external=True)]
        section = {
            "cloud": name,
            "region": given.region,
            "external_network": _pick("--external-network", "external network", given.external_network, networks)[0],
            "image": image_name,
            "image_format": given.image_format,
            "login_user": given.login_user,
            "api_endpoint": given.api_endpoint or _api_endpoint(cloud),
            "access": given.access or "bastion",
        }
    return {key: value for key, value in section.items() if value}, machine


def _cloud() -> str | None:
    if os.environ.get("OS_AUTH_URL"):
        return None
    config = OpenStackConfig()
    if known := sorted(set(config.cloud_config["clouds"]) - {config.envvar_key, "defaults"}):
        return questions.choose("--cloud", "cloud", dict.fromkeys(known, ""))
    raise Failure("Found no OpenStack credentials. Put your clouds.yaml in ~/.config/openstack, or source your openrc.")


def _image(cloud: Connection, given: Answers) -> tuple[str, Image]:
    if not (wanted := given.image):
        known = []
        for each in cloud.image.images(status="active"):
            image = Image(each.id, each.name or "", each.status, each.os_distro or "", each.os_admin_user or "")
            with suppress(Failure):  # Clouds also list appliances, snapshots and Windows.
                images.first_login("--image", image, given.image_format, given.login_user)
                known.append(image)
        wanted, _ = _pick("--image", "image", None, sorted(known, key=lambda image: image.name))
    image = lookups.image(cloud, "--image", wanted)
    try:
        images.first_login("--image", image, given.image_format, given.login_user)
    except Failure as unclear:
        raise Failure(f"{unclear}, with --image-format and --login-user") from None
    return wanted, image


def _machine(cloud: Connection, given: Answers, image: Image) -> dict[str, Any]:
    def volume(flavor: Flavor) -> int:
        return 0 if flavor.disk else max(BOOT_VOLUME, image.min_disk)

    def misfits(flavor: Flavor) -> list[str]:
        return list(images.misfits("--flavor", image, flavor, volume(flavor)))

    def size(flavor: Flavor) -> str:
        return (
            f"({flavor.cores} vCPU, {flavor.ram / 1024:g} GiB, {flavor.disk or 'no'}{' GiB' * bool(flavor.disk)} disk)"
        )

    flavors = sorted(lookups.flavors(cloud), key=lambda flavor: (flavor.ram, flavor.cores, flavor.name))
    fitting = flavors if given.flavor else [flavor for flavor in flavors if not misfits(flavor)] or flavors
    name, flavor = _pick("--flavor", "flavor", given.flavor, fitting, size)
    if reasons := misfits(flavor):
        raise Failure("\n".join(reasons))
    return {"flavor": name, **({"boot_volume": {"size": volume(flavor)}} if volume(flavor) else {})}


def _api_endpoint(cloud: Connection) -> str:
    if "load-balancer" in lookups.services(cloud):
        with suppress(Failure), asking("use Octavia"):  # It may be there, and closed to this user.
            lookups.balancer_flavor(cloud, Octavia())
            return "octavia"
    notice("This project cannot use Octavia, so the controllers will share an address: `api_endpoint: vip`.")
    return "vip"


def _pick(
    flag: str, kind: str, wanted: str | None, things: Sequence[Thing], remark: Callable[[Thing], str] | None = None
) -> tuple[str, Thing]:
    """What to write in the file, and the thing. One that shares its name goes by its id."""
    if not wanted:
        uses = Counter(thing.name for thing in things)
        choices = {}
        for thing in things:
            unique = thing.name and uses[thing.name] == 1
            remarks = ["" if unique else thing.name, remark(thing) if remark else ""]
            choices[thing.name if unique else thing.id] = " ".join(filter(None, remarks))
        wanted = questions.choose(flag, kind, choices)
    return wanted, exactly_one(flag, kind, wanted, things)
