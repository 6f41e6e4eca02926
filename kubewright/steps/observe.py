"""Looks at the world for `decide`. It is no step, and changes nothing."""

import contextlib
import os
import secrets
from dataclasses import replace
from functools import partial

import msgspec

from kubewright.backends.local.site import Site, programs
from kubewright.base import snapshot
from kubewright.base.errors import Failure
from kubewright.lifecycle.decision import Observed, SeenHost
from kubewright.lifecycle.local import SeenMachine
from kubewright.lifecycle.openstack import plan
from kubewright.lifecycle.openstack.servers import bastion_name
from kubewright.remote import known_hosts, login
from kubewright.render.addons import own
from kubewright.spec.model import Spec
from kubewright.spec.record import recorded
from kubewright.state.export import Export
from kubewright.state.prior import PriorState
from kubewright.state.records import LastUpdate
from kubewright.steps import fingerprints


def observe(spec: Spec, prior: PriorState, stack: str) -> Observed:
    """It opens no SSH connection."""
    seen = Observed(
        recorded(spec),
        own.labels(spec),
        snapshot.ordered_for(prior.cluster_id),
        digests=fingerprints.of(spec, secret_variables(spec)),
        renewal=fingerprints.renewal_is_due(prior),
        run=secrets.token_hex(8),
    )
    if prior.stored_under and spec.backups.s3:
        with contextlib.suppress(Failure):
            seen = replace(seen, secrets_provider=Export.of_stack(stack).secrets_provider)
    try:
        login.check_agent(needed=spec.ssh is not None and spec.ssh.key_file is None)
        if spec.openstack:
            from kubewright.backends.openstack.survey import survey  # The SDK takes seconds to load.

            return replace(seen, cloud=survey(spec, prior, partial(plan.unsettled, spec, prior)))
        return _existing_hosts(spec, prior, seen) if spec.ssh else _local(spec, prior, seen)
    except Failure as failure:
        return replace(seen, problems=[str(failure)])


def _local(spec: Spec, prior: PriorState, seen: Observed) -> Observed:
    """Containers' disks can be read here, so even a preview can tell an old state."""
    assert spec.local and spec.network.nodes
    site = Site(spec.name, prior.cluster_id or "", spec.network.nodes, spec.local.internet)
    site.check(programs(spec.local.virtual))
    found = {each.directory.name: each.last_update() for each in site.machines()}
    records = {name: msgspec.json.decode(text, type=LastUpdate) for name, text in found.items() if text}
    return replace(seen, local_machines=machines_of(site), last_updates=records)


def machines_of(site: Site) -> list[SeenMachine]:
    return [SeenMachine(each.directory.name, each.settings["uuid"], each.contacted()) for each in site.machines()]


def _existing_hosts(spec: Spec, prior: PriorState, seen: Observed) -> Observed:
    ssh = spec.ssh
    assert ssh
    listed = {bastion_name(spec): ssh.bastion} if ssh.bastion else {}
    listed |= {node.name: (spec.pools[node.pool].hosts or {})[node.key] for node in spec.nodes}
    hosts, problems = {}, []
    for name, host in listed.items():
        contact = prior.nodes[name].contact if name in prior.nodes else None
        try:
            key = known_hosts.key_of(name, host, host.port or ssh.port, ssh)
            if contact and not host.internal_address and contact.target["host"] == host.address:
                address = contact.address  # Another operator's DNS may answer otherwise.
            else:
                address = "" if host is ssh.bastion else known_hosts.address_of(name, host)
            hosts[name] = SeenHost(key, address)
        except Failure as failure:
            problems.append(str(failure))
    return replace(seen, hosts=hosts, problems=problems)


def secret_variables(spec: Spec) -> dict[str, str]:
    """The values of the environment variables that the cluster file names."""
    named = {f"registries.{host}.password_env": each.password_env for host, each in spec.registries.items()}
    if s3 := spec.backups.s3:
        named |= {"backups.s3.access_key_env": s3.access_key_env, "backups.s3.secret_key_env": s3.secret_key_env}
    if unset := [f"{key}: {name} is not set; export it" for key, name in named.items() if name and not os.getenv(name)]:
        raise Failure("\n".join(unset))
    return {name: os.environ[name] for name in named.values() if name}
