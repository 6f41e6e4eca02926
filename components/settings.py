"""A cluster's settings as a program gives them. It waits for their Outputs, since the checks need plain values."""

import inspect
import os
import re
import zlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pulumi
from pulumi.runtime import rpc
from pulumi.runtime.sync_await import _sync_await

from kubewright.artifacts import origin
from kubewright.base import placeholders
from kubewright.base.errors import Failure
from kubewright.lifecycle.reconciler import requests
from kubewright.spec.model import Spec
from kubewright.spec.outputs import SECRET_PLACES, Place, Takes, Walk, without_none
from kubewright.spec.problems import Key, dotted
from kubewright.state.engine import stack_name
from kubewright.state.pool_stacks import SeenCluster
from kubewright.state.prior import PriorState
from kubewright.steps import observe_pools, reconciler_request, release_check

#: Starts the name of the variable that holds a program's password, in the program and in the steps that need it.
PASSWORD = "KUBEWRIGHT_PASSWORD_"
#: The keys that name something that the cloud must have.
LOOKED_UP = {"network", "subnet", "router", "external_network", "security_groups", "image", "flavor"}
ROUTER_INTERFACE = "openstack:networking/routerInterface:RouterInterface"


@dataclass(frozen=True)
class Resolved:
    place: Place
    value: Any
    known: bool
    secret: bool
    #: The resources that it comes from.
    sources: Collection[pulumi.Resource]
    #: Whether one of them is yet to be made.
    pending: bool


class Settings:
    def __init__(
        self, cluster: str, given: Any, opts: pulumi.ResourceOptions | None, keywords: bool, of_pool: bool = False
    ) -> None:
        self._of_pool = of_pool
        self._cluster, self._keywords, self._problems = cluster, keywords, list[str]()
        self._given = Path(given) if isinstance(given, str | os.PathLike) else given
        found: list[tuple[Place, Any]] = []
        if not isinstance(self._given, Path):
            Walk(_is_output, lambda *each: found.append(each), self._refuse).settings(given)
        for place, _ in found:
            if place.rule.takes is Takes.PLAIN:
                self._refuse(place.key, f"decides {place.rule.decides}, so it cannot be an Output, give a plain value")
        self._raise_if_any()
        #: For a pool's file, once it is loaded.
        self.cluster: SeenCluster | None = None
        self._resolved, self._awaited, self._awaits_new = _sync_await(_resolve(found, opts))
        for each in self._resolved:
            if not self._is_unset(each) and (problem := _problem(each)):
                self._refuse(each.place.key, problem)
        self._raise_if_any()

    @property
    def sources(self) -> list[pulumi.Resource]:
        """What the cluster is made after, and deleted before."""
        return list(dict.fromkeys([*(it for each in self._resolved for it in each.sources), *self._awaited]))

    @property
    def pending(self) -> bool:
        """Whether this preview is yet to make one of those."""
        return self._awaits_new or any(each.pending for each in self._resolved)

    def unknown(self, built: bool) -> dict[int, bool]:
        """The positions of those Outputs, and whether each is secret, which a preview cannot always tell."""

        def is_new(each: Resolved) -> bool:
            """A preview knows a new network's name, and the cloud does not."""
            takes, key = each.place.rule.takes, each.place.key
            name = key[-1] if key[0] == "openstack" else key[2] if key[0] == "pools" else None
            may_wait = takes is Takes.ANY or (takes is Takes.UNTIL_BUILT and not built)
            return each.pending and name in LOOKED_UP and may_wait

        return {at: each.secret for at, each in enumerate(self._resolved) if not each.known or is_new(each)}

    def places(self, unknown: Collection[int]) -> list[Place]:
        return [self._resolved[at].place for at in unknown]

    def lacks_router_interface(self, unknown: Collection[int]) -> bool:
        """Whether the subnet is new, and nothing says when it is on its router."""
        keys = {place.key for place in self.places(unknown)}
        named = self._awaited or any(it.pulumi_resource_type == ROUTER_INTERFACE for it in self.sources)
        return bool(keys & {("openstack", "network"), ("openstack", "subnet")}) and not named

    def load(self, unknown: Mapping[int, bool], prior: PriorState, read_files: bool) -> Spec:
        def published(spec: Spec) -> Mapping[str, object]:
            if not self._of_pool:
                raise Failure("cluster: makes this a pool's file; give it to a `NodePool`, and not to a `Cluster`")
            self.cluster = self.cluster or observe_pools.cluster_of(spec, prior)
            return self.cluster.published.settings

        loaded = release_check.load(
            self._plain(unknown),
            pulumi.get_stack(),
            read_files=read_files,
            applied=prior.settings,
            running=prior.version,
            published=published,
        )
        if self._of_pool and not loaded.cluster:
            raise Failure("cluster: is missing; a `NodePool` needs it, with the kubeconfig of its pool")
        return origin.settled(
            requests.with_healed_machines(loaded, prior, reconciler_request.of(prior.cluster_id)), prior
        )

    def _plain(self, unknown: Mapping[int, bool]) -> Path | Mapping[str, object]:
        """For the loader. It sets the passwords' variables."""
        if isinstance(self._given, Path):
            return self._given
        numbered = enumerate(self._resolved)

        def replace(place: Place, _: object) -> Any:
            at, each = next(numbered)
            if at not in unknown and self._is_unset(each):
                return None
            value = placeholders.UnknownText(placeholders.UNKNOWN) if at in unknown else each.value
            if place.is_password:
                os.environ[variable := self._variable(place.key)] = value
                return variable
            if at in unknown and place.is_mapping:
                return {placeholders.UNKNOWN: value}
            return _hidden(value) if unknown.get(at, each.secret) else value

        settings: Mapping[str, object] = Walk(_is_output, replace, self._refuse).settings(self._given)
        return without_none(settings) if self._keywords else settings

    def _is_unset(self, each: Resolved) -> bool:
        return self._keywords and each.known and each.value is None and not each.place.is_in_chart_values

    def _variable(self, key: Key) -> str:
        words = f"{self._cluster} {dotted(key)}"
        # With the stack, since the Automation API runs several in one process.
        return f"{PASSWORD}{re.sub('[^A-Z0-9]+', '_', words.upper())}_{zlib.crc32((stack_name() + words).encode()):08X}"

    def _refuse(self, key: Key, message: str) -> None:
        self._problems.append(f"{dotted(key) if key else 'the settings'}: {message}")

    def _raise_if_any(self) -> None:
        if self._problems:
            raise Failure("\n".join(self._problems))


