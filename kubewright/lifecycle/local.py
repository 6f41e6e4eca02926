"""Which local machines to make, and at which addresses."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network
from typing import TYPE_CHECKING

from kubewright.base.diagnosis import NEWEST_STATE
from kubewright.base.errors import Failure
from kubewright.base.layout import LOCAL_FIRST_NODE

if TYPE_CHECKING:  # Steps import this, and need no cluster file.
    from kubewright.spec.load_balancer import AddressRange
    from kubewright.spec.model import Spec
    from kubewright.spec.pool_keys import Node
    from kubewright.state.prior import PriorState


@dataclass(frozen=True)
class SeenMachine:
    name: str
    id: str
    contacted: bool


def settings(spec: Spec, node: Node) -> tuple[str, int, str]:
    """The image, the generation and the user. A change of any replaces the machine."""
    pool = spec.pools[node.pool]
    user = pool.login_user or ("core" if pool.image_format == "ignition" else "debian")
    return pool.image or "debian-13", node.generation, user


def unrecorded(prior: PriorState, seen: Sequence[SeenMachine]) -> list[SeenMachine]:
    return [each for each in seen if each.name not in prior.nodes or prior.nodes[each.name].machine_id != each.id]


def refuse_contacted(names: Collection[str]) -> None:
    """That the state lacks a machine is no reason to delete it. `names` are those of them that were contacted."""
    if names:
        raise Failure(
            f"the state is older than the cluster: it lacks the machines {', '.join(names)}, which may have joined "
            f"and hold data. To keep them, {NEWEST_STATE}. To give them up instead, "
            f"with their disks, run `kubewright local delete {' '.join(names)}`"
        )


def allocate(
    network: IPv4Network,
    held: Mapping[str, str],
    names: Sequence[str],
    reserved: Sequence[AddressRange] = (),
    within: Sequence[IPv4Network] = (),
) -> dict[str, str]:
    """A node keeps its address. A leaving node's is not given away in the same run: it leaves last."""
    taken = set(held.values())
    every = (network[index] for index in range(LOCAL_FIRST_NODE, network.num_addresses - 1))
    allowed = (each for each in every if any(each in it for it in within or [network]))
    free = (str(each) for each in allowed if str(each) not in taken and not any(each in it for it in reserved))
    addresses = {name: held.get(name) or next(free, "") for name in names}
    if not all(addresses.values()):
        place = f"the pool's range {', '.join(map(str, within))}" if within else f"network.nodes {network}"
        raise Failure(f"{place} has no free address left; remove nodes first, then add the new ones")
    return addresses
