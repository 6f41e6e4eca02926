"""Where a program may give Pulumi's Outputs and secrets, and how their values become those of a cluster file."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from kubewright.base.placeholders import Secret
from kubewright.spec.constraints import FreeForm
from kubewright.spec.hints import Hint, hint_of, keys_of
from kubewright.spec.limits import MAX_DEPTH, MAX_VALUES
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Host
from kubewright.spec.problems import Key
from kubewright.spec.section import Section


class Takes(Enum):
    #: No Output.
    PLAIN = auto()
    #: One whose value the preview has, as a stack reference's or that of a resource that exists.
    KNOWN = auto()
    #: Also one that only `up` will know, until there are machines that depend on it.
    UNTIL_BUILT = auto()
    #: Also one that only `up` will know.
    ANY = auto()
    #: Also a secret.
    SECRET = auto()


#: The keys that decide the graph's shape, by what they decide. A section's name stands for all its keys.
SHAPE = {
    "which nodes there are, and their names": "Spec.name Host.node_name Pool.role Pool.count Pool.nodes",
    "which resources are replaced or run again": "Pool.replace Pool.reboot Turnover PoolStack.generation",
    "which steps there are": "Adopt Network.plugin PoolFile.secret Chart.before_nodes Addons.manifests"
    " Addons.metrics_server Addons.network_policy Addons.control_plane_metrics Addons.cloud_controller"
    " Addons.cinder_csi Addons.local_storage Addons.gateway",
    "which resources the cloud gets": "OpenStack.access OpenStack.api_endpoint OpenStack.anti_affinity"
    " OpenStack.port_security PoolNetwork.port_security",
    "which security group rules there are": "OpenStack.ssh_cidrs OpenStack.api_cidrs OpenStack.service_cidrs"
    " SecurityRule",
}
#: Any other key takes `KNOWN`. A preview must be able to build the graph with a placeholder for each of these.
_TAKES = {
    Takes.UNTIL_BUILT: "OpenStack.network OpenStack.subnet OpenStack.router OpenStack.external_network"
    " OpenStack.api_floating_ip OpenStack.image CloudBastion Pool.image Pool.flavor"
    " Host.address Host.internal_address Host.host_key",
    Takes.ANY: "Spec.authorized_keys Api.dns_name Api.extra_sans Oidc.issuer_url Oidc.client_id"
    " Kubernetes.api_server_flags Kubernetes.controller_manager_flags Kubernetes.scheduler_flags Network.time_servers"
    " S3.endpoint S3.bucket S3.folder S3.region Registry.mirrors Registry.username Proxy"
    " Pool.security_groups Pool.labels Pool.metadata Pool.tags Pool.extra_addresses Pool.before_join",
    Takes.SECRET: "PoolFile.content Chart.values Addons.values",
}
SECRET_PLACES = "a pool's file's `content`, chart values, or a password"


@dataclass(frozen=True)
class Rule:
    takes: Takes
    #: For `PLAIN`.
    decides: str = ""


def passwords_of(section: type[Section]) -> dict[str, str]:
    """The keys that only a program has, each with the `_env` key that it stands for. Chart values need none."""
    names = (name for name in keys_of(section) if name.endswith("_env") and name != "secret_values_env")
    return {name.removesuffix("_env"): name for name in names}


def rule_of(section: type[Section], name: str) -> Rule:
    """Of a key's value, or of each value in its list or mapping."""
    names = {section.__name__, f"{section.__name__}.{name}"}
    if name in passwords_of(section):
        return Rule(Takes.SECRET)
    for decides, listed in SHAPE.items():
        if names & {*listed.split()}:
            return Rule(Takes.PLAIN, decides)
    return Rule(next((takes for takes, listed in _TAKES.items() if names & {*listed.split()}), Takes.KNOWN))


def rule_as_a_whole(hint: Hint, rule: Rule) -> Rule:
    """For one Output that is all of such a value."""
    if hint.is_section and hint.kind.__name__ == "Taint":
        return Rule(Takes.KNOWN)
    if hint.constraint(FreeForm) or not (hint.is_section or hint.kind in (dict, tuple, list)):
        return rule
    if hint.is_section or hint.item.is_section:
        return Rule(Takes.PLAIN, "which keys there are")
    return rule if rule.takes is Takes.PLAIN else Rule(Takes.KNOWN)


