"""Which keys of a cluster file each of a node's programs reads, and the file with only some of them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from kubewright.spec.flags import PROGRAMS
from kubewright.spec.model import Dns, Spec
from kubewright.spec.pool_keys import Node
from kubewright.spec.problems import Key

#: The kubelet judges these by the cgroups of the machine that it runs on.
OF_THE_HOST = ("failCgroupV1", "singleProcessOOMKill")
_GATES: Key = ("kubernetes", "feature_gates")


def programs(node: Node) -> list[str]:
    with_pods = ["kubelet", "kube-proxy", "containerd"] if node.role != "etcd" else []
    control = [*PROGRAMS, "coredns"] if node.role == "control-plane" else []
    return [*with_pods, *control, *(["etcd"] if node.runs_etcd else [])]


def _places(pool: str, program: str) -> list[Key]:
    if program in PROGRAMS:
        sections = ("oidc", "audit_policy", "pod_security") if program == "kube-apiserver" else ()
        return [*(("kubernetes", name) for name in (PROGRAMS[program], *sections)), _GATES]
    places: dict[str, list[Key]] = {
        "kubelet": [("pools", pool, "kubelet"), ("kubernetes", "kubelet"), _GATES],
        "kube-proxy": [("kubernetes", "kube_proxy"), _GATES],
        "containerd": [("pools", pool, "containerd"), ("containerd",)],
        "etcd": [("etcd", "flags")],
        "coredns": [("dns", "extra_plugins"), ("dns", "extra_servers")],
    }
    return places[program]


def _at(value: Any, key: Key) -> Any:
    """In a spec, or in its record."""
    for part in key:
        value = value.get(part) if isinstance(value, Mapping) else getattr(value, str(part), None)
    return value


def inputs(record: Mapping[str, Any], pool: str, program: str) -> list[object]:
    """All that a program's verdict depends on. An earlier release's record lacks keys that are empty now."""
    more: list[Key] = [("kubernetes", "version")] if program.startswith("kube") else []
    more += [("pools", pool, "files")] if program in PROGRAMS else []
    return [_at(record, key) or None for key in (*_places(pool, program), *more)]


def of(spec: Spec, pool: str, program: str) -> Iterator[tuple[Key, object]]:
    """Each setting that can be refused by itself."""
    for place in _places(pool, program):
        if not isinstance(found := _at(spec, place), Mapping):
            yield from [(place, found)] if found else []
            continue
        for name, value in found.items():
            if isinstance(value, Mapping):
                yield from (((*place, name, part), each) for part, each in value.items())
            elif name not in OF_THE_HOST:
                yield (*place, name), value


def only(spec: Spec, settings: Mapping[Key, object]) -> Spec:
    """With no other flags or settings than these."""
    tree: dict[Any, Any] = {"kubernetes": {}, "pools": {}, "containerd": {}, "etcd": {"flags": {}}, "dns": {}}
    for (*way, last), value in settings.items():
        branch = tree
        for part in way:
            branch = branch.setdefault(part, {})
        branch[last] = value
    blank: dict[str, Any] = dict.fromkeys(("oidc", "audit_policy", "pod_security"))
    blank |= {key: {} for key in ("kubelet", "kube_proxy", "feature_gates", *PROGRAMS.values())}
    of_pool: dict[str, Any] = {"kubelet": {}, "containerd": {}}
    return replace(
        spec,
        kubernetes=replace(spec.kubernetes, **(blank | tree["kubernetes"])),
        pools={name: replace(pool, **(of_pool | tree["pools"].get(name, {}))) for name, pool in spec.pools.items()},
        containerd=tree["containerd"],
        runtime_classes={},
        etcd=replace(spec.etcd, **tree["etcd"]),
        dns=Dns(**tree["dns"]),
    )
