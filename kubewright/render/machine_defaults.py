"""What a machine with its own kernel gets. A container has its host's memory, limits and power button."""

import math
from collections.abc import Mapping
from typing import Any

from kubewright.render import units
from kubewright.render.files import File
from kubewright.render.view import View
from kubewright.spec import go_values

SYSTEM_RESERVED = {"cpu": "100m", "memory": "256Mi"}
#: A controller's programs are no pods, so the scheduler would count their memory as free.
KUBE_RESERVED = {"worker": {"cpu": "100m", "memory": "256Mi"}, "control-plane": {"cpu": "250m", "memory": "768Mi"}}
SHUTDOWN = {"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s"}
#: The settings of each group must agree with each other, so a user who gives one gets no default for the rest.
RESERVATION_KEYS = {"kubeReserved", "systemReserved", "reservedSystemCPUs", "reservedMemory"}
SHUTDOWN_KEYS = {*SHUTDOWN, "shutdownGracePeriodByPodPriority"}
#: An emulated controller misses the usual times, and each new leader's start makes it slower still.
EMULATED_LEASE = {
    "leader-elect-lease-duration": "60s",
    "leader-elect-renew-deadline": "50s",
    "leader-elect-retry-period": "10s",
}
EMULATED_ETCD = {"heartbeat-interval": "500", "election-timeout": "5000"}
#: There every request counts as slow, and the warnings, like the watches' progress reports, slow the next ones down.
EMULATED_ETCD_LOAD = {"log-level": "error", "watch-progress-notify-interval": "60s"}
EMULATED_WEIGHT = "CPUWeight=5000"
INOTIFY, INOTIFY_INSTANCES = "/proc/sys/fs/inotify/max_user_instances", 8192
#: Its name sorts after that of Ubuntu's unattended-upgrades, which sets 30 s.
LOGIND = "/etc/systemd/logind.conf.d/zz-kubewright.conf"


def kubelet_settings(view: View) -> dict[str, Any]:
    if view.facts["container"]:
        return {}
    own, settings = view.spec.kubelet_of(view.pool), dict[str, Any]()
    if not RESERVATION_KEYS & own.keys():
        settings |= {"kubeReserved": KUBE_RESERVED[view.node.role], "systemReserved": SYSTEM_RESERVED}
    gates = own.get("featureGates", {})
    if not SHUTDOWN_KEYS & own.keys() and gates.get("GracefulNodeShutdown", gates.get("AllBeta", True)):
        settings |= SHUTDOWN
    return settings


def if_emulated(view: View, flags: Mapping[str, str], own: Mapping[str, str]) -> Mapping[str, str]:
    """Like the settings above, they come as a group or not at all."""
    return flags if view.facts.get("emulated") and not flags.keys() & own.keys() else {}


def logind(kubelet: Mapping[str, Any]) -> File:
    """Lets the kubelet delay a shutdown for as long as its settings say."""
    by_priority = (each for each in kubelet.get("shutdownGracePeriodByPodPriority", ()) if isinstance(each, Mapping))
    seconds = sum(it for each in by_priority if isinstance(it := each.get("shutdownGracePeriodSeconds"), int))
    seconds += math.ceil(go_values.seconds(kubelet.get("shutdownGracePeriod", "0")) or 0)
    return File(LOGIND, "[Login]\n" + (f"InhibitDelayMaxSec={seconds}\n" if seconds > 0 else ""))


def before_kubelet(view: View) -> list[str]:
    """Not in sysctl.d, where it would lower a higher value."""
    script = f"[ $$(cat {INOTIFY}) -ge {INOTIFY_INSTANCES} ] || echo {INOTIFY_INSTANCES} >{INOTIFY}"
    return [] if view.facts["container"] else [f"ExecStartPre=-/bin/sh -c '{script}'"]


def oom_protection(view: View) -> list[str]:
    """Below Guaranteed pods, which have -997."""
    return [] if view.facts["container"] else ["OOMScoreAdjust=-998"]


def before_its_clients(view: View) -> list[str]:
    """For etcd and the API server. Their clients' retries would keep an emulated one from ever starting."""
    return [EMULATED_WEIGHT] if view.facts.get("emulated") else []


def sshd_beside_them(view: View) -> list[File]:
    """Or they would keep kubewright from logging in. Distributions name its unit either way."""
    names = ("ssh", "sshd") if view.facts.get("emulated") and view.node.role != "worker" else ()
    return [
        File(f"{units.FOLDER}/{name}.service.d/kubewright.conf", f"[Service]\n{EMULATED_WEIGHT}\n") for name in names
    ]
