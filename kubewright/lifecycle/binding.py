"""What holds an `up` to a reviewed plan. The graph follows from the settings, the state and the machines decided on."""

import hashlib
from collections.abc import Collection

import msgspec

from kubewright.lifecycle.decision import Decision, Observed
from kubewright.state.prior import PriorState

#: Set by `kubewright up --plan`: as JSON, the digest that each `Cluster` must have.
PLANNED = "KUBEWRIGHT_PLANNED"
#: Starts the line of a preview's log that has a `Cluster`'s digest and name.
PREFIX = "kubewright-binding:"
OUTDATED = "Nothing was changed. Run `kubewright plan --out` again, and have the new plan reviewed."


def with_unknown(found: str, unknown: Collection[int]) -> str:
    """A digest, with the positions of the program's Outputs that its preview did not know."""
    return "+".join([found, *map(str, sorted(unknown))])


def unknown_in(planned: str) -> list[int]:
    return [int(each) for each in planned.split("+")[1:] if each.isdecimal()]


def digest(prior: PriorState, observed: Observed, decision: Decision) -> str:
    """Slow to compute, since passwords go into it and the plan is passed around."""
    machines, cloud = decision.machines, decision.machines.cloud
    parts = [
        (prior.cluster_id, prior.update, observed.digests, observed.renewal, observed.restore),
        (sorted(machines.fresh), sorted(machines.leftovers), machines.addresses),
        {name: target["host_key"] for name, target in machines.targets.items()},
        cloud and (cloud.resolved_servers, cloud.immutable, cloud.existing_groups),
    ]
    text = msgspec.json.encode(parts, order="sorted")
    return hashlib.scrypt(text, salt=(prior.cluster_id or "").encode(), n=1 << 14, r=8, p=1, dklen=16).hex()
