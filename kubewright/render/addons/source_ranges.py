"""Refuses a Service's source ranges where its load balancer would ignore them."""

from collections.abc import Mapping
from typing import Any

from kubewright.render.rbac import admission_policy

NAME = "kubewright-source-ranges"
ANNOTATION = "service.beta.kubernetes.io/load-balancer-source-ranges"
ANYWHERE = "0.0.0.0/0"
REASON = (
    "this cluster's load balancers come from Octavia's ovn provider, which ignores loadBalancerSourceRanges and"
    f" {ANNOTATION}, so everyone could connect. Remove the ranges, and limit who reaches all Services with"
    " openstack.service_cidrs in the cluster file"
)


def _ranges(service: str) -> str:
    """CEL for the ranges that the cloud controller reads of a Service: the field, or else the annotation."""
    return (
        f"{service}.spec.?type.orValue('') != 'LoadBalancer' || has({service}.spec.loadBalancerClass) ? [] :"
        f" (size({service}.spec.?loadBalancerSourceRanges.orValue([])) > 0 ? {service}.spec.loadBalancerSourceRanges :"
        f" {service}.metadata.?annotations[?'{ANNOTATION}'].orValue('').split(','))"
        ".map(each, each.trim()).filter(each, each != '')"
    )


_SERVICES = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["services"], "operations": ["CREATE", "UPDATE"]}
# A Service from before the policy must still be able to lose its finalizer.
_ALLOWED = (
    f"size(variables.ranges) == 0 || '{ANYWHERE}' in variables.ranges"
    " || (oldObject != null && variables.ranges == variables.earlier)"
)
OBJECTS = admission_policy(
    NAME,
    {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [_SERVICES]},
        "variables": [
            {"name": "ranges", "expression": _ranges("object")},
            {"name": "earlier", "expression": _ranges("oldObject")},
        ],
        "validations": [{"expression": _ALLOWED, "message": REASON}],
    },
)


def has_ranges(service: Mapping[str, Any]) -> bool:
    """For the Services that were there before the policy, which the API does not judge."""
    spec, annotations = service["spec"], service["metadata"].get("annotations", {})
    ranges = {
        each.strip() for each in spec.get("loadBalancerSourceRanges") or annotations.get(ANNOTATION, "").split(",")
    }
    ours = spec.get("type") == "LoadBalancer" and "loadBalancerClass" not in spec
    return ours and bool(ranges - {""}) and ANYWHERE not in ranges
