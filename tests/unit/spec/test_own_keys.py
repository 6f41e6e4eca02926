"""The checks of etcd's flags, DNS, runtimes, kube-proxy, gates, Pod Security, restarts and one node's labels."""

import pytest
import yaml

from kubewright.spec import SpecError, from_mapping

RUNTIMES = 'version = 3\n[plugins."io.containerd.cri.v1.runtime".containerd.runtimes'


def load(text="", work="", control=""):
    pools = {
        "control": {"role": "control-plane", "count": 1, **(yaml.safe_load(control) or {})},
        "work": {"role": "worker", "count": 10, **(yaml.safe_load(work) or {})},
    }
    sections = text if isinstance(text, dict) else yaml.safe_load(text) or {}
    return from_mapping({"local": {}, "pools": pools, **sections}, "c")


def refusal(*text, **pools):
    with pytest.raises(SpecError) as raised:
        load(*text, **pools)
    (problem,) = raised.value.problems
    return f"{problem.key}: {problem.message}"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("etcd: {flags: {data-dir: /x}}", "etcd.flags.data-dir: is part of kubewright's own wiring"),
        ("etcd: {flags: {quota-backend-bytes: 1}}", "set `etcd.quota_mib` instead"),
        ("etcd: {flags: {--force-new-cluster: true}}", "a cluster of its own"),
        ("etcd: {flags: {unsafe_no_fsync: true}}", "would lose writes"),
        ("etcd: {flags: {wal-dir: /wal}}", "from its log"),
        ("etcd: {flags: {experimental-corrupt-check-time: 1h}}", "did you mean corrupt-check-time?"),
        ("etcd: {flags: {max-request-bytes: 1000}}", "give 1572864 or more"),
        ("etcd: {flags: {metrics: all}}", "use basic or extensive"),
        ("etcd: {flags: {auto-compaction-retention: 1d}}", "is not a duration"),
        ("etcd: {flags: {cipher-suites: TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256}}", "its certificates need"),
        ("etcd: {flags: {cipher-suites: RC4}}", "is not a suite"),
        ("dns: {replicas: 0}", "dns.replicas: 0 is outside the limits"),
        ("dns: {stub_domains: {a.example: []}}", "has 0 resolvers"),
        ("dns: {stub_domains: {a.example: [ns.example]}}", "dns.stub_domains.a.example[0]: "),
        ("dns: {stub_domains: {a.example: [127.0.0.53]}}", "cannot be reached from a pod"),
        ("dns: {stub_domains: {a.example: ['10.0.0.1:0']}}", "has no port"),
        ("dns: {stub_domains: {a.example: [10.96.0.10]}}", "which is CoreDNS itself"),
        ("dns: {stub_domains: {svc.cluster.local: [10.0.0.1]}}", "answers for itself"),
        ("dns: {stub_domains: {a.example: [10.0.0.1]}, extra_plugins: forward a.example 10.0.0.2}", "already"),
        ('dns: {stub_domains: {b.a.org: [10.0.0.1]}, extra_servers: "a.org {\\nlog\\n}"}', "gets first"),
        ("runtime_classes: {runc: {}}", "runtime_classes.runc: is the handler of pods that name no class"),
        ("runtime_classes: {a: {pools: [wrk]}}", 'pools[0]: "wrk" is not a pool that runs pods, did you mean work?'),
        ("runtime_classes: {a: {binary: crun}}", "is not a program's absolute path"),
        ("runtime_classes: {a: {runtime_type: io.containerd.runsc.v1, binary: /x}}", "runtime_classes.a.binary: "),
        ("runtime_classes: {a: {overhead: {memory: lots}}}", "is not a quantity"),
        ({"runtime_classes": {"a": {}}, "containerd": {"b": f'{RUNTIMES}.a]\nruntime_type = "x"'}}, "sets the shim"),
        ({"containerd": {"a": 'version = 3\nroot = "/x"'}}, "containerd.a: sets root"),
        ("kubernetes: {kube_proxy: {mode: ipvs}}", "set `kubernetes.proxy_mode` instead"),
        ("kubernetes: {kube_proxy: {contrack: {}}}", "did you mean conntrack?"),
        ("kubernetes: {kube_proxy: {ipvs: {strictARP: true}}}", "means nothing"),
        ("kubernetes: {kube_proxy: {iptables: {masqueradeAll: true}}}", "move its fields to `nftables`"),
        ("kubernetes: {kube_proxy: {clientConnection: {kubeconfig: /x}}}", "own wiring"),
        ("kubernetes: {kube_proxy: {conntrack: {maxPerCore: 9}}}", "share with this machine"),
        ("kubernetes: {kube_proxy: {nftables: {syncPeriod: 30}}}", "is not a duration"),
        ("kubernetes: {feature_gates: {'A=true,B': true}}", "is not a feature gate's name alone"),
        ("kubernetes: {feature_gates: {ImageVolume: maybe}}", "is not a boolean"),
        ("kubernetes: {pod_security: {enforce: strict}}", "write restricted"),
        ("kubernetes: {pod_security: {version: 1.34.3}}", "write v1.34 or latest"),
        ("kubernetes: {pod_security: {}, api_server_flags: {disable-admission-plugins: PodSecurity}}", "switches off"),
        ("kubernetes: {pod_security: {}, api_server_flags: {admission-control-config-file: /dev/a}}", "would replace"),
    ],
)
def test_a_setting_is_refused_with_its_fix(text, said):
    assert said in refusal(text)


