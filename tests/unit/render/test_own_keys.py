"""What the settings with keys of their own become on nodes and in the cluster."""

import json
import tomllib

from kubewright.render import containerd, control_plane, dns, etcd, node, runtime_classes
from kubewright.render.addons import builtin
from tests.unit.render.samples import CONTROLLER, WORKER, content, flags_of, spec_of, view_of

GATES = {"A": True, "B": False}


def test_etcds_flags_count_over_the_defaults_and_stay_text():
    given = {"tls-min-version": "TLS1.3", "distributed-tracing-service-name": 'a "b" $c %d'}
    flags = flags_of(etcd.files(view_of(spec_of(etcd={"flags": given}), CONTROLLER)), etcd.UNIT)
    assert flags.items() >= given.items() and flags["data-dir"] == "/var/lib/etcd"


def test_every_program_gets_the_gates_under_its_own():
    own = {
        "api_server_flags": {"feature-gates": "kube:B=true"},
        "scheduler_flags": {"feature-gates": "C=true, A=false"},
        "kube_proxy": {"featureGates": {"B": True}},
    }
    spec = spec_of({"kubelet": {"featureGates": {"A": False}}}, kubernetes={"feature_gates": GATES, **own})
    files, workers = control_plane.files(view_of(spec, CONTROLLER)), node.files(view_of(spec, WORKER))
    units = (control_plane.API_SERVER, control_plane.MANAGER, control_plane.SCHEDULER)
    assert [flags_of(files, unit)["feature-gates"] for unit in units] == [
        "kube:A=true,kube:B=true",
        "A=true,B=false",
        "B=false,C=true,A=false",
    ]
    assert json.loads(content(node.files(view_of(spec, CONTROLLER)), node.KUBELET_CONFIG))["featureGates"] == GATES
    assert json.loads(content(workers, node.KUBELET_CONFIG))["featureGates"] == {"A": False, "B": False}
    assert json.loads(content(workers, "/kube-proxy.yaml"))["featureGates"] == {"A": True, "B": True}


def test_kube_proxys_settings_are_merged_with_kubewrights():
    given = {"clientConnection": {"qps": 20}, "conntrack": {"tcpBeLiberal": True}}
    files = node.files(view_of(spec_of(kubernetes={"kube_proxy": given}), WORKER, container=True))
    settings = json.loads(content(files, "/kube-proxy.yaml"))
    assert settings["clientConnection"] == {"kubeconfig": "/etc/kubernetes/kube-proxy.conf", "qps": 20}
    assert settings["conntrack"] == {"maxPerCore": 0, "tcpBeLiberal": True}


def test_pod_security_exempts_kubewrights_namespaces_and_no_other():
    wanted = {"enforce": "restricted", "audit": "baseline", "version": "1.33", "exempt_namespaces": ["mine"]}
    spec = spec_of(kubernetes={"pod_security": wanted}, network={"plugin": "calico"})
    files = control_plane.files(view_of(spec, CONTROLLER))
    (plugin,) = json.loads(content(files, flags_of(files, control_plane.API_SERVER)["admission-control-config-file"]))[
        "plugins"
    ]
    defaults, exempt = plugin["configuration"]["defaults"], plugin["configuration"]["exemptions"]["namespaces"]
    assert [defaults[mode] for mode in ("enforce", "warn", "audit")] == ["restricted", "restricted", "baseline"]
    assert defaults["enforce-version"] == "v1.33"
    own = {"kube-system", "kubewright-system", "calico-system", "calico-apiserver"}
    assert set(exempt) == {"mine", *own, *(release.namespace for release in builtin.releases(spec, ""))}


def drop_ins(spec, name, **facts):
    files = sorted(containerd.files(view_of(spec, name, **facts)), key=lambda file: file.path)
    return {file.path.rpartition("/")[2]: tomllib.loads(file.content) for file in files if "/conf.d/" in file.path}


def test_a_pools_drop_in_is_read_last_and_replaces_its_namesake():
    def level(word):
        return f'version = 3\n[debug]\nlevel = "{word}"'

    own = {"containerd": {"a": level("warn")}}
    spec = spec_of(own, containerd={"a": level("info"), "z": level("debug")}, runtime_classes={"z": {}})
    assert list(drop_ins(spec, WORKER)) == ["classes.toml", "cluster-z.toml", "pool-a.toml"]
    assert list(drop_ins(spec, CONTROLLER)) == ["classes.toml", "cluster-a.toml", "cluster-z.toml"]


