"""Settings of etcd, kube-proxy, containerd and Pod Security that their programs take, but that break the cluster."""

import re
import tomllib
from collections.abc import Iterator, Mapping

from kubewright.spec import etcd_flags, flags, go_values
from kubewright.spec.containerd import RUNC_SHIM, RUNTIMES
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, closest, quoted

Found = Iterator[tuple[Key, str]]


def check(spec: Spec, report: Report) -> None:
    for rule in (_etcd, _kube_proxy, _runtime_classes, _drop_ins, _pod_security, _restarts):
        for key, message in rule(spec):
            report.add(key, message)


def _etcd(spec: Spec) -> Found:
    given = spec.etcd.flags
    for flag, lowest in etcd_flags.LOWEST.items():
        if re.fullmatch("[0-9]{1,18}", given.get(flag, "")) and int(given[flag]) < lowest:
            yield ("etcd", "flags", flag), f"would refuse requests that the API server sends, give {lowest} or more"
    for flag, choices in etcd_flags.CHOICES.items():
        if given.get(flag, choices[0]) not in choices:
            yield ("etcd", "flags", flag), f"{quoted(given[flag])} is not a choice, use {' or '.join(choices)}"
    retention = given.get("auto-compaction-retention", "0")
    if retention.startswith("-") or not (retention.isdecimal() or _is_duration(retention)):
        fix = "write one like 1h, or a number of revisions"
        yield ("etcd", "flags", "auto-compaction-retention"), f"{quoted(retention)} is not a duration, {fix}"
    suites, needed = given.get("cipher-suites", "").split(","), flags.HTTP2_SUITES[0]
    if "cipher-suites" in given:
        if weak := [suite for suite in suites if not re.fullmatch(etcd_flags.CIPHER_SUITE, suite)]:
            yield (
                ("etcd", "flags", "cipher-suites"),
                f"{quoted(weak[0])} is not a suite of HTTP/2, use one like {needed}",
            )
        elif needed not in suites:
            yield ("etcd", "flags", "cipher-suites"), f"lacks the suite that its certificates need, add {needed}"


def _kube_proxy(spec: Spec) -> Found:
    settings, mode, key = spec.kubernetes.kube_proxy, spec.kubernetes.proxy_mode, ("kubernetes", "kube_proxy")
    connection, conntrack = settings.get("clientConnection"), settings.get("conntrack")
    if isinstance(connection, Mapping) and "kubeconfig" in connection:
        yield (*key, "clientConnection", "kubeconfig"), flags.reserved(None)
    for other in {"nftables", "iptables"}.intersection(settings) - {mode}:
        yield (*key, other), f"would be ignored, since `kubernetes.proxy_mode` is {mode}, move its fields to `{mode}`"
    if spec.in_containers and isinstance(conntrack, Mapping):
        for name in (name for name in ("maxPerCore", "min") if conntrack.get(name)):
            yield (*key, "conntrack", name), "sizes a table that containers share with this machine, remove it"
    for name in (mode, "conntrack"):
        for field, value in part.items() if isinstance(part := settings.get(name), Mapping) else ():
            if field.endswith(("Period", "Timeout")) and not (isinstance(value, str) and _is_duration(value)):
                yield (*key, name, field), f"{quoted(value)} is not a duration, write one like 30s or 0s"


def _is_duration(text: str) -> bool:
    return go_values.seconds(text) is not None


def _runtime_classes(spec: Spec) -> Found:
    pools = [name for name, pool in spec.pools.items() if pool.role != "etcd"] + [*spec.pool_stacks]
    for name, runtime in spec.runtime_classes.items():
        key = ("runtime_classes", name)
        if name == "runc":
            yield key, "is the handler of pods that name no class, choose another name"
        if runtime.binary and runtime.runtime_type != RUNC_SHIM:
            yield (*key, "binary"), f"is for {RUNC_SHIM} only, remove it and give that shim's options in `containerd`"
        for index, pool in enumerate(runtime.pools):
            if pool not in pools:
                fix = f"did you mean {guess}?" if (guess := closest(pool, pools)) else f"use one of {', '.join(pools)}"
                yield (*key, "pools", index), f"{quoted(pool)} is not a pool that runs pods, {fix}"


def _drop_ins(spec: Spec) -> Found:
    """containerd would merge the two, and the class would then run something other than what its keys say."""
    for pool_name, pool in spec.pools.items():
        places: dict[Key, str] = {("containerd", name): text for name, text in spec.containerd.items()}
        places |= {("pools", pool_name, "containerd", name): text for name, text in pool.containerd.items()}
        for key, text in places.items():
            for name in spec.runtime_classes_of(pool_name):
                table = tomllib.loads(text)
                for part in (*RUNTIMES, name):
                    table = found if isinstance(found := table.get(part), dict) else {}
                if "runtime_type" in table:
                    yield key, f"sets the shim of {name}, move that to `runtime_classes.{name}.runtime_type`"


def _restarts(spec: Spec) -> Found:
    for name, node in {node.pool: node for node in spec.nodes}.items():
        runs = {"etcd": node.runs_etcd, **dict.fromkeys(flags.PROGRAMS, node.role == "control-plane")}
        runs |= dict.fromkeys(("containerd", "kubelet", "kube-proxy"), node.role != "etcd")
        for index, file in enumerate(spec.pools[name].files):
            key = ("pools", name, "files", index, "restart")
            for unit in file.restart:
                if unit.startswith("kubewright-"):
                    yield key, f"names {unit} which restarts when its own files or drop-ins change, remove it"
                elif not runs.get(unit.removesuffix(".service"), True):
                    yield key, f"names {unit} which these nodes do not run, remove it"


def _pod_security(spec: Spec) -> Found:
    if not spec.kubernetes.pod_security:
        return
    given, key = spec.kubernetes.api_server_flags, ("kubernetes", "api_server_flags")
    if "admission-control-config-file" in given:
        fix = "configure PodSecurity in that file and remove `kubernetes.pod_security`"
        yield (*key, "admission-control-config-file"), f"would replace the file of `kubernetes.pod_security`, {fix}"
    if "PodSecurity" in map(str.strip, given.get("disable-admission-plugins", "").split(",")):
        yield (*key, "disable-admission-plugins"), "switches off `kubernetes.pod_security`, remove one of them"