@pytest.mark.parametrize(
    ("key", "text", "said"),
    [
        ("plugins", "hosts {\n10.0.0.1 a.example\n}", "add `fallthrough`"),
        ("plugins", "hosts {\nfallthrough", "never closes the brace"),
        ("plugins", "log\n}\n.:54 {\nlog", "on its line 2 a stray brace"),
        ("plugins", 'log "}"', "a stray brace"),
        ("plugins", "hosts { 10.0.0.1 a.example }", "a stray brace"),
        ("plugins", 'log . "{remote}', "a quote that does not end"),
        ("plugins", "on startup touch /tmp/x", "not among the plugins"),
        ("plugins", "rewrit name a b", "did you mean rewrite?"),
        ("plugins", "cache {\nimport /etc/passwd\n}", "an import"),
        ("plugins", "log . {$HOME}", "an environment variable"),
        ("plugins", "hosts /etc/shadow example.org", "names the file"),
        ("plugins", "kubernetes other.local", "own wiring"),
        ("plugins", "forward . ns.example.org", "is not an IPv4 address"),
        ("plugins", "forward .", "no resolver"),
        ("plugins", "a.example {\nlog\n}", "move it to `dns.extra_servers`"),
        ("plugins", "log\n" * 20000, "over the limit"),
        ("plugins", "cache {\n" * 5000, "more levels of braces"),
        ("servers", "log", "outside a server"),
        ("servers", ".:53 {\nlog\n}", "which is kubewright's"),
        ("servers", "local {\nlog\n}", "would take names of cluster.local"),
        ("servers", "default.svc.cluster.local {\nlog\n}", "would take names of cluster.local"),
        ("servers", "a.example:5353 {\nlog\n}", "give a zone on port 53"),
        ("servers", "a.example {\nlog\n}\nA.example.:53 {\nlog\n}", "two servers"),
        ("servers", "a.example {\nprometheus :8080\n}", "write `prometheus :9153`"),
        ("servers", "a.example {\nforward . 10.96.0.10\n}", "CoreDNS itself"),
    ],
    ids=lambda text: text[:30],
)
def test_a_corefile_is_refused(key, text, said):
    found = refusal({"dns": {f"extra_{key}": text}})
    assert found.startswith(f"dns.extra_{key}: ") and said in found


@pytest.mark.parametrize(
    ("work", "said"),
    [
        ("max_unavailable: 0%", "from 1% to 100%"),
        ("max_unavailable: 101%", "from 1% to 100%"),
        ("max_unavailable: 0", "outside the limits"),
        ("max_unavailable: half", "is not a whole number"),
        ("node_labels: {'11': {a: b}}", "node_labels.11: is not a node of this pool"),
        ("node_taints: {a: ['a=b:NoSchedule']}", "node_taints.a: is not a node of this pool"),
        ("node_labels: {'1': {kubewright.io/pool: x}}", "is set by kubewright"),
        ("labels: {runtime.kubewright.io/x: 'true'}", "is set by kubewright"),
        ("node_taints: {'1': ['a=b:NoSchedule', 'a=c:NoSchedule']}", "has a:NoSchedule twice"),
        ("files: [{path: /etc/a, content: a, restart: [etcd]}]", "names etcd.service which these nodes do not run"),
        ("files: [{path: /etc/a, content: a, restart: [kubewright-podnet]}]", "its own files"),
        ("files: [{path: /etc/a, content: a, restart: ['--force']}]", "is not a systemd unit"),
        ("files: [{path: /etc/a, content: a, restart: ['../a']}]", "is not a systemd unit"),
        ("files: [{path: /etc/a, content: a, restart: [reboot.target]}]", "is not a service"),
    ],
)
def test_a_pools_setting_is_refused(work, said):
    assert said in refusal(work=work)


def test_controllers_take_no_percentage():
    assert "one at a time" in refusal(control="max_unavailable: 50%")


@pytest.mark.parametrize(("given", "nodes"), [("3", 3), ("25%", 2), ("30 %", 3), ("1%", 1), ("100%", 10)])
def test_a_percentage_is_rounded_down_to_no_less_than_one(given, nodes):
    assert load(work=f"max_unavailable: {given}").max_unavailable("work") == nodes


def test_one_nodes_labels_and_taints_count_over_its_pools():
    shared = "labels: {a: pool, b: pool}, taints: ['t=pool:NoSchedule', 't=pool:NoExecute']"
    spec = load(work=f"{{{shared}, node_labels: {{'2': {{a: own}}}}, node_taints: {{'2': ['t=own:NoSchedule']}}}}")
    _, first, second, *_ = spec.nodes
    assert [(node.labels["a"], node.labels["b"]) for node in (first, second)] == [("pool", "pool"), ("own", "pool")]
    assert {taint.effect: taint.value for taint in first.taints} == {"NoSchedule": "pool", "NoExecute": "pool"}
    assert [(taint.effect, taint.value) for taint in second.taints] == [("NoExecute", "pool"), ("NoSchedule", "own")]
