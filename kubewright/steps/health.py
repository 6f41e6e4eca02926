"""Looks at a cluster's health and its needs of upkeep, for the reconciler. It is no step, and changes nothing."""

import contextlib
import datetime
import time
from collections.abc import Mapping
from typing import Any

from kubewright.base import layout
from kubewright.base.errors import Failure
from kubewright.lifecycle.reconciler.seen import EXEMPT, Database, Health, Needs, Power, SeenNode
from kubewright.remote import etcd, last_update, local_volumes, nodes
from kubewright.remote.api import conditions
from kubewright.remote.last_update import Answers
from kubewright.steps import observe_nodes, power
from kubewright.steps.stored_cluster import StoredCluster

OF_MACHINE: dict[Power | None, str] = {
    "off": "its machine is off",
    "gone": "its machine is gone",
    "error": "its server is in ERROR",
}
OF_PROGRAM = {"etcd": "its etcd does not serve", "api": "its API server does not serve"}


def observe(cluster: StoredCluster) -> Health:
    prior, api_answers, listed, volumes = cluster.prior, False, dict[str, Any](), {}
    names, powers = [name for name in prior.leaves if name in cluster.targets], power.states(prior)
    with last_update.asking(cluster.servers, cluster.login, prior.cluster_id or "", "health") as answers:
        broken = {name: OF_PROGRAM[program] for name, program in reversed(answers.all("broken"))}
        broken |= dict.fromkeys(_out_of_reach(cluster, answers), "another member cannot reach its etcd")

    def fault(name: str) -> str:
        of_node = _of_node(listed.get(name)) if api_answers and prior.leaves[name].role != "etcd" else ""
        return OF_MACHINE.get(powers.get(name)) or of_node or broken.get(name, "")

    with contextlib.suppress(Failure), cluster.api(cluster.name, patience=0) as api:
        found = nodes.listed(api, prior.own_pool)
        if any(
            not nodes.is_ready(found.get(name)) or name in broken or powers.get(name) in OF_MACHINE for name in names
        ):
            volumes = local_volumes.by_node(api)
        api_answers, listed = True, found
    workers = (name for name in names if prior.nodes[name].is_worker and powers.get(name) not in ("off", "gone"))
    asked = (cluster.targets[name] for name in workers if fault(name) or name in prior.left_as_they_were)
    silent = answers.failures.keys() | observe_nodes.logins(asked, cluster.login).keys()

    def seen(name: str) -> SeenNode:
        node = listed.get(name)
        notes, ready = (node or {}).get("metadata", {}).get("annotations", {}), _ready(node)
        return SeenNode(
            fault=fault(name),
            since=_time(ready.get("lastTransitionTime")) if _of_node(node) else None,
            answers=name not in silent and powers.get(name) not in ("off", "gone"),
            power=powers.get(name),
            votes=name in prior.etcd_members and name in answers.shells and (name, "etcd") not in answers.all("broken"),
            exempt=EXEMPT in notes,
            cordoned=nodes.CORDONED in notes,
            volumes=volumes.get(name, ()),
        )

    return Health(time.time(), api_answers, {name: seen(name) for name in names}, answers.records)


def _out_of_reach(cluster: StoredCluster, answers: Answers) -> list[str]:
    """Of the members that take no login. One with no kubelet has no Node that would tell."""
    addresses = {it["address"]: it["target"]["name"] for it in cluster.endpoints if it["etcd"]}
    servers = [f"{address}:{layout.ETCD_PORT}" for address, name in addresses.items() if name in answers.failures]
    serving = [shell for name, shell in answers.shells.items() if name not in dict(answers.all("broken"))]
    with contextlib.suppress(Failure):
        said = serving[0].script("reach.sh", *servers) if servers and serving else []
        return [addresses[why.partition(":")[0]] for key, why in said if key == "closed"]
    return []


def _ready(node: Mapping[str, Any] | None) -> Mapping[str, str]:
    return next((each for each in conditions(node) if each["type"] == "Ready"), {})


def _of_node(node: Mapping[str, Any] | None) -> str:
    if node is None:
        return "it has no Node"
    return "" if nodes.is_ready(node) else "its kubelet is silent" if nodes.is_dead(node) else "it is not Ready"


def _time(text: str | None) -> float | None:
    return datetime.datetime.fromisoformat(text).timestamp() if text else None


def needs(cluster: StoredCluster) -> Needs:
    asked = cluster.on_every_machine(lambda shell: dict(shell.script("needs-reboot.sh")))
    reboots = [name for name, said in asked.items() if isinstance(said, dict) and said and name in cluster.prior.leaves]
    databases = []
    for member in cluster.etcd_members:
        with contextlib.suppress(Failure), cluster.connected(member["name"]) as shell:
            status = etcd.json_of(shell.run(*etcd.ETCDCTL, "endpoint", "status", "--write-out=json").stdout)[0][
                "Status"
            ]
            full = any("NOSPACE" in error for error in status.get("errors", ()))
            databases.append(Database(status["dbSize"], status["dbSizeInUse"], status["dbSizeQuota"], full))
    return Needs(reboots, databases)
