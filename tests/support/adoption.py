"""A cluster of kubeadm's with all that its users would miss, and the stack that adopts it."""

import base64
import contextlib
import itertools
import json
import re
import subprocess
import time

import yaml

from kubewright.base import layout
from tests.support import checks, leaks
from tests.support.kubeadm import Kubeadm, arguments
from tests.support.kubespray import Kubespray, encryption
from tests.support.stack import Stack, eventually
from tests.support.traffic import Traffic
from tests.support.yard import USER, Yard

#: One minor release before the tests' own, so that there is one to upgrade to.
OLD = "1.33.4"
WORD = "swordfish"
#: Every file and what it holds, but for those that a running cluster writes.
CENSUS = """cd /; find etc opt usr/local root home var/lib/kubewright var/lib/kubelet/pki var/lib/kubelet/*.yaml \\
    -type f -exec sha256sum {} + -o -print 2>/dev/null | sort
systemctl is-enabled kubelet containerd etcd 2>&1 || true"""
IN_USE = r"""
for program in /proc/[0-9]*/exe; do readlink $program || true; done | grep -E '/(etcd|(kube|containerd)[^/]*)$'
cat /proc/[0-9]*/cmdline 2>/dev/null | tr '\0' '\n' | grep -E '^-.*=/(etc|var/lib)/' | sed 's/.*=//' | sort -u"""
#: By kubewright's units themselves, and so in no group of files.
WRITTEN_ON_NODES = (
    layout.STORE,
    "/var/lib/etcd",
    "/var/lib/kubelet/pki",
    *(f"/etc/kubernetes/{it}kubelet.conf" for it in ("", "bootstrap-")),
)


def stacked(yard, controllers, workers, encrypted=True, **options):
    folder = "/etc/kubernetes/enc"
    flags = {"event-ttl": "2h", **({"encryption-provider-config": f"{folder}/enc.yaml"} if encrypted else {})}
    volumes = [{"name": "enc", "hostPath": folder, "mountPath": folder, "pathType": "DirectoryOrCreate"}]
    api_server = {"extraArgs": arguments(flags), "extraVolumes": volumes, "certSANs": ["api.example.org"]}
    cluster = Kubeadm(yard, controllers, workers, OLD, apiServer=api_server, **options)
    cluster.files |= {f"{folder}/enc.yaml": encryption("aescbc", "key1")} if encrypted else {}
    return cluster


def kubespray(yard, controllers, workers, **options):
    return Kubespray(yard, controllers, workers, OLD, **options)


@contextlib.contextmanager
def running(folder, number, build, *hosts, **options):
    """`number` is the third byte of its network, which no two clusters can have at once."""
    (folder / "yard").mkdir()
    with Yard(folder / "yard", f"adopted-{number}", f"10.214.{number}.0/24") as yard:
        cluster = build(yard, *hosts, **options)
        cluster.more_images = ["pause"]
        case = Adoption(folder, cluster.build())
        try:
            yield case
        except AssertionError:
            print(
                case.stack.run(
                    "kubectl", "get", "nodes,pods", "-A", "-o=wide", "--request-timeout=9s", check=False
                ).stdout
            )
            raise


