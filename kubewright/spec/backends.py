"""Rules that depend on the back end."""

import os
from ipaddress import IPv4Address

from kubewright.spec import openstack
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Host, Pool
from kubewright.spec.problems import Key, Report, dotted, quoted
from kubewright.spec.resolve import LOCAL_IMAGES

BACK_ENDS = ("openstack", "ssh", "local")
_CREATED = ("openstack", "local")
#: Where the keys that are not for every back end apply.
POOL_KEYS = {
    **dict.fromkeys(("count", "nodes", "image", "image_format", "login_user"), _CREATED),
    **dict.fromkeys(("flavor", "zones", "boot_volume", "security_groups", "security_rules"), ("openstack",)),
    **dict.fromkeys(("volumes", "address_pairs", "networks", "metadata", "tags", "addresses"), ("openstack",)),
    "extra_addresses": ("openstack",),
    "hosts": ("ssh",),
}
NETWORK_KEYS: dict[str, tuple[str, ...]] = {"time_servers": _CREATED}
_INSTEAD = {"count": "list the machines under `hosts`", "hosts": "use `count` or `nodes`"}
_INSTEAD |= {"nodes": _INSTEAD["count"], "time_servers": "remove it and set the time on the host"}


def chosen(spec: Spec, report: Report) -> str | None:
    given = [name for name in BACK_ENDS if getattr(spec, name)]
    if not given and report.read(*((name,) for name in BACK_ENDS)):
        report.add((), "names no back end, add one of `openstack:`, `ssh:` and `local: {}`")
    for name in given[1:]:
        report.add((name,), f"is a second back end beside `{given[0]}`, keep one")
    return given[0] if len(given) == 1 else None


def check(spec: Spec, back_end: str, report: Report) -> None:
    keys: dict[Key, tuple[str, ...]] = {("network", name): where for name, where in NETWORK_KEYS.items()}
    keys |= {("pools", pool, name): where for pool in spec.pools for name, where in POOL_KEYS.items()}
    for key, where in keys.items():
        if back_end not in where and report.given(key):
            report.refuse(key, f"means nothing on the {back_end} back end, {_INSTEAD.get(str(key[-1]), 'remove it')}")
    openstack.check(spec, report)
    _ssh(spec, report)
    if spec.local:
        for name, pool in spec.pools.items():
            _local_image(pool, ("pools", name), report)
        if spec.network.time_servers and not (spec.local.virtual and spec.has_own_image):
            report.refuse(
                ("network", "time_servers"),
                "means nothing here, since local machines take their time from this one, remove it;"
                " only a virtual machine with an image of your own can run an NTP client",
            )


def hosts(spec: Spec) -> dict[Key, Host]:
    pools = spec.pools.items() if spec.ssh else ()
    found = {("pools", name, "hosts", key): host for name, pool in pools for key, host in (pool.hosts or {}).items()}
    return {key: host for key, host in found.items() if host.address}


def literal_address(host: Host) -> IPv4Address | None:
    return IPv4Address(host.address) if host.address and host.address.replace(".", "").isdigit() else None


def _ssh(spec: Spec, report: Report) -> None:
    if not (ssh := spec.ssh):
        return
    has_address = ssh.vip or spec.api.address or not report.read(("ssh", "vip"), ("api", "address"))
    if not has_address and openstack.needs_shared_endpoint(spec, report):
        report.add(("ssh", "vip"), "is missing with several controllers, set it to a free address, or `api.dns_name`")
    if ssh.bastion and ssh.bastion.internal_address:
        report.add(("ssh", "bastion", "internal_address"), "means nothing for a bastion, remove it")
    owners: dict[str, Key] = {str(ssh.vip): ("ssh", "vip")} if ssh.vip else {}
    for key, host in hosts(spec).items():
        # Hosts behind one forwarding address differ by port, and then need addresses of their own.
        address = host.address.lower().removesuffix(".")
        for used in (str(host.internal_address or address), f"{address} port {host.port or ssh.port or 22}"):
            if (owner := owners.setdefault(used, key)) != key and report.read(key, owner):
                report.add(key, f"has the address {used} like {dotted(owner)}, give each its own")
                break


def _local_image(pool: Pool, key: Key, report: Report) -> None:
    image = pool.image or ""
    if not report.read((*key, "image")):
        return
    if image in LOCAL_IMAGES:
        for name in ("image_format", "login_user"):
            if getattr(pool, name):
                report.add((*key, name), f"is fixed for {image}, remove it, or set `image` to a root directory")
    elif not (os.path.isabs(image) and os.path.isdir(image)):
        fix = f"use {' or '.join(LOCAL_IMAGES)}, or the absolute path of a root directory that exists"
        report.add((*key, "image"), f"{quoted(image)} is not a local image, {fix}")
