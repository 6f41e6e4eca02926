"""Which step waits for which. New nodes start together; nodes that exist take turns."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from kubewright.render.payloads import groups_of
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import Node

#: A node's name and `machine`, `stage`, `etcd`, `control-plane`, `join` or `reboot`; or no name and `approval`.
Step = tuple[str, str]
APPROVAL: Step = ("", "approval")
#: By group of files, the step that activates it.
STEPS = {"etcd": "etcd", "control-plane": "control-plane", "node": "join"}


def kinds_of(node: Node) -> list[str]:
    return [STEPS[group] for group in groups_of(node)]


def waits(
    spec: Spec,
    done: Collection[Step],
    initial: Collection[str],
    replaced: Collection[str],
    upgrading: bool = False,
    broken: Collection[str] = (),
    adopted: Collection[str] = (),
) -> dict[Step, list[Step]]:
    """`done` steps have succeeded before, `initial` members may bootstrap etcd, and `replaced` nodes run today.

    `broken` nodes are away already, so they have their turn first. `adopted` ones are drained once the new nodes serve.
    """
    graph: dict[Step, list[Step]] = {
        (node.name, kind): [] for node in spec.nodes for kind in ("machine", *kinds_of(node))
    }
    graph[APPROVAL] = []
    nodes = sorted(spec.nodes, key=lambda it: it.name not in broken)
    # While a broken controller or member awaits its successor, no other could restart. But `leave` lets no member go
    # before all new ones vote.
    grows = any((node.name, "etcd") not in done and node.name not in replaced for node in spec.etcd_members)
    etcd_first = sorted(nodes, key=lambda it: not it.runs_etcd)
    first = [it for it in etcd_first if it.name in replaced and it.name in broken and it.role != "worker" and not grows]
    staying = [node for node in nodes if node.name not in replaced or node in first]
    going = [node for node in nodes if node.name in replaced and node not in first]
    early = {node.name for node in first}
    layers = _layer_by_layer(spec, staying, {it for it in done if it[0] not in early}, {*initial} - early, early)
    for step, earlier in (*_successors(first, staying), *layers, *_node_by_node(spec, staying, going, upgrading)):
        graph[step] += earlier
    added = [step for step in _steps(nodes, "join") if step not in done]
    for step in _steps([node for node in nodes if node.name in adopted], "join"):
        graph[step] += [each for each in added if each[0] not in replaced]
    return graph | _reboots(spec)


def _reboots(spec: Spec) -> dict[Step, list[Step]]:
    """After all else, so that no node is away while another restarts."""
    last = [(node.name, kinds_of(node)[-1]) for node in spec.nodes]
    graph = {}
    for node in spec.nodes:
        if spec.pools[node.pool].reboot and node.role != "worker":
            graph[node.name, "reboot"], last = last, [(node.name, "reboot")]
    for name, pool in spec.pools.items():
        steps = [(node.name, "reboot") for node in spec.nodes if node.pool == name and node.role == "worker"]
        lanes = spec.max_unavailable(name)
        for index, step in enumerate(steps if pool.reboot else ()):
            graph[step] = [steps[index - lanes]] if index >= lanes else last
    return graph


def _steps(nodes: Sequence[Node], kind: str) -> list[Step]:
    return [(node.name, kind) for node in nodes if kind in kinds_of(node)]


def _in_turn(steps: Sequence[Step]) -> Iterator[tuple[Step, list[Step]]]:
    return ((step, [earlier]) for earlier, step in pairwise(steps))


def _successors(first: Sequence[Node], staying: Sequence[Node]) -> Iterator[tuple[Step, list[Step]]]:
    """One at a time. The others' firewalls admit a new address once their files are staged."""
    others = [(node.name, "stage") for node in staying if node.role != "worker" and node not in first]
    yield from _in_turn([(node.name, kind) for node in first for kind in ("machine", kinds_of(node)[0])])
    yield from (((node.name, kinds_of(node)[0]), others) for node in first)


def _layer_by_layer(
    spec: Spec, nodes: Sequence[Node], done: Collection[Step], initial: Collection[str], first: Collection[str]
) -> Iterator[tuple[Step, list[Step]]]:
    """All of etcd, then every API server, then the kubelets, which must never be newer than an API server."""
    etcd, control_plane = _steps(nodes, "etcd"), _steps(nodes, "control-plane")
    together = [step for step in etcd if step[0] in initial and step not in done]
    # etcd takes one learner at a time, so its newcomers take turns too, and last.
    members = sorted(
        (step for step in etcd if step not in together), key=lambda it: (it[0] not in first, it not in done)
    )
    yield from _in_turn(members)
    yield from ((step, together) for step in members[:1])
    # New API servers come first, so that the others have somewhere to send their clients.
    new, old = [step for step in control_plane if step not in done], [step for step in control_plane if step in done]
    yield from ((step, etcd) for step in control_plane)
    yield from ((step, new) for step in old[:1])
    yield from _in_turn(old)
    yield APPROVAL, control_plane
    yield from ((step, [APPROVAL]) for step in _steps(nodes, "join"))
    joined = [node for node in nodes if (node.name, "join") in done]
    controllers = _steps([node for node in joined if node.role == "control-plane"], "join")
    yield from _in_turn(controllers)
    for name, pool in spec.pools.items():
        workers = _steps([node for node in joined if node.pool == name], "join")
        lanes = spec.max_unavailable(name) if pool.role == "worker" else 0
        for lane in range(lanes):
            yield from _in_turn(controllers[-1:] + workers[lane::lanes])


def _node_by_node(
    spec: Spec, staying: Sequence[Node], going: Sequence[Node], upgrading: bool
) -> Iterator[tuple[Step, list[Step]]]:
    """A machine goes only when the one before it is back in service."""
    rolled = [(node.name, kinds_of(node)[-1]) for node in staying] + [APPROVAL]
    # A controller that is to be replaced keeps its old API server until then, so the kubelets wait for its successor.
    before_kubelets = upgrading and any(node.role == "control-plane" for node in going)
    last = [APPROVAL, *_steps(staying, "etcd")] if before_kubelets else rolled
    for node in going:
        yield from _in_turn([(node.name, kind) for kind in ("machine", *kinds_of(node))])
        if node.role != "worker":
            yield (node.name, "machine"), last
            last = [(node.name, kinds_of(node)[-1])]
    if before_kubelets:
        yield from ((step, last) for step in _steps(staying, "join"))
        last = [*last, *rolled]
    for name in spec.pools:
        workers = [node.name for node in going if node.pool == name and node.role == "worker"]
        lanes = spec.max_unavailable(name)
        for index, worker in enumerate(workers):
            yield (worker, "machine"), [(workers[index - lanes], "join")] if index >= lanes else last
