"""What another machine of a yard reaches of a cluster on its hosts."""

from tests.support import checks
from tests.support.stack import eventually

COUNTER = """/opt/kubewright/bin/nft -f - <<END
table inet count {{
    chain late {{
        type filter hook input priority 100;
        ip saddr {source} udp dport 8472 counter
    }}
}}
END
"""


def open_ports(run, targets, slowdown=1):
    """Those of the addresses and ports that take a connection. `run` runs a script on the machine that asks."""
    attempts = [
        f"timeout {2 * slowdown} bash -c ': </dev/tcp/{host}/{port}' 2>/dev/null && echo {host} {port} &"
        for host, port in targets
    ]
    return {(line.split()[0], int(line.split()[1])) for line in run("\n".join([*attempts, "wait"])).splitlines()}


def vxlan_arrives(run, source, stack, node):
    """Whether a packet to that port gets past the node's filters."""
    stack.ssh(node, COUNTER.format(source=source))
    run(f"bash -c 'echo hello >/dev/udp/{stack.address(node)}/8472'")
    nft = "/opt/kubewright/bin/nft"
    return "packets 0 " not in stack.ssh(node, f"{nft} list table inet count; {nft} delete table inet count")


def reach(run, source, stack, image=checks.PROBE, slowdown=1):
    """The names of all that the machine reaches, with a route to the pods and Services through a worker."""
    controller, worker = stack.nodes("control-plane")[0], stack.nodes("worker")[0]
    member = stack.address((stack.nodes("etcd") or [controller])[0])
    stack.apply(*checks.web("exposed", checks.pod_spec("serve", node=worker, image=image), type="NodePort"))
    routes = [f"{each} via {stack.address(worker)}" for each in ("10.244.0.0/16", "10.96.0.0/12")]
    try:
        stack.kubectl("rollout", "status", "deploy/exposed", f"--timeout={90 * slowdown}s")
        [pod], service = stack.get("pods", "-l", "app=exposed")["items"], stack.get("service/exposed")["spec"]
        for node in (controller, worker):  # As metrics-server and Prometheus do.
            stack.kubectl(
                "exec", "deploy/exposed", "--", "/probe", "get", f"http://{stack.address(node)}:10256/healthz"
            )
        targets = {
            "api": (stack.address(controller), 6443),
            "node port": (stack.address(worker), service["ports"][0]["nodePort"]),
            "node port of another node": (stack.address(controller), service["ports"][0]["nodePort"]),
            "etcd": (member, 2379),
            "etcd's peer port": (member, 2380),
            "etcd's metrics": (member, 2381),
            "kubelet": (stack.address(worker), 10250),
            "kube-proxy": (stack.address(worker), 10256),
            "pod": (pod["status"]["podIP"], 8080),
            "service": (service["clusterIP"], 80),
        }
        run("\n".join(f"ip route replace {route}" for route in routes))
        node_ports = {targets["node port"], targets["node port of another node"]}
        eventually(lambda: open_ports(run, node_ports, slowdown) == node_ports, 30 * slowdown)
        found = open_ports(run, targets.values(), slowdown)
        reached = {name for name, target in targets.items() if target in found}
        return reached | ({"vxlan"} if vxlan_arrives(run, source, stack, worker) else set())
    finally:
        run("\n".join(f"ip route delete {route} || true" for route in routes))
        stack.kubectl("delete", "deploy/exposed", "service/exposed", "--cascade=foreground")


#: All that is meant for others.
PUBLIC = {"api", "node port", "node port of another node"}