def test_a_runtime_class_selects_the_nodes_that_have_its_handler():
    sandbox = {"runtime_type": "io.containerd.runsc.v1", "pools": ["work"], "overhead": {"cpu": "50m"}}
    spec = spec_of(runtime_classes={"crun": {"binary": "/usr/bin/crun"}, "sandbox": sandbox})

    def handlers(name, **facts):
        plugins = drop_ins(spec, name, **facts)["classes.toml"]["plugins"]
        return plugins["io.containerd.cri.v1.runtime"]["containerd"]["runtimes"]

    assert handlers(WORKER)["sandbox"] == {"runtime_type": "io.containerd.runsc.v1"}
    assert handlers(WORKER)["crun"]["options"] == {"BinaryName": "/usr/bin/crun", "SystemdCgroup": True}
    assert not handlers(WORKER, container=True, cgroup=1)["crun"]["options"]["SystemdCgroup"]
    for name, runtime in spec.runtime_classes.items():
        manifest = runtime_classes.manifest(name, runtime)
        selected = [it for it in spec.nodes if it.labels.items() >= manifest["scheduling"]["nodeSelector"].items()]
        assert selected == [it for it in spec.nodes if manifest["handler"] in handlers(it.name)]
    assert {it.pool for it in selected} == {"work"} and manifest["overhead"] == {"podFixed": {"cpu": "50m"}}


def dns_objects(**keys):
    return {each["kind"]: each for each in dns.objects(spec_of(dns=keys))}


def corefile_of(**keys):
    return dns_objects(**keys)["Deployment"]["spec"]["template"]["metadata"]["annotations"][dns.OWN_COREFILE]


def test_a_changed_corefile_reaches_no_pod_that_serves():
    usual, changed = dns_objects(), dns_objects(extra_plugins="log")
    assert changed["ConfigMap"]["data"]["Corefile"] == usual["ConfigMap"]["data"]["Corefile"]
    deployment = changed["Deployment"]["spec"]
    assert deployment["strategy"]["rollingUpdate"]["maxUnavailable"] == 0
    (volume,), (container,) = (deployment["template"]["spec"][key] for key in ("volumes", "containers"))
    assert dns.OWN_COREFILE in volume["downwardAPI"]["items"][0]["fieldRef"]["fieldPath"]
    assert container["volumeMounts"][0]["name"] == volume["name"]


def test_replicas_alone_restart_no_pod():
    usual, more = (each["Deployment"]["spec"] for each in (dns_objects(), dns_objects(replicas=5)))
    assert more == usual | {"replicas": 5} != usual


def test_the_longest_zone_is_forwarded_first_and_a_users_plugin_replaces_kubewrights():
    stubs = {"corp": ["10.0.0.1"], "lab.corp": ["10.0.0.2:5353", "10.0.0.3"]}
    lines = [line.strip() for line in corefile_of(stub_domains=stubs, extra_plugins="cache 9").splitlines()]
    assert [line for line in lines if line.startswith(("forward", "cache"))] == [
        "forward lab.corp 10.0.0.2:5353 10.0.0.3",
        "forward corp 10.0.0.1",
        "cache 9",
        "forward . /etc/resolv.conf",
    ]
    assert "resolv.conf" not in corefile_of(extra_plugins="forward . 10.0.0.9")


def test_comments_and_line_ends_mean_nothing_and_quotes_stay():
    text = 'a.example { # why\n\ttemplate IN TXT {\n answer "{{ .Name }} 1 IN TXT \\"a #b\\""\n}\n}\n'
    assert corefile_of(extra_servers=text) == corefile_of(
        extra_servers=text.replace(" # why", "").replace("\n", "\r\n")
    )
    assert 'answer "{{ .Name }} 1 IN TXT \\"a #b\\""\n' in corefile_of(extra_servers=text)


def test_dns_may_run_on_a_controller_with_a_taint_of_its_own():
    pools = {"control": {"role": "control-plane", "count": 1, "node_taints": {"1": ["own=x:NoSchedule"]}}}
    (deployment,) = (each for each in dns.objects(spec_of(pools=pools)) if each["kind"] == "Deployment")
    assert {"key": "own", "operator": "Exists"} in deployment["spec"]["template"]["spec"]["tolerations"]