@dataclass(frozen=True)
class Place:
    key: Key
    rule: Rule
    is_password: bool = False
    #: Whether it is all of a chart's values.
    is_mapping: bool = False

    @property
    def is_in_chart_values(self) -> bool:
        return self.key[:1] == ("addons",) and self.rule.takes is Takes.SECRET and not self.is_mapping


def without_none(settings: Mapping[str, object]) -> Mapping[str, object]:
    """Keyword arguments without the keys that are None, which would take inherited ones out. Helm's nulls stay."""
    seen = itertools.count()

    def copy(value: Any, hint: Hint | None, depth: int) -> Any:
        # The loader refuses what is past a limit, and a key that the model lacks, even if it is None.
        if hint is None or bool(hint.constraint(FreeForm)) or depth > MAX_DEPTH or next(seen) > MAX_VALUES:
            return value
        if isinstance(value, list | tuple) and hint.kind in (tuple, list):
            return [copy(each, hint.item, depth + 1) for each in value]
        if not (isinstance(value, Mapping) and (hint.is_section or hint.kind in (dict, Any))):
            return value
        kept = {}
        for name, each in value.items():
            if hint.is_section:
                inner = keys_of(hint.kind).get(str(name).strip().lower())
            else:
                inner = hint.item if hint.kind is dict else hint
            if each is not None or inner is None:
                kept[name] = copy(each, inner, depth + 1)
        return kept

    return dict(copy(settings, hint_of(Spec), 0))


class Walk:
    """Copies a program's settings, with what `replace` gives for each Output and each password.

    For a password that is the name of a variable, and for another secret a `Secret`. What is wrong in any other way
    stays, for the loader to report.
    """

    def __init__(
        self,
        is_output: Callable[[object], bool],
        replace: Callable[[Place, Any], Any],
        refuse: Callable[[Key, str], None],
    ) -> None:
        self._is_output, self._replace, self._refuse = is_output, replace, refuse
        self._remaining = MAX_VALUES

    def settings(self, data: Any) -> Any:
        return self._value(data, hint_of(Spec), Rule(Takes.KNOWN), ())

    def _value(self, value: Any, hint: Hint | None, rule: Rule, key: Key) -> Any:
        """`hint` is None below a key that the model lacks."""
        self._remaining -= 1
        if len(key) > MAX_DEPTH or self._remaining < 0:
            return value
        if self._is_output(value):
            if hint is None:
                return ""
            if hint.kind is not Host:
                place = Place(key, rule_as_a_whole(hint, rule), is_mapping=bool(hint.constraint(FreeForm)))
                return self._replace(place, value)
            value = {"address": value}
        if isinstance(value, str) and "Calling __str__ on an Output[T] is not supported" in value:
            self._refuse(key, "has an Output that was turned into text, join it with `pulumi.Output.concat`")
        if isinstance(value, Mapping) and any(map(self._is_output, value)):
            self._refuse(key, "has an Output as a name, give plain names")
            return {}
        if isinstance(value, Mapping) and hint and hint.is_section:
            return self._section(value, hint.kind, key)
        item = hint.item if hint and hint.kind in (dict, tuple, list) else hint if hint and hint.kind is Any else None
        if isinstance(value, Mapping):
            return {name: self._value(each, item, rule, (*key, str(name))) for name, each in value.items()}
        if isinstance(value, list | tuple):
            return [self._value(each, item, rule, (*key, index)) for index, each in enumerate(value)]
        return value

    def _section(self, given: Mapping[Any, Any], section: type[Section], key: Key) -> dict[Any, Any]:
        hints, passwords, found = keys_of(section), passwords_of(section), {}
        for typed, value in given.items():
            name = str(typed).strip().lower()
            if name not in passwords:
                found[typed] = self._value(value, hints.get(name), rule_of(section, name), (*key, name))
            elif given.get(passwords[name]) is not None and value is not None:
                self._refuse((*key, name), f"is given beside `{passwords[name]}`, keep one of them")
        for typed, value in given.items():
            if (name := str(typed).strip().lower()) in passwords and value is not None:
                place = Place((*key, name), Rule(Takes.SECRET), is_password=True)
                found[passwords[name]] = self._replace(place, value)
        for typed, value in list(found.items()):
            if isinstance(value, Secret):  # A file's content.
                found |= {typed: value.value, "secret": True}
        return found
