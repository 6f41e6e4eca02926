"""Rules on CoreDNS's settings: each zone has one server, and nothing keeps the cluster's names from theirs."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from kubewright.spec import corefile
from kubewright.spec.corefile import Block
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report

PLUGINS, SERVERS = ("dns", "extra_plugins"), ("dns", "extra_servers")


def check(spec: Spec, report: Report) -> None:
    dns, own = spec.dns, spec.kubernetes.cluster_domain
    _zones(spec, report)
    for domain, resolvers in dns.stub_domains.items():
        key: Key = ("dns", "stub_domains", domain)
        if not 1 <= len(resolvers) <= 15 and report.sound(key):
            report.add(key, f"has {len(resolvers)} resolvers, give 1 to 15")
    for key, resolver in _resolvers(spec):
        if IPv4Address(resolver.partition(":")[0]) == spec.network.services.network_address + 10:
            report.add(key, f"forwards to {resolver}, which is CoreDNS itself, give another resolver")
    for plugin in corefile.parse(dns.extra_plugins or ""):
        if plugin.name == "hosts" and not plugin.has("fallthrough") and _covers(plugin, own):
            report.add(PLUGINS, "has `hosts` answer for the cluster's names too, add `fallthrough` in its braces")


def _zones(spec: Spec, report: Report) -> None:
    dns, own = spec.dns, spec.kubernetes.cluster_domain
    served = [zone for server in corefile.parse(dns.extra_servers or "") for zone in corefile.zones(server)]
    for index, zone in enumerate(served):
        if _holds(zone, own) or any(_holds(f"{part}.{own}", zone) for part in ("svc", "pod")):
            fix = "use `dns.stub_domains` or `dns.extra_plugins`"
            report.add(SERVERS, f"has a server for {zone} which would take names of {own} from the cluster, {fix}")
        elif zone in served[:index]:
            report.add(SERVERS, f"has two servers for {zone}, keep one")
    jobs = [corefile.job_of(plugin) for plugin in corefile.parse(dns.extra_plugins or "")]
    forwarded: list[tuple[Key, str]] = [(PLUGINS, zone) for name, zone in jobs if name == "forward" and zone]
    forwarded += [(("dns", "stub_domains", zone), zone) for zone in dns.stub_domains]
    for index, (key, zone) in enumerate(forwarded):
        if _holds(own, zone):
            report.add(key, f"forwards {zone} which the cluster answers for itself, give a domain outside {own}")
        elif other := next((each for each in served if _holds(each, zone)), None):
            report.add(key, f"forwards {zone} which the server for {other} in `dns.extra_servers` gets first, keep one")
        elif zone in [each for _, each in forwarded[:index]] and key != PLUGINS:
            report.add(key, "is forwarded in `dns.extra_plugins` already, keep one")


def _holds(zone: str, name: str) -> bool:
    return zone == "." or f".{name}".endswith(f".{zone.lower().removesuffix('.')}")


def _covers(hosts: Block, domain: str) -> bool:
    """Its first argument is a file."""
    return any(_holds(zone, domain) for zone in hosts.words[2:] or (".",))


def _resolvers(spec: Spec) -> Iterator[tuple[Key, str]]:
    dns = spec.dns
    yield from ((("dns", "stub_domains", domain), each) for domain, some in dns.stub_domains.items() for each in some)
    in_servers = [plugin for server in corefile.parse(dns.extra_servers or "") for plugin in server.body or ()]
    for key, plugins in ((PLUGINS, corefile.parse(dns.extra_plugins or "")), (SERVERS, in_servers)):
        targets = (word for plugin in plugins if plugin.name == "forward" for word in plugin.words[2:])
        yield from ((key, word.rpartition("://")[2]) for word in targets if word != corefile.RESOLVERS)
