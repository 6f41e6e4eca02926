"""Every setting with a key of its own takes effect on a real cluster, and is then taken out."""

import json
import re

from kubewright.base.layout import BIN
from kubewright.catalog import versions
from tests.support import checks
from tests.support.plans import up_as_planned
from tests.support.stack import eventually

CONTROLLER, FIRST, SECOND = "tuned-control-1", "tuned-workers-1", "tuned-workers-2"
#: The namespace that is exempt, the addresses of two Services in it, and a gate that every program has.
OWN, WEB, RESOLVER, GATE = "mine", "10.96.0.80", "10.96.0.53", "ContextualLogging"
IN_OWN, IN_SYSTEM = f"--namespace={OWN}", "--namespace=kube-system"
#: CoreDNS knows it by `hosts` alone, and without that asks no other resolver for it.
PINNED = "pinned.cluster.local."


def answering(zone):
    return f'{zone} {{\n template IN A {{\n  answer "{{{{ .Name }}}} 5 IN A {WEB}"\n }}\n}}\n'


def unit(name, command):
    text = f"[Service]\nExecStart=/bin/sh -c '{command}; exec sleep infinity'\n"
    return {"path": f"/etc/systemd/system/{name}.service", "content": text, "restart": [name]}


def greeter(word):
    return [
        unit("greeter", "cp /etc/greeting /run/greeting"),
        {"path": "/etc/greeting", "content": word, "restart": ["greeter"]},
    ]


def cluster(workers, **sections):
    # These two stay for the second `up`, since it takes a change to see what they do.
    pool = {"role": "worker", "count": 2, "max_unavailable": "100%", "files": greeter("bye"), **workers}
    pools = {"control": {"role": "control-plane", "count": 1}, "workers": pool}
    return {"local": {}, "addons": {"metrics_server": True}, "pools": pools, **sections}


RUNC = {"path": "/usr/local/bin/noting-runc", "content": f'#!/bin/sh\n: >/run/noted\nexec {BIN}/runc "$@"\n'}
TUNED = cluster(
    {
        "files": [*greeter("hello"), unit("leaver", "true"), RUNC | {"mode": "0755"}],
        "node_labels": {"2": {"example.org/disk": "ssd"}},
        "node_taints": {"2": ["example.org/kept=yes:NoSchedule"]},
    },
    kubernetes={
        "kube_proxy": {"enableProfiling": True},
        "feature_gates": {GATE: False},
        "pod_security": {"enforce": "restricted", "exempt_namespaces": [OWN]},
    },
    etcd={"flags": {"metrics": "extensive"}},
    dns={
        "replicas": 3,
        "stub_domains": {"stub.test": [f"{RESOLVER}:5353"]},
        "extra_plugins": f"hosts {{\n {WEB} {PINNED}\n fallthrough\n}}\n",
        "extra_servers": answering("served.test"),
    },
    containerd={"lines": 'version = 3\n[plugins."io.containerd.cri.v1.runtime"]\nmax_container_log_line_size = 4321\n'},
    runtime_classes={"noting": {"binary": RUNC["path"], "pools": ["workers"], "overhead": {"memory": "8Mi"}}},
)


def start_workloads(stack):
    """A web server, its client, and the stub domain's resolver."""
    resolver = checks.pod_spec(
        "-conf", "/conf/Corefile", image=versions.image_name(versions.artifact("coredns-image", ""))
    )
    resolver["containers"][0]["volumeMounts"] = [{"name": "conf", "mountPath": "/conf"}]
    resolver["volumes"] = [{"name": "conf", "configMap": {"name": "stub"}}]
    ports = [{"port": 5353, "protocol": "UDP"}]
    corefile = {"Corefile": answering("stub.test:5353")}
    noted = checks.pod("noted", "sleep")
    noted["spec"]["runtimeClassName"] = "noting"
    objects = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stub"}, "data": corefile},
        *checks.web("stub", resolver, clusterIP=RESOLVER, ports=ports),
        *checks.web("web", checks.pod_spec("serve"), clusterIP=WEB),
        checks.pod("asker", "sleep"),
        noted,
    ]
    stack.kubectl("create", "namespace", OWN)
    eventually(lambda: stack.get(IN_OWN, "serviceaccount/default"))
    stack.apply(*(each | {"metadata": {**each["metadata"], "namespace": OWN}} for each in objects))
    stack.kubectl("wait", IN_OWN, "--for=condition=Ready", "pod/asker", "pod/noted", "--timeout=90s")
    stack.kubectl("wait", IN_OWN, "--for=condition=Available", "deploy/stub", "deploy/web", "--timeout=90s")


def reaches(stack, name):
    command = ("kubectl", "exec", IN_OWN, "asker", "--", "/probe", "get", f"http://{name}", "3")
    return stack.run(*command, check=False).returncode == 0


def is_off(metrics):
    return {"0": True, "1": False}[re.search(rf'kubernetes_feature_enabled{{name="{GATE}".*}} (\d)', metrics)[1]]


