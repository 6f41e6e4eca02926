"""What a kubelet finds wrong with its settings only once it runs on a node, and what cannot work in this cluster."""

import re
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

from kubewright.base import layout
from kubewright.spec import go_values, kubelet
from kubewright.spec.flags import CONTENT_TYPES, http2_problem
from kubewright.spec.go_values import percentage, quantity
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, closest, quoted

Settings = Mapping[str, Any]
Found = Iterator[tuple[Key, str]]

#: A /24 without its first, its last and its gateway's address.
POD_ADDRESSES = 253
LOWEST = {"podPidsLimit": -1, "nodeStatusMaxImages": -1, "oomScoreAdj": -1000, "evictionMaxPodGracePeriod": -(2**31)}
CHOICES = {
    "cpuManagerPolicy": ("none", "static"),
    "memoryManagerPolicy": ("None", "Static"),
    "topologyManagerPolicy": ("none", "best-effort", "restricted", "single-numa-node"),
    "topologyManagerScope": ("container", "pod"),
    "configMapAndSecretChangeDetectionStrategy": ("Get", "Cache", "Watch"),
    "contentType": CONTENT_TYPES,
}
RESERVATIONS = ("kubeReserved", "systemReserved")
RESOURCES = ("cpu", "memory", "ephemeral-storage", "pid")
SIGNALS = (
    *(f"{name}.available" for name in ("memory", "allocatableMemory", "pid")),
    *(f"{disk}fs.{what}" for disk in ("node", "image", "container") for what in ("available", "inodesFree")),
)
#: With these, a threshold is switched off.
NO_THRESHOLD = ("0%", "100%")
#: The last minor release whose options are all known here, and each option's last one as alpha.
OPTIONS_KNOWN = 37
CPU_OPTIONS = {
    "full-pcpus-only": 0,
    "distribute-cpus-across-numa": 32,
    "strict-cpu-reservation": 32,
    "prefer-align-cpus-by-uncorecache": 33,
    "align-by-socket": OPTIONS_KNOWN,
    "distribute-cpus-across-cores": OPTIONS_KNOWN,
}
TOPOLOGY_OPTIONS = ("prefer-closest-numa-nodes", "max-allowable-numa-nodes")
_SYSCTL_WORD = "[a-z0-9](?:[-_a-z0-9]*[a-z0-9])?"
_SYSCTL = re.compile(rf"(?:{_SYSCTL_WORD}[./])*(?:(?:[a-z0-9][-_a-z0-9]*)?\*|{_SYSCTL_WORD})")
_NAMESPACED = re.compile(
    r"(?:net|fs\.mqueue|user)\..*|kernel\.(?:sem|domainname|shm(?:all|max|mni|_rmid_forced)?|msg(?:max|mnb|mni)?)\*?"
)
_QUANTITY = "write one like 512Mi, 1G or 100m"


def check(spec: Spec, report: Report) -> None:
    for name, pool in spec.pools.items():
        shared: Key = ("kubernetes", "kubelet")
        own: Key = ("pools", name, "kubelet")
        if pool.role == "etcd" or not report.read(shared, own):
            continue
        settings = spec.kubelet_of(pool)
        for key, message in (found for rule in RULES for found in rule(spec, settings)):
            place = own if report.given((*own, *key)) or not report.given((*shared, *key)) else shared
            report.add((*place, *key), message)


def _one_of(word: str, known: tuple[str, ...]) -> str:
    return f"did you mean {guess}?" if (guess := closest(word, known)) else f"use one of {', '.join(known)}"


