"""From what a survey finds to a cluster file: what is carried over, what is not, and what is refused."""

import json
import subprocess

import pytest
import yaml

from kubewright.adoption import inventory, keys, report, translate
from kubewright.adoption.found import API_SERVER, MANAGER, SCHEDULER, Found, Host, Member, Program
from kubewright.base.errors import Failure
from kubewright.render import control_plane
from tests.support.kubespray import encryption

COREFILE = ".:53 {\n errors\n ready\n forward . /etc/resolv.conf {\n  max_concurrent 1000\n }\n reload\n}\n"


def in_system(name, **rest):
    return {"metadata": {"name": name, "namespace": "kube-system"}, **rest}


def host(number, controller):
    name, address = f"node{number}.example.org", f"192.0.2.{number}"
    taints = [{"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"}] * controller
    node = {
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "beta.kubernetes.io/os": "linux"}},
        "spec": {"taints": taints, "podCIDR": f"10.244.{number}.0/24"},
        "status": {"nodeInfo": {"kubeletVersion": "v1.34.3", "containerRuntimeVersion": "containerd://2.1.0"}},
    }
    target = {"name": name, "host": address, "user": "ops", "port": 22, "unset": ["user", "port"]}
    found = Host(name, address, target, node, {"kubelet": Program.of(["--config", "/var/lib/kubelet/config.yaml"])})
    found.kubelet = {"kind": "KubeletConfiguration", "syncFrequency": "0s", "logging": {"verbosity": 0}, "maxPods": 50}
    if controller:
        api = [f"--advertise-address={address}", "--service-cluster-ip-range=10.96.0.0/12", "--allow-privileged=true"]
        flags = {
            API_SERVER: api,
            MANAGER: ["--cluster-cidr=10.244.0.0/16"],
            SCHEDULER: [],
            "etcd": ["--data-dir=/var/lib/etcd"],
        }
        found.programs |= {program: Program.of(words) for program, words in flags.items()}
        found.static_pods = [f"{program}.yaml" for program in flags]
    return found


@pytest.fixture
def found():
    hosts = [host(number, number < 4) for number in range(1, 6)]
    objects = {
        **{kind: [] for kind in ("pods", "volumes", "budgets")},
        "services": [in_system("kube-dns", spec={"clusterIP": "10.96.0.10"})],
        "daemonsets": [in_system("kube-proxy")],
        "deployments": [in_system("coredns", spec={"selector": {"matchLabels": {"k8s-app": "kube-dns"}}})],
        "configmaps": [
            in_system("kubeadm-config", data={"ClusterConfiguration": "controlPlaneEndpoint: k8s.example.org:8443"}),
            in_system("kube-proxy", data={"config.conf": "mode: ''\nconntrack: {min: null}\noomScoreAdj: null"}),
            in_system("coredns", data={"Corefile": COREFILE}),
        ],
    }
    members = [Member(each.name, [f"https://{each.address}:2380"], False, "3.6.4") for each in hosts[:3]]
    return Found(
        hosts, members, objects, ["kubernetes", "k8s.example.org"], f"sha256:{'0' * 64}", providers=["identity"]
    )


def adopt(found, *without):
    draft, spec = translate.translate(found, "prod", {}, without)
    if spec:
        draft.checked("prod", draft.whole)
    return draft.whole, report.report(found, draft, spec)


def flag(program, *words):
    def edit(found):
        for each in (each for each in found.hosts if program in each.programs):
            each.programs[program].flags |= Program.of(words).flags

    return edit


def data(name, **texts):
    return lambda found: found.in_system("configmaps", name)["data"].update(texts)


def on_nodes(field, value):
    return lambda found: [setattr(each, field, value) for each in found.hosts]


