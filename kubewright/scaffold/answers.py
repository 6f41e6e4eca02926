"""The cluster that follows from `init`'s flags, and from asking for the rest."""

from dataclasses import fields
from typing import Any

import click

from kubewright.base.errors import Failure
from kubewright.scaffold import questions
from kubewright.scaffold.flags import Answers
from kubewright.spec.limits import MAX_NODES
from kubewright.spec.model import Kubernetes

BACK_ENDS = {"openstack": "servers in a project", "ssh": "hosts that exist", "local": "containers on this machine"}
CONTROLLERS, WORKERS = click.Choice(["1", "3", "5"]), click.IntRange(0, MAX_NODES)
_COUNTS = ("controllers", "workers")
_CLOUD = ("cloud", "region", "image", "image_format", "login_user", "flavor", "external_network")
_FLAGS = {
    "local": _COUNTS,
    "openstack": (*_COUNTS, *_CLOUD, "api_endpoint", "access"),
    "ssh": ("controller_hosts", "worker_hosts", "user", "vip", "load_balancer"),
}


def cluster(back_end: str | None, given: Answers) -> dict[str, Any]:
    """The content of a cluster file."""
    back_end = back_end or questions.choose("--back-end", "back end", BACK_ENDS)
    stray = [each.name for each in fields(given) if getattr(given, each.name) is not None]
    if stray := [f"--{name.replace('_', '-')}" for name in stray if name not in _FLAGS[back_end]]:
        raise Failure(f"The {back_end} back end has no use for {', '.join(stray)}. See `kubewright init --help`.")
    if back_end == "ssh":
        section, pools = _existing_hosts(given)
    elif back_end == "openstack":
        from kubewright.scaffold import offers  # The OpenStack SDK is slow to import.

        section, machine = offers.settings(given)
        pools = _counted(given, machine)
    else:
        section, pools = {}, _counted(given, {})
    version = {"version": Kubernetes().version}
    return {"kubernetes": version, back_end: section, "pools": pools, "addons": _addons(back_end, given)}


def _addons(back_end: str, given: Answers) -> dict[str, Any]:
    """Those that run from the images that every node has."""
    addons: dict[str, Any] = {} if back_end == "openstack" else {"local_storage": True}
    if back_end == "local":
        addons["load_balancer"] = {}
    elif given.load_balancer is not None:
        addons["load_balancer"] = {"addresses": [each.strip() for each in given.load_balancer.split(",")]}
    return addons | {"gateway": True}


def _counted(given: Answers, machine: dict[str, Any]) -> dict[str, Any]:
    controllers = int(given.controllers or questions.number("--controllers", "Controllers", CONTROLLERS, 3))
    workers = questions.number("--workers", "Workers", WORKERS, 2) if given.workers is None else given.workers
    return {
        "control": {"role": "control-plane", "count": controllers, **machine},
        "workers": {"role": "worker", "count": workers, **machine},
    }


def _existing_hosts(given: Answers) -> tuple[dict[str, Any], dict[str, Any]]:
    controllers = _hosts(
        given.controller_hosts or questions.text("--controller-hosts", "The addresses of 1, 3 or 5 controllers")
    )
    listed = given.worker_hosts
    workers = _hosts(questions.text("--worker-hosts", "The workers' addresses", "") if listed is None else listed)
    section = {"user": given.user or questions.text("--user", "Root, or a user with sudo and no password", "root")}
    if given.vip or len(controllers) > 1:
        section["vip"] = given.vip or questions.text("--vip", "A free address on the controllers' link, for the API")
    pools = {"control": {"role": "control-plane", "hosts": controllers}}
    if workers:
        pools["workers"] = {"role": "worker", "hosts": workers}
    return section, pools


def _hosts(listed: str) -> dict[str, str]:
    return {str(key): address for key, address in enumerate(listed.replace(",", " ").split(), 1)}