def _single_values(spec: Spec, settings: Settings) -> Found:
    for name, value in settings.items():
        if kubelet.TYPES.get(name) is int and value < LOWEST.get(name, 0):
            yield (name,), f"{value} is too low, give {LOWEST.get(name, 0)} or more"
        if name in CHOICES and value and value not in CHOICES[name]:
            yield (name,), f"{quoted(value)} is not a choice, {_one_of(value, CHOICES[name])}"
    if (size := settings.get("containerLogMaxSize")) and quantity(size) is None:
        yield ("containerLogMaxSize",), f"{quoted(size)} is not a quantity, write one like 10Mi"
    for index, pattern in enumerate(settings.get("allowedUnsafeSysctls", ())):
        if not (_SYSCTL.fullmatch(pattern) and _NAMESPACED.fullmatch(pattern.replace("/", "."))):
            fix = "use net.*, fs.mqueue.*, kernel.shm*, kernel.msg*, kernel.sem or one of what they cover"
            yield ("allowedUnsafeSysctls", index), f"{quoted(pattern)} is not a sysctl of a pod's own, {fix}"
    if problem := http2_problem(settings.get("tlsCipherSuites", ()), settings.get("tlsMinVersion")):
        yield ("tlsCipherSuites",), problem


def _in_this_cluster(spec: Spec, settings: Settings) -> Found:
    if settings.get("maxPods", 0) > POD_ADDRESSES and spec.network.plugin not in ("calico", "none"):
        yield ("maxPods",), f"is more than a node's /24 has addresses for, give {POD_ADDRESSES} at most"
    taken = (layout.KUBELET_PORT, layout.BALANCER_PORT, 22, 10248, 10249, layout.PROXY_HEALTH_PORT)
    if settings.get("readOnlyPort") in taken:
        yield ("readOnlyPort",), "is a port that every node uses already, give 10255 or remove it"
    policy = "imagePullCredentialsVerificationPolicy"
    if settings.get(policy) == "AlwaysVerify":
        fix = "use NeverVerifyPreloadedImages"
        yield (policy,), f"would stop DNS and all else whose image is loaded on the nodes and not pulled, {fix}"


def _reservations(spec: Spec, settings: Settings) -> Found:
    for field in RESERVATIONS:
        for name, text in settings.get(field, {}).items():
            if name not in RESOURCES:
                yield (field, name), f"cannot be reserved, {_one_of(name, RESOURCES)}"
            elif (amount := quantity(text)) is None or amount < 0:
                yield (field, name), f"{quoted(text)} is not a quantity of 0 or more, {_QUANTITY}"
            elif name != "cpu" and 0 < amount < 1000 and text.endswith("m"):
                yield (field, name), f"{text} is in thousandths and so reserves nothing, write {text[:-1]}Mi"
            elif name == "cpu" and amount >= 1000:
                yield (field, name), f"{text} is more cores than a node has, write one like 500m or 2"
    for name, text in settings.get("qosReserved", {}).items():
        if name != "memory" or not re.fullmatch("(?:100|[0-9]{1,2})%", text):
            yield ("qosReserved", name), "is not a share of memory, write one like `memory: 50%`"


def _eviction(spec: Spec, settings: Settings) -> Found:
    for field in ("evictionHard", "evictionSoft", "evictionMinimumReclaim", "evictionSoftGracePeriod"):
        for signal, text in settings.get(field, {}).items():
            key = (field, signal)
            if signal not in SIGNALS:
                yield key, f"is not an eviction signal, {_one_of(signal, SIGNALS)}"
            elif field == "evictionSoftGracePeriod":
                if (seconds := go_values.seconds(text)) is None or seconds < 0:
                    yield key, f"{quoted(text)} is not a duration, write one like 90s or 1m30s"
            elif not _is_threshold(text, to_reclaim=field == "evictionMinimumReclaim"):
                yield key, f"{quoted(text)} is not a positive quantity or a percentage, write one like 500Mi or 10%"
            elif field == "evictionSoft" and text not in NO_THRESHOLD:
                periods = settings.get("evictionSoftGracePeriod", {})
                if signal not in periods and all(each in SIGNALS for each in periods):
                    yield key, f"has no grace period, add `evictionSoftGracePeriod: {{{signal}: 1m30s}}`"


def _is_threshold(text: str, to_reclaim: bool) -> bool:
    if (share := percentage(text)) is not None:
        return share > 0 if to_reclaim else 0 <= share <= 100
    amount = quantity(text)
    return amount is not None and (amount >= 0 if to_reclaim else amount > 0)