def test_a_plain_cluster_gives_a_short_file(found):
    cluster, said = adopt(found)
    assert not said.refused
    assert cluster["api"] == {"dns_name": "k8s.example.org", "port": 8443}
    assert cluster["kubernetes"] == {
        "version": "1.34.3",
        "cluster_domain": "cluster.local",
        "kubelet": {"maxPods": 50},
        "proxy_mode": "iptables",
    }
    assert cluster["pools"]["workers"] == {
        "role": "worker",
        "hosts": {f"node{it}": {"address": f"192.0.2.{it}", "node_name": f"node{it}.example.org"} for it in (4, 5)},
    }
    assert any("not encrypted" in note for note in said.notes)


def test_only_the_apis_own_service_is_left_out_of_its_names(found):
    found.names += ["10.96.0.1", "api.example.org"]
    found.objects["services"] += [
        {"metadata": {"name": "kubernetes", "namespace": "default"}, "spec": {"clusterIP": "10.96.0.1"}},
        in_system("kubernetes", spec={"type": "ExternalName"}),
    ]
    assert adopt(found)[0]["api"]["extra_sans"] == ["api.example.org"]


def test_a_name_that_leads_to_one_controller_is_that_ones_address(found):
    found.resolved = ["192.0.2.2"]
    assert adopt(found)[0]["api"]["address"] == "192.0.2.2"


