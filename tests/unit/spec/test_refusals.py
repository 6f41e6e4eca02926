"""One mistake gives one problem, with its line, key and fix."""

import pytest

from kubewright.spec import limits

POOLS = "pools:\n  control: {role: control-plane, count: 1}\n"
LOCAL = "local: {}\n" + POOLS
CLOUD = "openstack: {external_network: public, image: debian-13%s}\n"
CLOUD_POOLS = "pools:\n  control: {role: control-plane, count: 3, flavor: small}\n"
SSH = "ssh: {}\npools:\n  control: {role: control-plane, hosts: {a: 192.0.2.1}}\n"


def workers(keys):
    return LOCAL + f"  w: {{role: worker, {keys}}}\n"


CASES = [
    (LOCAL + "netwrk: {}", "4: netwrk", "did you mean network?"),
    (LOCAL + "network: {time_servers: [192.0.2.123]}", "4: network.time_servers", "an image of your own"),
    (LOCAL + "version: 1.34.3", "4: version", "belongs under kubernetes"),
    (workers("replicas: 2"), "4: pools.w.replicas", "did you mean count?"),
    (workers("count: two"), "4: pools.w.count", "not a whole number"),
    (workers("count: -1"), "4: pools.w.count", "outside the limits"),
    (workers("count: [1]"), "4: pools.w.count", "is a list"),
    (workers("nodes: a"), "4: pools.w.nodes", "write a list"),
    (workers("nodes: [a, A]"), "4: pools.w.nodes", "twice"),
    (workers("nodes: [a_b]"), "4: pools.w.nodes[0]", "host name"),
    (workers("count: 1, nodes: [a]"), "4: pools.w.nodes", "keep one"),
    (workers("labels: {}"), "4: pools.w", "add `count` or `nodes`"),
    (workers("count: 1, flavor: big"), "4: pools.w.flavor", "nothing on the local back end"),
    (workers("count: 1, image: ubuntu"), "4: pools.w.image", "debian-13"),
    (workers("count: 1, taints: [gpu]"), "4: pools.w.taints[0]", "has no effect"),
    (workers("count: 1, labels: {a: b c}"), "4: pools.w.labels.a", "label value"),
    (workers("count: 1, labels: {kubewright.io/pool: x}"), "4: pools.w.labels.kubewright.io/pool", "set by kubewright"),
    (workers("count: 1, kubelet: {maxPod: 1}"), "4: pools.w.kubelet.maxPod", "did you mean maxPods?"),
    (workers("count: 1, kubelet: {maxPods: many}"), "4: pools.w.kubelet.maxPods", "whole number"),
    (workers("count: 1, kubelet: {clusterDomain: a}"), "4: pools.w.kubelet.clusterDomain", "cluster_domain"),
    (
        workers("count: 1, kubelet: {defaultPodSysctls: {}}") + "\nkubernetes: {version: 1.36.3}",
        "4: pools.w.kubelet.defaultPodSysctls",
        "run 1.37",
    ),
    (workers("count: 1, files: [{path: /etc/a}]"), "4: pools.w.files[0]", "neither"),
    (workers("count: 1, files: [{path: /a/../b, content: x}]"), "4: pools.w.files[0].path", "absolute path"),
    (workers("count: 1, files: [{path: /etc/kubernetes/a, content: x}]"), "4: pools.w.files[0].path", "kubewright's"),
    (workers("count: 1, files: [{path: /a, source: absent}]"), "4: pools.w.files[0].source", "does not exist"),
    (workers("count: 2, replace: {3: 1}"), "4: pools.w.replace.3", "not a node of this pool, use a node's key (1, 2)"),
    (workers("nodes: [a], replace: {c-w-a: 1}"), "4: pools.w.replace.c-w-a", "use a node's key (a)"),
    (workers("count: 0, replace: {1: 1}"), "4: pools.w.replace.1", "remove it"),
    (workers("count: x, replace: {1: 1}"), "4: pools.w.count", "whole number"),
    (workers("count: 1, replace: {a_b: 1}"), "4: pools.w.replace.a_b", "host name"),
    (workers(f"nodes: [{'a' * 60}]"), "4: pools.w", "longer than 63"),
    (workers("nodes: [a-1]") + "  w-a: {role: worker, count: 1}", "5: pools.w-a", "rename a pool or a node"),
    (LOCAL + "  control: {role: worker, count: 1}", "4: pools.control", "given already on line 3"),
    (LOCAL + "  w: {role: wroker, count: 1}", "4: pools.w.role", "write worker"),
    (LOCAL + "  w: {count: 1}", "4: pools.w.role", "is missing"),
    (LOCAL + "  e: {role: etcd, count: 4}", "4: pools.e.count", "4 members, have 1, 3 or 5"),
    (LOCAL.replace("1", "2"), "3: pools.control.count", "2 members, have 1, 3 or 5"),
    (LOCAL.replace("control-plane", "worker"), "2: pools", "no control plane"),
    (LOCAL + "name: my_cluster", "4: name", "host name"),
    (POOLS, "1: file", "names no back end"),
    ("local: {}", "1: pools", "is missing"),
    (SSH + "local: {}", "4: local", "second back end"),
    (LOCAL + "kubernetes: {version: 1.31.0}", "4: kubernetes.version", "not supported"),
    (LOCAL + "kubernetes: {version: latest}", "4: kubernetes.version", "write one like"),
    (
        LOCAL + "kubernetes: {api_server_flags: {--etcd_servers: x}}",
        "4: kubernetes.api_server_flags.--etcd_servers",
        "own",
    ),
    (LOCAL + "network: {pods: 10.96.0.0/12}", "4: network.pods", "overlaps network.services (10.96.0.0/16 by default)"),
    (LOCAL + "network: {pods: 10.244.0.1/16}", "4: network.pods", "write 10.244.0.0/16"),
    (LOCAL + "network: {nodes: 10.0.0.0/29}", "4: network.nodes", "use a /28"),
    (LOCAL + "network: {services: 127.0.0.0/16}", "4: network.services", "loopback"),
    (LOCAL + "network: {dns_servers: [127.0.0.53]}", "4: network.dns_servers[0]", "from a pod"),
    (workers("count: 2") + "network: {pods: 10.244.0.0/23}", "5: network.pods", "room for 2 of the 3 nodes, use a /22"),
    (LOCAL + "authorized_keys: [ssh-ed25519 AAAA]", "4: authorized_keys[0]", ".pub file"),
    (LOCAL + "trusted_cas: [c.yaml]", "4: trusted_cas[0]", "not a PEM certificate"),
    (LOCAL + "registries: {quay.io: {username: me}}", "4: registries.quay.io", "half a login"),
    (LOCAL + "proxy: {http: proxy:3128}", "4: proxy.http", "http(s) URL"),
    (CLOUD % "" + POOLS, "3: pools.control.flavor", "is missing"),
    (CLOUD % ", api_endpoint: direct" + CLOUD_POOLS, "1: openstack.api_endpoint", "several controllers"),
    (CLOUD % ", ssh_cidrs: []" + CLOUD_POOLS, "1: openstack.ssh_cidrs", "lets nobody in"),
    ("openstack: {image: debian-13}\n" + CLOUD_POOLS, "1: openstack.external_network", "is missing"),
    (SSH + "  w: {role: worker, count: 1}", "4: pools.w.count", "list the machines under `hosts`"),
    (SSH + "  w: {role: worker, hosts: {b: 192.0.2.1}}", "4: pools.w.hosts.b", "like pools.control.hosts.a"),
    (SSH + "  w: {role: worker, hosts: {b: 10.244.0.9}}", "4: pools.w.hosts.b", "move network.pods"),
    (SSH + "  w: {role: control-plane, hosts: {b: one, c: two}}", "1: ssh.vip", "several controllers"),
]


