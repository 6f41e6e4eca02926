"""What holds an `up` to a reviewed plan. The graph follows from the settings, the state and the machines decided on."""

import hashlib
import re
from collections.abc import Mapping

import msgspec

from kubewright.lifecycle.decision import Decision, Observed
from kubewright.state.prior import PriorState

#: Set by `kubewright up --plan`: as JSON, the digest that each `Cluster` must have.
PLANNED = "KUBEWRIGHT_PLANNED"
#: Starts the line of a preview's log that has a `Cluster`'s digest and name.
PREFIX = "kubewright-binding:"
OUTDATED = "Nothing was changed. Run `kubewright plan --out` again, and have the new plan reviewed."


def with_unknown(found: str, unknown: Mapping[int, bool]) -> str:
    """A digest, with the position of each Output that its preview did not know, and whether that seemed secret."""
    return "+".join([found, *(f"{at}{'s' if secret else ''}" for at, secret in sorted(unknown.items()))])


def unknown_in(planned: str) -> dict[int, bool]:
    return {int(at): bool(secret) for at, secret in re.findall(r"\+([0-9]+)(s?)", planned)}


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