def test_hosts_that_differ_get_pools_of_their_own_and_keep_their_labels_and_taints(found):
    found.hosts[4].kubelet["maxPods"] = 200
    found.hosts[4].node["metadata"]["labels"] |= {"gpu": "yes", "topology.kubernetes.io/zone": "a"}
    found.hosts[4].node["spec"]["taints"] = [
        {"key": "gpu", "effect": "NoSchedule"},
        {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"},
    ]
    found.hosts[0].node["spec"]["taints"] = []
    pools = adopt(found)[0]["pools"]
    assert {name: (pool.get("schedulable"), pool["kubelet"]["maxPods"]) for name, pool in pools.items()} == {
        "control": (True, 50),
        "control-2": (None, 50),
        "workers": (None, 50),
        "workers-2": (None, 200),
    }
    assert pools["workers-2"]["node_labels"] == {"node5": {"gpu": "yes", "topology.kubernetes.io/zone": "a"}}
    assert pools["workers-2"]["node_taints"] == {"node5": [{"key": "gpu", "effect": "NoSchedule"}]}


RUNTIME = ("plugins", "io.containerd.cri.v1.runtime")
LOGIN = ("plugins", "io.containerd.grpc.v1.cri", "registry", "configs", "images.example.org", "auth")
CARRIED = {
    "kubernetes.api_server_flags.feature-gates": (
        flag(API_SERVER, "--feature-gates=A=true", "--feature-gates", "B=false"),
        "A=true,B=false",
    ),
    "kubernetes.api_server_flags.service-account-issuer": (
        flag(API_SERVER, "--service-account-issuer=https://a.example"),
        "https://a.example",
    ),
    "etcd.quota_mib": (flag("etcd", "--quota-backend-bytes=8589934592"), 8192),
    "etcd.flags.feature-gates": (
        flag("etcd", "--experimental-initial-corrupt-check=true", "--feature-gates=CompactHashCheck=true"),
        "InitialCorruptCheck=true,CompactHashCheck=true",
    ),
    "kubernetes.kube_proxy.nodePortAddresses": (
        data("kube-proxy", **{"config.conf": "nodePortAddresses: [192.0.2.0/24]"}),
        ["192.0.2.0/24"],
    ),
    "dns.extra_plugins": (
        data("coredns", Corefile=COREFILE.replace("/etc/resolv.conf", "192.0.2.53")),
        "forward . 192.0.2.53 {\n    max_concurrent 1000\n}\n",
    ),
    "dns.extra_servers": (
        data("coredns", Corefile=COREFILE + "corp.example:53 {\n forward . 192.0.2.54\n reload\n}\n"),
        "corp.example:53 {\n    forward . 192.0.2.54\n}\n",
    ),
    "network.dns_servers": (on_nodes("resolvers", ["169.254.25.10", "10.96.0.3", "192.0.2.53"]), ["192.0.2.53"]),
    "registries.quay.io.mirrors": (
        on_nodes("registries", {"quay.io": {"host": {"https://near.example": {}}}}),
        ["https://near.example", "https://quay.io"],
    ),
    "proxy.https": (on_nodes("proxy", {"https_proxy": "http://proxy.example:3128"}), "http://proxy.example:3128"),
    "pools.workers.containerd.adopted": (
        on_nodes("containerd", {(*RUNTIME, "enable_selinux"): True}),
        'version = 3\n"plugins"."io.containerd.cri.v1.runtime"."enable_selinux" = true\n',
    ),
    "registries.images.example.org.password_env": (
        on_nodes("containerd", {(*LOGIN, "username"): "ci", (*LOGIN, "password"): "hunter2"}),
        "PASSWORD_IMAGES_EXAMPLE_ORG",
    ),
}


@pytest.mark.parametrize("key", CARRIED)
def test_a_setting_is_carried_over_and_reported(found, key):
    edit, value = CARRIED[key]
    edit(found)
    cluster, said = adopt(found)
    assert not said.refused and [each["value"] for each in said.carried if each["key"] == key] == [value]
    assert "hunter2" not in json.dumps(cluster) + str(said)


NOT_UNDERSTOOD = {
    "kube-apiserver --authorization-mode": flag(API_SERVER, "--authorization-mode=Node,RBAC,Webhook"),
    "kube-apiserver --anonymous-auth": flag(API_SERVER, "--anonymous-auth=false"),
    "kube-apiserver --bind-address": flag(API_SERVER, "--bind-address=192.0.2.1"),
    "kube-apiserver --event-ttl": lambda found: found.hosts[1].programs[API_SERVER].flags.update({"event-ttl": "2h"}),
    "kube-apiserver variable HTTPS_PROXY": lambda found: (
        found.hosts[0].programs[API_SERVER].extras.append("variable HTTPS_PROXY")
    ),
    "etcd --unsafe-no-fsync": flag("etcd", "--unsafe-no-fsync"),
    "kubelet --cloud-provider": flag("kubelet", "--cloud-provider=external"),
    "kubelet tlsCertFile": on_nodes("kubelet", {"tlsCertFile": "/etc/own.crt"}),
    "containerd root": on_nodes("containerd", {("root",): "/data/containerd"}),
    "containerd's hosts.toml for quay.io": on_nodes(
        "registries", {"quay.io": {"host": {"https://quay.io": {"skip_verify": True}}}}
    ),
    "containerd's http_proxy": on_nodes("proxy", {"http_proxy": "http://me:hunter2@proxy.example"}),
    "the Corefile's k8s_external": data("coredns", Corefile=COREFILE.replace("ready", "k8s_external example.org")),
    "the label node-role.kubernetes.io/worker": lambda found: (
        found.hosts[4].node["metadata"]["labels"].update({"node-role.kubernetes.io/worker": "true"})
    ),
}


@pytest.mark.parametrize("name", NOT_UNDERSTOOD)
def test_what_is_not_understood_is_refused_by_name_until_it_is_left_out(found, name):
    NOT_UNDERSTOOD[name](found)
    said = adopt(found)[1]
    assert list(said.refused) == [name] and "hunter2" not in str(said) + json.dumps(said.carried)
    said = adopt(found, name)[1]
    assert not said.refused and name in said.not_carried


@pytest.mark.parametrize(
    ("url", "settings", "is_carried"),
    [
        ("https://near.example", {"capabilities": ["pull", "resolve"], "skip_verify": False}, True),
        ("https://near.example/v2/quay", {"override_path": True}, True),
        ("https://near.example/v2", {}, True),
        ("https://near.example/quay", {"override_path": True}, False),
        ("https://near.example/v2/quay", {}, False),
        ("https://near.example", {"capabilities": ["pull"]}, False),
        ("https://near.example", {"dial_timeout": "1s"}, False),
    ],
)
def test_a_mirror_is_carried_over_only_if_it_is_asked_as_before(found, url, settings, is_carried):
    on_nodes("registries", {"quay.io": {"host": {url: settings}}})(found)
    assert list(adopt(found)[1].refused) == ["containerd's hosts.toml for quay.io"] * (not is_carried)


REFUSED = {
    "the release of Kubernetes": lambda found: (
        found.hosts[4].node["status"]["nodeInfo"].update(kubeletVersion="v1.33.1")
    ),
    "the etcd member node2.example.org": lambda found: setattr(found.members[1], "version", "3.5.21"),
    "the etcd member node3.example.org": lambda found: (
        found.hosts[2].programs["etcd"].mounts.update({"/var/lib/etcd": "/data/etcd"})
    ),
    "etcd's hosts": lambda found: found.hosts[4].programs.update(etcd=Program()),
    "the static pod kube-vip.yaml of node1.example.org": lambda found: found.hosts[0].static_pods.append(
        "kube-vip.yaml"
    ),
    "the runtime of node4.example.org": lambda found: (
        found.hosts[3].node["status"]["nodeInfo"].update(containerRuntimeVersion="cri-o://1.34")
    ),
    "the API server of node1.example.org": lambda found: (
        found.hosts[0].programs[API_SERVER].flags.update({"secure-port": "443"})
    ),
    "kube-apiserver --etcd-servers-overrides": flag(
        API_SERVER, "--etcd-servers-overrides=/events#https://192.0.2.1:2383"
    ),
    "the pods' range": flag(MANAGER, "--cluster-cidr=10.244.0.0/16,fd00::/56"),
    "the pods' range of node4.example.org": lambda found: found.hosts[3].node["spec"].update(podCIDR="10.244.4.0/26"),
    "kube-proxy": lambda found: found.objects["daemonsets"].clear(),
    "the Service kube-system/kube-dns": lambda found: found.objects["services"][0]["spec"].update(
        clusterIP="10.96.0.3"
    ),
    "the etcd CA": lambda found: found.key_problems.append(("the etcd CA", "its key is another CA's")),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_would_break_is_refused_and_cannot_be_left_out(found, name):
    REFUSED[name](found)
    assert list(adopt(found)[1].refused) == list(adopt(found, name)[1].refused) == [name]


def test_the_report_names_what_a_drain_would_cost(found):
    here = {"key": "kubernetes.io/hostname", "values": ["node4.example.org"]}
    affinity = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
    found.objects["volumes"] = [{"metadata": {"name": "data"}, "spec": {"nodeAffinity": affinity}}]
    found.objects["pods"] = [in_system("alone", spec={"nodeName": "node4.example.org"})]
    found.objects["budgets"] = [in_system("tight", status={"expectedPods": 1, "disruptionsAllowed": 0})]
    said = adopt(found)[1]
    assert [line.rpartition(": ")[2] for line in said.nodes["node4.example.org"][-2:]] == ["data", "kube-system/alone"]
    assert any("kube-system/tight allows no eviction" in note for note in said.notes)


class Disk:
    """In place of a `Shell`."""

    def __init__(self, files):
        self._files = files

    def output(self, *command):
        return self._files.get(command[-1], "").encode()


def self_signed():
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ca -keyout /dev/stdout"
    key, end, certificate = subprocess.check_output(command.split(), text=True).partition("END PRIVATE KEY-----\n")
    return certificate, key + end


def read_keys(**changed):
    certificate, key = self_signed()
    controller = host(1, True)
    files = {
        "client-ca-file": "ca.crt",
        "requestheader-client-ca-file": "front.crt",
        "service-account-key-file": "sa.pub",
    }
    files |= {"service-account-signing-key-file": "sa.key", "encryption-provider-config": "enc"}
    controller.programs[API_SERVER].flags |= files
    controller.programs["etcd"].flags["trusted-ca-file"] = "ca.pem"
    texts = dict.fromkeys(("ca.crt", "front.crt", "ca.pem"), certificate) | {"sa.pub": "public"}
    disk = Disk(texts | dict.fromkeys(("ca.key", "front.key", "ca-key.pem", "sa.key"), key) | changed)
    return keys.read(controller, disk, [(controller, disk)])


def test_keys_that_cannot_be_imported_are_named_and_never_quoted():
    assert (plain := read_keys()).problems == [] and plain.imported.providers == '[{"identity": {}}]'
    secretbox, (other, other_key) = encryption("secretbox", "key1"), self_signed()
    assert read_keys(enc=secretbox).problems == []
    cases = {
        "is not beside": {"ca-key.pem": ""},
        "another CA's": {"ca.key": other_key},
        "several certificates": {"front.crt": other + other},
        "secrets, configmaps": {"enc": secretbox.replace("- secrets", "- secrets\n  - configmaps")},
        "the provider kms": {"enc": encryption("kms", "key")},
        "the name key2": {"enc": encryption("secretbox", "key2")},
        "nothing that can be read": {"enc": "secret: hunter2: ["},
    }
    for words, changed in cases.items():
        [(_, problem)] = read_keys(**changed).problems
        assert words in problem and "hunter2" not in problem


def test_a_rotation_reads_with_the_imported_providers_until_they_are_dropped():
    imported = (control_plane.IMPORTED, json.dumps([{"aescbc": {}}, {"identity": {}}]))

    def providers(*in_use):
        secrets = dict.fromkeys((*control_plane.LEAVES, "sa"), "")
        [resources] = json.loads(control_plane.keys(secrets, in_use)[-1].content)["resources"]
        return [kind for each in resources["providers"] for kind in each]

    assert providers(imported) == ["aescbc", "identity"]
    assert providers(imported, ("key2", "new")) == ["aescbc", "identity", "secretbox"]
    assert providers(("key2", "new"), imported) == ["secretbox", "aescbc", "identity"]


INI = """[kube_control_plane]
node[1:2] ansible_user=ops
[kube_node]
Node3 ansible_host=198.51.100.3 ip=192.0.2.3 ansible_port=2222
[bastion]
bastion ansible_host=198.51.100.9
"""
GROUPS = {
    "kube_control_plane": {"hosts": {"node[1:2]": {"ansible_user": "ops"}}},
    "kube_node": {"hosts": {"Node3": {"ansible_host": "198.51.100.3", "ip": "192.0.2.3", "ansible_port": 2222}}},
    "bastion": {"hosts": {"bastion": {"ansible_host": "198.51.100.9"}}},
}


@pytest.mark.parametrize(
    ("name", "text"), [("hosts.ini", INI), ("hosts.yaml", yaml.safe_dump({"all": {"children": GROUPS}}))]
)
def test_an_inventory_says_how_to_log_in(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/kube_node.yml").write_text("ansible_user: other\nkube_version: '{{ unused }}'\n")
    listed = inventory.read(tmp_path / name)
    assert (listed.controller, listed.bastion) == ("node1", {"address": "198.51.100.9"})
    assert listed.hosts["Node3"] == {
        "address": "198.51.100.3",
        "port": "2222",
        "user": "other",
        "internal_address": "192.0.2.3",
    }
    assert [listed.find(None, "192.0.2.3"), listed.find("node2", "192.0.2.2"), listed.find("x", "192.0.2.9")] == [
        "Node3",
        "node2",
        None,
    ]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[kube_node]\na\n", "no host in the group"),
        ("[kube_control_plane\n", "cannot read"),
        ("[kube_control_plane]\na ansible_host='{{ b }}'\n", "a: ansible_host is a template"),
    ],
)
def test_an_inventory_that_cannot_be_used_says_why(tmp_path, text, words):
    (tmp_path / "hosts.ini").write_text(text)
    with pytest.raises(Failure, match=words):
        inventory.read(tmp_path / "hosts.ini")
