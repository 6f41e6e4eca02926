"""Puts one cluster's resources from another state of the stack in the place of a state's own."""

import graphlib
import json
from typing import Any

from kubewright.base.errors import Failure
from kubewright.state.export import SECRET, Export, provider_of

Resource = dict[str, Any]


def with_cluster_of(present: Export, other: Export, cluster_id: str) -> Export:
    """The rest of the user's program stays as `present` has it."""
    # The stack may have been renamed in between.
    old, new = ("urn:pulumi:{}::{}::".format(*each.stack_and_project) for each in (other, present))
    other = Export(json.loads(json.dumps(other.exported).replace(old, new)))
    replaced = present.resources_of(cluster_id)
    held = {urn: each for urn, each in present.resources.items() if urn not in replaced}
    deployment = {
        **present.exported["deployment"],
        "secrets_providers": other.exported["deployment"]["secrets_providers"],
    }
    if other.secrets_provider != present.secrets_provider:
        held = {urn: _without_secrets(each) for urn, each in held.items()}
    for urn, each in other.resources_of(cluster_id).items():
        held[urn] = each
        if provider := provider_of(each):
            held.setdefault(provider, other.resources[provider])
    held = {urn: _tied_within(each, held) for urn, each in held.items()}
    order = graphlib.TopologicalSorter({urn: _needs(each) for urn, each in held.items()}).static_order()
    # What a replacement has yet to delete shares its URN with its successor.
    doomed = [each for each in deployment["resources"] if each.get("delete") and each["urn"] not in replaced]
    deployment["resources"] = [*(held[urn] for urn in order), *(_tied_within(each, held) for each in doomed)]
    deployment.pop("pending_operations", None)
    return Export({**present.exported, "deployment": deployment})


def _without_secrets(each: Resource) -> Resource:
    """One state has one secrets provider. A component's outputs come back with the next update."""
    each = each if each["custom"] else {**each, "outputs": {}}
    if SECRET[1] in json.dumps(each):
        raise Failure(
            f"the cluster's newest state has another secrets provider than this one, under which {each['urn']} has "
            "secrets; import a state from after `pulumi stack change-secrets-provider`, and run this again"
        )
    return each


def _tied_within(each: Resource, held: dict[str, Resource]) -> Resource:
    tied = {**each, "dependencies": [urn for urn in each.get("dependencies") or () if urn in held]}
    by_property = each.get("propertyDependencies") or {}
    tied["propertyDependencies"] = {key: [it for it in urns or () if it in held] for key, urns in by_property.items()}
    if provider := provider_of(each):
        tied["provider"] = f"{provider}::{held[provider]['id']}"
    return {key: value for key, value in tied.items() if key != "deletedWith" or value in held}


def _needs(each: Resource) -> list[str]:
    by_property = (urn for urns in each["propertyDependencies"].values() for urn in urns)
    single = (each.get("parent"), each.get("deletedWith"), provider_of(each))
    return [*filter(None, single), *each["dependencies"], *by_property]