def _reserved(settings: Settings, resource: str) -> Fraction | None:
    amounts = [quantity(settings.get(field, {}).get(resource, 0)) for field in RESERVATIONS]
    return None if None in amounts else sum(filter(None, amounts), Fraction())


def _cpu_manager(spec: Spec, settings: Settings) -> Found:
    policy, options = settings.get("cpuManagerPolicy") or "none", settings.get("cpuManagerPolicyOptions", {})
    if policy == "static" and not settings.get("reservedSystemCPUs") and _reserved(settings, "cpu") == 0:
        fix = "set `reservedSystemCPUs`, or `cpu` in `kubeReserved` or `systemReserved`"
        yield ("cpuManagerPolicy",), f"static needs CPUs that are reserved for the system, {fix}"
    if options and policy == "none":
        yield ("cpuManagerPolicyOptions",), "has no policy to apply to, set `cpuManagerPolicy: static` or remove it"
    minor, gates = spec.kubernetes.minor, settings.get("featureGates", {})
    for name, text in options.items():
        key = ("cpuManagerPolicyOptions", name)
        if name not in CPU_OPTIONS:
            if minor <= OPTIONS_KNOWN:
                yield key, f"is not an option, {_one_of(name, tuple(CPU_OPTIONS))}"
        elif go_values.boolean(text) is None:
            yield key, f"{quoted(text)} is not a boolean, write true or false"
        elif minor <= CPU_OPTIONS[name] and not gates.get("CPUManagerPolicyAlphaOptions", gates.get("AllAlpha")):
            yield key, "is alpha in this release, add `featureGates: {CPUManagerPolicyAlphaOptions: true}`"


def _topology_manager(spec: Spec, settings: Settings) -> Found:
    if settings.get("topologyManagerPolicy", "none") == "none":
        return
    for name, text in settings.get("topologyManagerPolicyOptions", {}).items():
        key = ("topologyManagerPolicyOptions", name)
        if name not in TOPOLOGY_OPTIONS and spec.kubernetes.minor <= OPTIONS_KNOWN:
            yield key, f"is not an option, {_one_of(name, TOPOLOGY_OPTIONS)}"
        elif name == "prefer-closest-numa-nodes" and go_values.boolean(text) is None:
            yield key, f"{quoted(text)} is not a boolean, write true or false"
        elif name == "max-allowable-numa-nodes" and not (re.fullmatch("[0-9]{1,9}", text) and int(text) >= 8):
            yield key, f"{quoted(text)} is not a whole number of 8 or more, give one"


def _memory_manager(spec: Spec, settings: Settings) -> Found:
    if settings.get("memoryManagerPolicy") != "Static":
        return
    limits = [each.get("limits") for each in settings.get("reservedMemory", ()) if isinstance(each, Mapping)]
    amounts = [quantity(each.get("memory", 0)) for each in limits if isinstance(each, Mapping)]
    if not amounts:
        fix = "add `reservedMemory: [{numaNode: 0, limits: {memory: ...}}]`"
        yield ("memoryManagerPolicy",), f"Static needs memory that is reserved for the system, {fix}"
        return
    # A threshold that is left out is the default, or beside other thresholds none.
    hard, reserved = settings.get("evictionHard", {}), _reserved(settings, "memory")
    unset = ["100Mi", *(["0"] if hard and not spec.in_containers else [])]
    margins = [quantity(text) for text in ([hard["memory.available"]] if "memory.available" in hard else unset)]
    if reserved is None or None in amounts or None in margins:
        return
    wanted = [reserved + (margin or 0) for margin in margins]
    if sum(filter(None, amounts)) not in wanted:
        parts = "the memory of `kubeReserved`, `systemReserved` and `evictionHard`"
        yield ("reservedMemory",), f"does not add up to {parts}, make it {float(wanted[-1] / 2**20):.10g}Mi in all"


RULES = (_single_values, _in_this_cluster, _reservations, _eviction, _cpu_manager, _topology_manager, _memory_manager)
