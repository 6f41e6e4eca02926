"""Whether a live cluster enforces the NetworkPolicies that it holds."""

import hashlib
from collections.abc import Iterator

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.live.stack import LiveCluster
from kubewright.remote.api import Api, path_of, until
from kubewright.render import network_policy, rbac
from kubewright.steps.stored_cluster import network_policies

COMPILED = f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps/{rbac.COMPILED_POLICIES}"
#: Longer than one controller takes to step in for another.
COMPILE_SECONDS = 5


def problems(cluster: LiveCluster, api: Api) -> Iterator[Diagnosis]:
    if not (held := network_policies(api)):
        return
    if cluster.prior.smoke_test and cluster.prior.smoke_test.policy == "ignored":
        cause, fix = "the release that built this cluster did not enforce them", "run `kubewright plan` and `pulumi up`"
    elif api.get(path_of(network_policy.refusal()[-1])):
        cause, fix = network_policy.NOT_ENFORCED, f"{network_policy.FIX}; or delete them"
    elif api.get(COMPILED) and not until(COMPILE_SECONDS, lambda: _are_compiled(api)):
        cause = "their last change has not been compiled for the nodes"
        fix = f"fix what the journal of {network_policy.COMPILER} on a controller names"
    else:
        return
    seen = "it has NetworkPolicies that are not enforced"
    yield Diagnosis(cluster.name, "policy-not-enforced", seen, cause=cause, fix=fix, evidence="\n".join(held))


def _are_compiled(api: Api) -> bool:
    """This follows `content` in the agent's netpol package."""
    listed = (each["metadata"] for each in api.get(network_policy.POLICIES)["items"])
    versions = " ".join(sorted(f"{each['uid']}/{each['generation']}" for each in listed))
    compiled: str | None = (api.get(COMPILED) or {}).get("data", {}).get("policies")
    return compiled == hashlib.sha256(versions.encode()).hexdigest()
