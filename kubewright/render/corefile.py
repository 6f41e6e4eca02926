"""CoreDNS's configuration."""

from kubewright.spec.corefile import METRICS, RESOLVERS, Block, job_of, parse
from kubewright.spec.model import Dns

_PLUGINS = """errors
health {{
    lameduck 5s
}}
ready
kubernetes {domain} in-addr.arpa ip6.arpa {{
    pods insecure
    fallthrough in-addr.arpa ip6.arpa
    ttl 30
}}
prometheus {metrics}
forward . {resolvers}
cache 30 {{
    disable success {domain}
    disable denial {domain}
}}
loop
reload
loadbalance
"""


def servers(dns: Dns, domain: str) -> list[Block]:
    """The first has the cluster's names. Stub domains are in it too, so that none can take those away."""
    stubs = [Block(("forward", zone, *resolvers)) for zone, resolvers in dns.stub_domains.items()]
    # The first `forward` that matches a name takes it, so the longer zone comes first.
    added = sorted([*parse(dns.extra_plugins or ""), *stubs], key=lambda plugin: -len(job_of(plugin)[1]))
    replaced = set(map(job_of, added))
    own = parse(_PLUGINS.format(domain=domain, metrics=METRICS, resolvers=RESOLVERS))
    main = Block((".:53",), (*added, *(plugin for plugin in own if job_of(plugin) not in replaced)))
    return [main, *parse(dns.extra_servers or "")]


def text(blocks: list[Block]) -> str:
    return "".join(f"{line}\n" for block in blocks for line in block.lines())
