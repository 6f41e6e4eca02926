"""Tells whether the state is the one that last changed the cluster.

An update that changes anything takes the next serial. The state records that first and the controllers and etcd
members second, and so again for its end. So however a run is killed, only another state leaves the nodes ahead.
"""

import datetime
import hmac
from collections.abc import Mapping

from kubewright.base.diagnosis import Diagnosis, state_outdated
from kubewright.state.prior import PriorState
from kubewright.state.records import LastUpdate, Update


def outdated(cluster: str, own: Update, seen: Mapping[str, LastUpdate]) -> Diagnosis | None:
    """`seen` is what the nodes that answer have recorded."""
    if not (ahead := sorted(node for node, record in seen.items() if record.is_ahead_of(own))):
        return None
    node = max(ahead, key=lambda name: (seen[name].serial, seen[name].finished))
    last = seen[node]
    if last.serial > own.serial:
        has = f"ends with update {own.serial}" if own.serial else "records no update"
    else:
        has = "was saved before that update ended" if last.run == own.run else "has another update of that number"
    found = state_outdated(
        cluster,
        "the state is older than the cluster, so nothing was changed",
        cause=f"{node} records update {last.serial} of {last.time}, and this state {has}",
    )
    joined = sorted({each.name for each in last.machines.values() if each.serial > own.serial - (not own.finished)})
    rotated = ", ".join(f"rotation.{key}" for key in sorted(last.rotation))
    found.evidence = f"That update was for Kubernetes {last.version}{f', with steps of {rotated}' * bool(rotated)}."
    if joined and own.serial:
        found.evidence += f"\nMachines have joined since as {', '.join(joined)}."
    return found


def following(prior: PriorState, run: str) -> Update:
    """One that the nodes have not taken changed none of them, and keeps its serial."""
    if prior.update.serial and not prior.update_claimed:
        return Update(prior.update.serial, prior.update.run)
    return Update(prior.update.serial + 1, run)


def salted(secret: str, digests: Mapping[str, str]) -> dict[str, str]:
    """As the state may show them: they are of passwords too."""
    return {key: hmac.new(secret.encode(), text.encode(), "sha256").hexdigest()[:16] for key, text in digests.items()}


def changed_since_finished(prior: PriorState, digests: Mapping[str, str]) -> set[str]:
    """The keys of those that differ from the last update's. All of them, unless that finished on every node."""
    end = prior.update_end
    if not (end and prior.update_finished) or end.unreachable:
        return set(digests)
    today = salted(prior.secret, digests)
    return {key for key in today if end.digests.get(key) != today[key]}


def renewal_is_due(prior: PriorState, now: float, share: float = 1) -> bool:
    """Whether a certificate has less than that share of its time for renewal left."""
    return any(
        datetime.datetime.fromisoformat(end).timestamp() - (each.get("earlyRenewalHours") or 0) * 3600 * share <= now
        for each in prior.tls.values()
        if (end := each.get("validityEndTime"))
    )
