"""MetalLB's release is done once its controller has taken the cluster file's addresses."""

from ipaddress import IPv4Address

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote.api import Api, conditions, holds, path_of, until
from kubewright.render.addons.load_balancer import API, POOL, RELEASE, pool
from kubewright.steps.addons import definitions


def configure(api: Api, addresses: list[str]) -> None:
    definitions.await_served(api, RELEASE, ["ipaddresspools.metallb.io", "l2advertisements.metallb.io"])
    for manifest in pool(addresses):
        api.apply(manifest)


def verify(api: Api, addresses: list[str], seconds: int) -> None:
    """By its own report. A test Service could find every address taken, or take the one that the gateway needs."""
    wanted = sum(_usable(*map(IPv4Address, each.split("-"))) for each in addresses)
    # Nothing that MetalLB reports has an observedGeneration, and the count may be that of earlier addresses.
    # It makes this object anew, and then judges the pools as they are.
    api.delete(report := f"{API}/configurationstates/controller")

    def is_taken() -> bool:
        if not holds(api.get(report), "poolReconcilerValid"):
            return False
        status = api.call("GET", f"{API}/ipaddresspools/{POOL}").get("status", {})
        return bool(status.get("availableIPv4", 0) + status.get("assignedIPv4", 0) == wanted)

    if not until(min(seconds, 90), is_taken):
        states = (api.get(f"{API}/configurationstates") or {}).get("items", [])
        raise Diagnosis(
            RELEASE,
            "addon-not-ready",
            f"MetalLB did not take the addresses {', '.join(addresses)}",
            cause="an IPAddressPool of your own overlaps them, or they include a node's address",
            fix="fix that, or what is said below; then run `pulumi up` again",
            evidence="\n".join(each.get("message", "") for state in states for each in conditions(state)),
        )


def unconfigure(api: Api) -> None:
    """While they exist, their definitions would count as in use, and stay."""
    for manifest in reversed(pool([])):
        api.delete(path_of(manifest))


def _usable(first: IPv4Address, last: IPv4Address) -> int:
    """How many of them do not end in .0 or .255."""

    def below(number: int) -> int:
        blocks, rest = divmod(number, 256)
        return blocks * 254 + max(rest - 1, 0)

    return below(int(last) + 1) - below(int(first))