def _is_output(value: object) -> bool:
    return isinstance(value, pulumi.Output) or inspect.isawaitable(value)


async def _resolve(
    found: list[tuple[Place, Any]], opts: pulumi.ResourceOptions | None
) -> tuple[list[Resolved], list[pulumi.Resource], bool]:
    """Also what `depends_on` names, which the checks must find in place, and whether any of that is yet to be made."""
    resolved, outputs = [], {id(given): pulumi.Output.from_input(given) for _, given in found}
    for place, given in found:
        output = outputs[id(given)]
        known, secret = await output.is_known(), await output.is_secret()
        sources = await _expanded(await output.resources())
        value = _with_integers(await output.future())
        resolved.append(Resolved(place, value, known, secret, sources, await _any_new(sources)))
    named = await pulumi.Output.from_input(opts.depends_on if opts else None).future() or []
    awaited = await _expanded([named] if isinstance(named, pulumi.Resource) else named)
    return resolved, awaited, await _any_new(awaited)


async def _expanded(resources: Any) -> list[pulumi.Resource]:
    """With each component's resources in its place. It returns once all of them are done."""
    by_urn = await rpc._expand_dependencies(resources, None)
    return [by_urn[urn] for urn in sorted(by_urn)]


async def _any_new(resources: Collection[pulumi.Resource]) -> bool:
    own = [each for each in resources if isinstance(each, pulumi.CustomResource)]
    return pulumi.runtime.is_dry_run() and not all([await each.id.is_known() for each in own])


def _with_integers(value: Any) -> Any:
    """The engine has only floats."""
    if isinstance(value, Mapping):
        return {name: _with_integers(each) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [_with_integers(each) for each in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _problem(each: Resolved) -> str | None:
    takes = each.place.rule.takes
    if each.secret and takes is not Takes.SECRET:
        return (
            f"is a secret, and this key's value is shown in previews and stored in clear, use {SECRET_PLACES} for it,"
            " or `pulumi.Output.unsecret` if it may show"
        )
    if not each.known and not pulumi.runtime.is_dry_run():
        return "has no value, as its resource failed or was left out of this run, run a plain `pulumi up`"
    if not each.known and takes is Takes.KNOWN:
        return (
            "is not known until `up`, and the preview needs it to tell what changes, give a plain value, or make its"
            " resource in an earlier `up`"
        )
    is_text = isinstance(each.value, str) and each.value and not re.search("[\0\ud800-\udfff]", each.value)
    if each.known and each.place.is_password and not is_text:
        return "is empty or is not text, give the password as a string"
    if each.known and each.secret and each.place.key[0] == "pools" and not isinstance(each.value, str):
        return "is not text, give the file's content as a string"
    if each.known and each.secret and each.place.is_mapping and not isinstance(each.value, Mapping):
        return "is not a mapping, give one such as `config.require_secret_object(...)`"
    return None


def _hidden(value: Any) -> Any:
    """A mapping keeps its names, so that it merges with other values as Helm would merge it."""
    if isinstance(value, Mapping):
        return {name: _hidden(each) for name, each in value.items()}
    return placeholders.Secret.of(value)
