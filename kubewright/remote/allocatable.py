"""Refuses kubelet settings under which a node's pods would no longer fit. A kubelet ends those when it starts."""

import json
from collections.abc import Iterable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import budgets, nodes
from kubewright.remote.api import Api, Object
from kubewright.spec.go_values import percentage, quantity

MIB = 1 << 20


def refuse_evictions(api: Api, node: Object, kubelet: Mapping[str, Any]) -> None:
    """`kubelet` is the configuration that the node is about to get."""
    name, status = node["metadata"]["name"], node.get("status", {})
    if "allocatable" not in status:
        return
    after = dict(_allocatable(status["capacity"], kubelet))
    if not (shrinking := [each for each in after if after[each] < _amount(status["allocatable"], each)]):
        return
    pods = budgets.pods_on(api, name)
    specs = [pod["spec"] for pod in pods if pod["status"]["phase"] not in ("Succeeded", "Failed")]
    for resource in shrinking:
        needs = {"request": _total(_requests(spec, resource) for spec in specs)}
        needs |= {"use": _memory_in_use(api, name)} if resource == "memory" else {}
        for verb, amount in needs.items():
            if amount > max(after[resource], Fraction()):
                raise Diagnosis(
                    name,
                    "pods-would-not-fit",
                    f"its pods {verb} {_shown(amount, resource)} of {resource}, and its new kubelet settings leave "
                    f"them {_shown(after[resource], resource)}, so its kubelet was left as it is",
                    fix="move some pods to other nodes, or reserve less in the pool's `kubelet`, where "
                    "`kubeReserved: {}` switches the defaults off; then run `pulumi up` again",
                )


def _allocatable(capacity: Mapping[str, str], kubelet: Mapping[str, Any]) -> Iterator[tuple[str, Fraction]]:
    def left(resource: str) -> Fraction:
        reserved = (_amount(kubelet.get(key) or {}, resource) for key in ("kubeReserved", "systemReserved"))
        return _amount(capacity, resource) - _total(reserved)

    if not kubelet.get("reservedSystemCPUs"):  # It comes with a drain if a policy uses it, and overrides both.
        yield "cpu", left("cpu")
    defaults = "evictionHard" not in kubelet or kubelet.get("mergeDefaultEvictionSettings")
    hard = {**({"memory.available": "100Mi"} if defaults else {}), **(kubelet.get("evictionHard") or {})}
    share = percentage(hard.get("memory.available", ""))
    # 100% switches a threshold off, as 0% does.
    margin = _amount(hard, "memory.available") + _amount(capacity, "memory") * Fraction((share or 0) % 100) / 100
    huge_pages = _total(_amount(capacity, each) for each in capacity if each.startswith("hugepages-"))
    yield "memory", left("memory") - margin - huge_pages


def _requests(pod: Object, resource: str) -> Fraction:
    """As the kubelet admits it: sidecars run beside all that starts after them, other init containers alone."""

    def of(part: Object) -> Fraction:
        return _amount(part.get("resources", {}).get("requests", {}), resource)

    sidecars = peak = Fraction()
    for container in pod.get("initContainers", ()):
        peak = max(peak, sidecars + of(container))
        sidecars += of(container) if container.get("restartPolicy") == "Always" else 0
    whole = of(pod) or max(peak, sidecars + _total(map(of, pod["containers"])))
    return whole + _amount(pod.get("overhead", {}), resource)


def _memory_in_use(api: Api, name: str) -> Fraction:
    """Nothing, if the kubelet does not answer."""
    status, text = api.request("GET", f"{nodes.node_path(name)}/proxy/stats/summary?only_cpu_and_memory=true")
    groups = json.loads(text)["node"].get("systemContainers", ()) if status == 200 else ()
    return _total(each.get("memory", {}).get("workingSetBytes", 0) for each in groups if each["name"] == "pods")


def _amount(amounts: Mapping[str, str], resource: str) -> Fraction:
    return quantity(amounts.get(resource, 0)) or Fraction()


def _total(amounts: Iterable[Fraction]) -> Fraction:
    return sum(amounts, Fraction())


def _shown(amount: Fraction, resource: str) -> str:
    return f"{max(round(amount * 1000), 0)}m" if resource == "cpu" else f"{max(round(amount / MIB), 0)}Mi"