class Adoption:
    def __init__(self, folder, cluster):
        self.cluster, self.yard, self.stack = cluster, cluster.yard, Stack(folder / "project", "prod", {})
        stack, addresses = self.stack, self.yard.addresses
        self._kubeconfig = json.dumps(yaml.safe_load(cluster.admin_conf()))
        for name in ("kubeconfig", "old-kubeconfig"):
            (stack.folder / name).write_text(self._kubeconfig)
        (stack.folder / "known_hosts").write_text(
            "".join(f"{addresses[it]} {key}\n" for it, key in self.yard.host_keys.items())
        )
        roles = dict.fromkeys(cluster.controllers, "control-plane") | dict.fromkeys(cluster.workers, "worker")
        nodes = [{"name": name, "role": role, "address": addresses[name]} for name, role in roles.items()]
        stack.outputs = {"kubeconfig": self._kubeconfig, "api_endpoint": f"https://{cluster.endpoint}", "nodes": nodes}
        eventually(lambda: checks.all_ready(stack))
        self._fill()

    def _fill(self):
        stack, self.holder = self.stack, self.cluster.workers[-1]
        stack.kubectl("label", "node", self.holder, "disk=fast")
        self.cluster.run(self.holder, f"mkdir -p /srv/volume; echo {WORD} >/srv/volume/word")
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [self.holder]}
        shape = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
        volume = {**shape, "capacity": {"storage": "1Gi"}, "local": {"path": "/srv/volume"}}
        volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}
        claim = {**shape, "resources": {"requests": {"storage": "1Gi"}}}
        spec = checks.pod_spec("serve") | {
            "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
        }
        spec["containers"][0]["volumeMounts"] = [{"name": "data", "mountPath": "/data"}]
        eventually(lambda: stack.kubectl("create", "secret", "generic", "kept", f"--from-literal=word={WORD}"))
        stack.apply(
            {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}, "spec": volume},
            {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": claim},
            *checks.web("store", spec),
        )
        self.traffic = Traffic(stack)
        self._token = eventually(lambda: stack.kubectl("create", "token", "default", "--duration=3h")).strip()
        self._before = self._identities()

    def _identities(self):
        """What would be another if it had been made anew."""
        listed = self.stack.get("nodes,persistentvolumes,persistentvolumeclaims")["items"]
        return {(each["kind"], each["metadata"]["name"], each["metadata"]["uid"]) for each in listed}

    def census(self):
        return dict(
            zip(
                self.yard.addresses,
                self.cluster.on_all([*self.yard.addresses], lambda it: self.cluster.run(it, CENSUS)),
                strict=True,
            )
        )

    def inspect(self, *options, check=True):
        """The first run. Returns its report."""
        stack, file = self.stack, self.stack.folder / "config/prod.yaml"
        file.unlink(missing_ok=True)
        if isinstance(self.cluster, Kubespray):
            (stack.folder / "inventory.ini").write_text(self.cluster.inventory(USER, self.yard.key_file))
            source = ["--inventory=inventory.ini"]
        else:
            start = self.yard.addresses[self.cluster.controllers[-1]]
            source = [f"--controller={start}", f"--user={USER}", f"--key-file={self.yard.key_file}"]
        done = stack.kubewright(
            "adopt", "--stack=prod", "--known-hosts=known_hosts", "--json", *source, *options, check=check
        )
        self.said = done.stdout + done.stderr
        assert file.exists() == (done.returncode == 0)
        stack.cluster = yaml.safe_load(file.read_text()) if file.exists() else {}
        return json.loads(done.stdout)

    def add(self, pool, host):
        self.stack.cluster["pools"][pool]["hosts"][host] = self.yard.addresses[host]

    def kill_agent_once_it_has_written(self, node, unit):
        """As a power cut would, in the middle of a change. Otherwise it finishes its step with nobody listening."""
        wait = f"timeout 60 sh -c 'until grep -qs kubewright {unit}; do sleep 0.02; done'"
        self.cluster.run(node, f"{wait}; pkill -KILL -f '^{layout.AGENT} activate'")

    def kill_hand_back_at(self, words):
        command, streams = ["kubewright", "hand-back", "--yes"], {"stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self.stack.folder, env=self.stack.env, **streams) as running:
            said = "".join(itertools.takewhile(lambda line: words not in line, running.stderr))
            time.sleep(1)
            assert running.poll() is None, said
            running.kill()

    def kill_up_in(self, step, after=1.0, first=lambda: None):
        """That long after the step has begun, and `first` has returned."""
        stack = self.stack
        up = stack.start_up()
        for line in up.stdout:
            stack.printed += line
            if re.search(rf"cluster/{re.escape(step)} (creating|updating)", line):
                first()
                time.sleep(after)
                stack.kill(up)
                print(f"killed in {step}")
                return
        raise AssertionError(f"`up` ended without {step}:\n{stack.printed[-6000:]}")

    def finish(self):
        del self.stack.cluster["adopt"]
        self.stack.up()

    def nothing_is_lost(self, credentials=True):
        stack = self.stack
        assert self._before <= self._identities() and not self.traffic.lost()
        assert base64.b64decode(stack.get("secret/kept")["data"]["word"]).decode() == WORD
        read = "exec", "deploy/store", "--", "/probe", "cat", "/data/word"
        assert eventually(lambda: stack.kubectl(*read)).strip() == WORD
        # By its name, and so through DNS and kube-proxy.
        assert eventually(lambda: stack.kubectl(*read[:4], "get", "http://shop", "10")).startswith("shop-")
        assert stack.get(f"node/{self.holder}")["metadata"]["labels"]["disk"] == "fast"
        assert not [node for node in stack.get("nodes")["items"] if node["spec"].get("unschedulable")]
        if credentials:
            assert self.old_credentials() == {"kubeconfig", "token"}

    def old_credentials(self):
        """Those of them that still work, at the address and with the CA that they had."""
        config = json.loads(self._kubeconfig)
        config["users"][0]["user"] = {"token": self._token}
        (self.stack.folder / "old-token").write_text(json.dumps(config))
        questions = {"kubeconfig": ("can-i", "delete", "nodes"), "token": ("whoami",)}
        asked = {it: ("kubectl", f"--kubeconfig=old-{it}", "auth", *words) for it, words in questions.items()}
        return {name for name, command in asked.items() if not self.stack.run(*command, check=False).returncode}

    def stored_secret(self):
        member = (self.stack.nodes("etcd") or self.stack.nodes("control-plane"))[0]
        return self.stack.etcdctl(member, "get /registry/secrets/default/kept")

    def kubeadm_is_gone(self):
        stack = self.stack
        pods = stack.get("pods", "--all-namespaces")["items"]
        assert not [
            pod["metadata"]["name"]
            for pod in pods
            if "kubernetes.io/config.mirror" in pod["metadata"].get("annotations", {})
        ]
        assert not stack.get("-n", "kube-system", "daemonsets")["items"]
        left = stack.kubectl("get", "clusterrolebindings,configmaps,secrets", "--all-namespaces", "--output=name")
        assert re.findall(r"\S*(?:kubeadm|bootstrap-token)\S*", left) == [
            "clusterrolebinding.rbac.authorization.k8s.io/kubeadm:cluster-admins"
        ]
        for node in stack.nodes():
            groups = stack.ssh(node, f"for group in {layout.STATE}/active/*; do cat $group; echo; done")
            own = {path for line in groups.splitlines() if line for path in json.loads(line)}
            used = stack.ssh(node, IN_USE).split()
            assert len(used) > 3
            assert [path for path in used if path not in own and not path.startswith(WRITTEN_ON_NODES)] == []
            assert stack.ssh(node, "find /etc/kubernetes/manifests /etc/ssl/etcd -type f 2>/dev/null || true") == ""

    def is_clean(self):
        assert json.loads(self.stack.kubewright("doctor", "--json").stdout) == []
        self.stack.pulumi("preview", "--expect-no-changes")

    def no_key_shows(self):
        """Those that were imported are in the state as secrets, and nowhere else on this machine."""
        shown = leaks.on_this_machine(self.stack) | {"the report": self.said}
        files = "/etc/kubernetes/pki/ca.key /etc/kubernetes/pki/sa.key"
        keys = self.stack.ssh(self.cluster.first, f"cat {files} /etc/kubernetes/encryption.yaml")
        parts = set(re.findall(r"[A-Za-z0-9+/]{40,}", keys))
        assert len(parts) > 4
        assert [name for name, text in shown.items() if any(part in text for part in parts)] == []

    def hand_back(self):
        return self.stack.kubewright("hand-back", "--yes")

    def is_kubeadms_again(self, census):
        stack, cluster = self.stack, self.cluster
        (stack.folder / "kubeconfig").write_text(self._kubeconfig)
        stack.outputs["kubeconfig"] = self._kubeconfig  # kubewright's administrator has no rights any more.
        for host, now in self.census().items():
            assert set(now.splitlines()) ^ set(census[host].splitlines()) == set(), host
        assert "kubewright:index:Cluster" not in stack.state()
        eventually(
            lambda: (
                checks.ready_nodes(stack)
                == {it["metadata"]["name"] for it in stack.get("nodes")["items"]}
                == set(cluster.nodes)
            )
        )
        self.nothing_is_lost()
        assert "kubewright" not in stack.kubectl(
            "get", "clusterroles,clusterrolebindings,validatingadmissionpolicies", "-o=name"
        )
        stack.kubectl("-n", "kube-system", "rollout", "status", "deploy/coredns", "--timeout=15s")
        assert stack.get("-n", "kube-system", "daemonset/kube-proxy")["status"]["numberReady"] == len(cluster.nodes)
        # kubeadm knows no CoreDNS as new as the image that there is.
        plan = "kubeadm upgrade plan v1.33.5 --ignore-preflight-errors=CoreDNSUnsupportedPlugins,CoreDNSMigration"
        said = cluster.run(cluster.first, f"{plan} 2>&1 || true")
        assert "kubeadm upgrade apply v1.33.5" in said, said