@pytest.mark.parametrize(("text", "where", "says"), CASES, ids=[f"{where} {says}" for _, where, says in CASES])
def test_one_mistake(problems, text, where, says):
    (problem,) = problems(text)
    assert problem.startswith(f"{where}: ")
    assert says in problem


def test_all_mistakes_come_at_once_in_the_files_order(problems):
    text = """\
name: no_good
network: {pods: 10.96.0.0/16}
local: {}
pools:
  control: {role: control-plane, count: 2}
  workers: {role: worker, count: many, lables: {}}
"""
    assert [problem.split(": ")[:2] for problem in problems(text)] == [
        ["1", "name"],
        ["2", "network.pods"],
        ["5", "pools.control.count"],
        ["6", "pools.workers.count"],
        ["6", "pools.workers.lables"],
    ]


@pytest.mark.parametrize(
    "line",
    [
        "proxy: {http: 'http://me:hunter2!@proxy:3128'}",
        "artifacts: {mirror: 'https://files/a?token=hunter2!'}",
        "registries: {quay.io: {username: me, password_env: 'hunter2!'}}",
        "authorized_keys: ['-----BEGIN OPENSSH PRIVATE KEY----- hunter2!']",
        "name: 'hunter2!",
    ],
)
def test_a_misplaced_secret_is_not_repeated(problems, line):
    (problem,) = problems(LOCAL + line)
    assert "hunter2" not in problem


def aliases_of_aliases():
    return "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (LOCAL + "#" * limits.MAX_BYTES, "limit of 4 MiB"),
        (LOCAL + "name: " + "[" * 100_000, "limit of 32 levels"),
        (LOCAL + "name: " + "[" * 40 + "]" * 40, "limit of 32 levels"),
        (aliases_of_aliases(), "limit of 250,000 values"),
        ("a: &a [*a]", "no finished anchor"),
        (workers("count: 10000"), "10,001 nodes are over the limit of 10,000"),
        (workers("count: 999999999999"), "outside the limits"),
        (LOCAL + "".join(f"k{n}: 1\n" for n in range(600)), "more than 500 problems"),
    ],
    ids=["bytes", "great depth", "depth", "aliases", "cycle", "nodes", "count", "problems"],
)
def test_limits(problems, text, says):
    assert says in problems(text)[-1]


def test_the_largest_cluster_loads(read):
    spec = read(workers("count: 9999") + "network: {nodes: 172.16.0.0/16, pods: 10.128.0.0/9}")
    assert len({node.name for node in spec.nodes}) == limits.MAX_NODES
