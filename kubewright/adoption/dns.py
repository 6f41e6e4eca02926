"""CoreDNS's settings."""

from ipaddress import ip_address, ip_network

from kubewright.adoption import structure
from kubewright.adoption.draft import Draft
from kubewright.adoption.found import Found
from kubewright.render import corefile as own
from kubewright.spec import corefile
from kubewright.spec.corefile import Block
from kubewright.spec.model import Dns

#: What kubeadm and Kubespray write into kubewright's own plugins. Any other line there would change the answers.
USUAL = (
    "pods insecure",
    "fallthrough in-addr.arpa ip6.arpa",
    "ttl 30",
    "lameduck 5s",
    "max_concurrent 1000",
    "prefer_udp",
)


def carry(found: Found, draft: Draft) -> None:
    if (coredns := found.in_system("deployments", "coredns")) and (count := coredns["spec"].get("replicas", 2)) > 2:
        draft.carry("CoreDNS's replicas", ("dns", "replicas"), count)
    for kind, name in (("deployments", "dns-autoscaler"), ("daemonsets", "nodelocaldns")):
        if found.in_system(kind, name):
            draft.not_carried[name] = (
                "it stays as it is, and kubewright's DNS has no use for it; delete it after the adoption"
            )
    draft.not_carried["CoreDNS's Deployment"] = "it gets kubewright's image, resources and placement"
    _resolvers(found, draft)
    try:
        servers = corefile.parse((found.in_system("configmaps", "coredns") or {}).get("data", {}).get("Corefile", ""))
    except ValueError as error:
        draft.cannot_carry("the Corefile", f"it {error}")
        return
    main = [each for each in servers if each.words in ((".:53",), (".",))]
    if others := [each for each in servers if each not in main]:
        draft.carry("the Corefile's other servers", ("dns", "extra_servers"), own.text([*map(_unwatched, others)]))
    [usual] = own.servers(Dns(), structure.domain(found))
    usual_plugins = {plugin.name: plugin for plugin in usual.body or ()}
    added = []
    for plugin in (plugin for each in main for plugin in each.body or ()):
        ours = usual_plugins.get(plugin.name)
        known = {*USUAL, *(" ".join(line.words) for line in (ours and ours.body) or ())}
        if ours and plugin.words == ours.words and all(" ".join(line.words) in known for line in plugin.body or ()):
            continue
        if plugin.name in corefile.PLUGINS and f"the Corefile's {plugin.name}" not in draft.without:
            added.append(plugin)
        else:
            draft.cannot_carry(f"the Corefile's {plugin.name}", "kubewright has no such plugin, or its own form of it")
    if added:
        draft.carry("the Corefile's plugins", ("dns", "extra_plugins"), own.text(added))


def _unwatched(server: Block) -> Block:
    """A change of the cluster file restarts the pods."""
    return Block(server.words, tuple(plugin for plugin in server.body or () if plugin.name != "reload"))


def _resolvers(found: Found, draft: Draft) -> None:
    """Kubespray has the hosts ask cluster DNS first, and CoreDNS would then forward to itself."""
    services = draft.cluster["network"]["services"]
    if not services or ":" in services:
        return

    def is_inside(server: str) -> bool:
        return ":" not in server and (ip_address(server) in ip_network(services) or server == "169.254.25.10")

    listed = list(dict.fromkeys(server for host in found.nodes for server in host.resolvers))
    if any(map(is_inside, listed)):
        if outside := [server for server in listed if not is_inside(server) and ":" not in server]:
            draft.carry("the hosts' resolvers", ("network", "dns_servers"), outside)
        else:
            draft.cannot_carry("the hosts' resolvers", "they are all cluster DNS; give `network.dns_servers`")
