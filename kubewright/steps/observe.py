"""Looks at the world for `decide`. It is no step, and changes nothing."""

import contextlib
import hashlib
import json
import os
import secrets
import time
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import msgspec

from kubewright.backends.local.site import Site, programs
from kubewright.base import placeholders, private_keys, snapshot
from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.lifecycle import unknown, updates
from kubewright.lifecycle.decision import OF_CLUSTER, Observed, SeenHost
from kubewright.lifecycle.local import SeenMachine
from kubewright.lifecycle.machines import host_id
from kubewright.lifecycle.openstack import plan
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.remote import known_hosts, login, openssh
from kubewright.render.addons import own
from kubewright.spec.model import Spec, Ssh
from kubewright.spec.pool_keys import Host
from kubewright.spec.record import recorded
from kubewright.state.export import Export
from kubewright.state.migrations import EARLIER_DEFAULTS
from kubewright.state.pool_stacks import SeenCluster
from kubewright.state.prior import PriorState
from kubewright.state.records import LastUpdate
from kubewright.steps import fingerprints, observe_pools, reconciler_request


def observe(spec: Spec, prior: PriorState, stack: str, cluster: SeenCluster | None = None) -> Observed:
    """It opens no SSH connection. `cluster` is for a pool's stack."""
    seen = Observed(
        recorded(spec),
        own.labels(spec),
        snapshot.ordered_for(prior.cluster_id),
        digests=_digests(spec),
        renewal=updates.renewal_is_due(prior, time.time() + 60),  # The provider goes by its own clock, a moment later.
        request=reconciler_request.of(prior.cluster_id),
        run=secrets.token_hex(8),
    )
    seen = observe_pools.with_cluster(seen, cluster) if cluster else seen
    if prior.stored_under and spec.backups.s3:
        with contextlib.suppress(Failure):
            seen = replace(seen, secrets_provider=Export.of_stack(stack).secrets_provider)
    try:
        if spec.ssh:
            return _existing_hosts(spec, prior, seen)
        login.check_agent()
        if spec.openstack:
            from kubewright.backends.openstack.survey import survey  # The SDK takes seconds to load.

            facts = survey(unknown.without(spec), prior, partial(plan.unsettled, spec, prior))
            return replace(seen, cloud=unknown.assumed(spec, facts))
        return _local(spec, prior, seen)
    except Failure as failure:
        return replace(seen, problems=[str(failure)])


def _digests(spec: Spec) -> dict[str, str]:
    """A program's secrets among chart values all read alike, so their values are added."""
    digests = fingerprints.of(spec, secret_variables(spec))
    values = [spec.addons.values, {name: chart.values for name, chart in spec.addons.charts.items()}]
    if hidden := list(private_keys.within(values)):
        digests[OF_CLUSTER] = hashlib.sha256(json.dumps([digests[OF_CLUSTER], hidden]).encode()).hexdigest()
    return digests


def _local(spec: Spec, prior: PriorState, seen: Observed) -> Observed:
    """Containers' disks can be read here, so even a preview can tell an old state."""
    assert spec.local and spec.network.nodes
    joins = spec.cluster_name if spec.cluster else None
    site = Site(spec.name, prior.cluster_id or "", spec.network.nodes, spec.local.internet, joins)
    site.check(programs(spec.local.virtual))
    found = {each.directory.name: each.last_update() for each in site.machines()}
    records = {name: msgspec.json.decode(text, type=LastUpdate) for name, text in found.items() if text}
    return replace(seen, local_machines=machines_of(site), last_updates={**seen.last_updates, **records})


def machines_of(site: Site) -> list[SeenMachine]:
    return [SeenMachine(each.directory.name, each.settings["uuid"], each.contacted()) for each in site.machines()]


def _existing_hosts(spec: Spec, prior: PriorState, seen: Observed) -> Observed:
    ssh = spec.ssh
    assert ssh
    listed = {bastion_name(spec): ssh.bastion} if ssh.bastion else {}
    listed |= {node.name: spec.host_of(node) for node in spec.nodes}
    contacts = {name: node.contact for name, node in prior.nodes.items() if node.contact}
    known = {it["name"]: it for each in contacts.values() for it in (each.target, each.target["bastion"]) if it}
    staying = {it.name: host_id(contacts[it.name].address, it.generation) for it in spec.nodes if it.name in contacts}
    replaced = {name for name, same in staying.items() if prior.nodes[name].contacted_id not in (None, same)}
    hosts, problems = {}, []
    for name, host in listed.items():
        if placeholders.is_unknown(host.address):
            way: dict[str, Any] = {
                "user": host.user or ssh.user or placeholders.UNKNOWN,
                "port": host.port or ssh.port or 22,
            }
            address = str(host.internal_address or placeholders.UNKNOWN)
            hosts[name] = SeenHost(host.host_key or placeholders.UNKNOWN, address, way)
            continue
        before = known[name] if name in known and known[name]["host"].lower() == host.address.lower() else None
        try:
            way, settings = way_to(host, ssh, before)
            pinned = before["host_key"] if before and name not in replaced else None
            key = known_hosts.key_of(name, host, ssh, settings, pinned)
            if host is ssh.bastion:
                address = ""
            elif before and not host.internal_address:
                address = contacts[name].address  # Another operator's DNS may answer otherwise.
            else:
                address = known_hosts.address_of(name, host, settings["hostname"])
            hosts[name] = SeenHost(key, address, way)
        except Failure as failure:
            problems.append(str(failure))
    return replace(seen, hosts=hosts, problems=problems)


def way_to(host: Host, ssh: Ssh, before: Target | None) -> tuple[dict[str, Any], dict[str, str]]:
    """For its `Target`, and OpenSSH's settings. What the file leaves open is recorded once, for all operators."""
    given: dict[str, Any] = {"user": host.user or ssh.user, "port": host.port or ssh.port}
    recorded: Mapping[str, Any] = before or {}
    for key, value in EARLIER_DEFAULTS.items():
        if not given[key] and recorded.get(key) == value and key not in recorded.get("unset", ()):
            given[key] = value
    settings = openssh.settings(host.address, ssh.config, **given)
    way = {"user": settings["user"], "port": int(settings["port"])}
    if unset := [key for key, value in given.items() if not value]:
        way |= {"unset": unset, **{key: recorded[key] for key in unset if key in recorded.get("unset", ())}}
    now = {
        "hostname": settings["hostname"] != host.address.lower() and settings["hostname"],
        "jump": settings.get("proxyjump"),
    }
    return way | {key: value for key in now if (value := (recorded or now).get(key))}, settings


def secret_variables(spec: Spec) -> dict[str, str]:
    """The values of the environment variables that the cluster file names."""
    named = {f"registries.{host}.password_env": each.password_env for host, each in spec.registries.items()}
    if s3 := spec.backups.s3:
        named |= {"backups.s3.access_key_env": s3.access_key_env, "backups.s3.secret_key_env": s3.secret_key_env}
    if unset := [f"{key}: {name} is not set; export it" for key, name in named.items() if name and not os.getenv(name)]:
        raise Failure("\n".join(unset))
    return {name: os.environ[name] for name in named.values() if name}