def effects(stack):
    """By what shows a key: whether it does now."""

    def served(node, place):
        return stack.ssh(node, f"curl --silent --noproxy '*' http://127.0.0.1:{place}")

    def flags(unit):
        return stack.ssh(CONTROLLER, f"tr '\\0' ' ' </proc/$(systemctl show --value -p MainPID {unit})/cmdline")

    second = stack.get("node", SECOND)
    plain = json.dumps(checks.pod("plain", "sleep"))
    created = stack.run("kubectl", "create", "--dry-run=server", "--filename=-", stdin=plain, check=False)
    assert created.returncode == 0 or "violates PodSecurity" in created.stdout, created.stdout
    found = {
        "etcd.flags": "grpc_server_handling_seconds" in served(CONTROLLER, "2381/metrics"),
        "dns.replicas": stack.get(IN_SYSTEM, "deploy/coredns")["status"]["readyReplicas"] == 3,
        "dns.extra_plugins": reaches(stack, PINNED),
        "RuntimeClass": bool(stack.get("runtimeclasses")["items"]),
        "runtime's label": "runtime.kubewright.io/noting" in second["metadata"]["labels"],
        "runtime's handler": '"noting"' in stack.ssh(SECOND, f"{BIN}/crictl info"),
        "pod_security": created.returncode != 0,
        "node_labels": "example.org/disk" in second["metadata"]["labels"],
        "node_taints": any(taint["key"] == "example.org/kept" for taint in second["spec"].get("taints", ())),
        "a unit of the pool's": stack.ssh(FIRST, "systemctl is-active leaver", check=False).strip() == "active",
        "gate of the API server": is_off(stack.kubectl("get", "--raw=/metrics")),
        "gate of the controller manager": f"{GATE}=false" in flags("kube-controller-manager"),
        "gate of the scheduler": f"{GATE}=false" in flags("kube-scheduler"),
    }
    for node in (CONTROLLER, SECOND):
        found |= {
            f"containerd on {node}": bool(re.search(r'LogLineSize": ?4321', stack.ssh(node, f"{BIN}/crictl info"))),
            f"kube_proxy on {node}": "goroutine" in served(node, "10249/debug/pprof/"),
            f"gate of kube-proxy on {node}": is_off(served(node, "10249/metrics")),
            f"gate of the kubelet on {node}": is_off(stack.kubectl("get", f"--raw=/api/v1/nodes/{node}/proxy/metrics")),
        }
    return found


def all_are(stack, wanted):
    assert [key for key, shows in effects(stack).items() if shows != wanted] == []
    return True


def test_each_key_takes_effect_and_is_undone(new_stack):
    stack = new_stack("tuned", TUNED)
    stack.up()  # It waits for DNS, metrics-server and the smoke test's pods, all under `restricted`.
    start_workloads(stack)
    eventually(lambda: all_are(stack, True), 45)
    assert eventually(lambda: reaches(stack, "a.stub.test.") and reaches(stack, "a.served.test."), 45)
    first, noted = stack.get("node", FIRST), stack.get(IN_OWN, "pod/noted")["spec"]
    assert "example.org/disk" not in first["metadata"]["labels"] and not first["spec"].get("taints")
    assert (noted["nodeName"], noted["overhead"]) == (FIRST, {"memory": "8Mi"})
    assert stack.ssh(FIRST, "ls /run/noted; cat /run/greeting").split() == ["/run/noted", "hello"]

    with stack.for_a_moment() as edited:
        edited["dns"]["extra_plugins"] = "template ANY ANY {\n rcode NXDOMAIN\n}\n"
        edited["etcd"]["flags"]["heartbeat-interval"] = 900
        said = stack.refused()
    assert "is refused by coredns" in said and "is refused by etcd" in said

    stack.kubectl("delete", IN_OWN, "pod/noted")
    stack.cluster = cluster({})
    report, _ = up_as_planned(stack)
    planned = {node: each["effect"] for each in report["clusters"][0]["nodes"] for node in each["names"]}
    units = ("containerd", "greeter", "kube-proxy", "kubelet", "leaver")
    assert planned[FIRST]["restarts"] == [f"{unit}.service" for unit in units]
    eventually(lambda: all_are(stack, False), 45)
    assert eventually(lambda: reaches(stack, "web"), 45) and stack.ssh(SECOND, "cat /run/greeting") == "bye"
    pod = stack.get(IN_SYSTEM, "deploy/coredns")["spec"]["template"]
    assert ".test" not in json.dumps(pod) and pod["spec"]["volumes"][0]["configMap"]["name"] == "coredns"
    # No pod went with containerd, and with all of the pool allowed away, neither worker waited for the other.
    assert stack.get(IN_OWN, "pod/asker")["status"]["containerStatuses"][0]["restartCount"] == 0
    resources = json.loads(stack.state())["deployment"]["resources"]
    waits = {each["urn"].rpartition("cluster/")[2]: " ".join(each.get("dependencies") or ()) for each in resources}
    assert f"{CONTROLLER}/join" in waits[f"{SECOND}/join"] and f"{FIRST}/join" not in waits[f"{SECOND}/join"]
    stack.destroy()
