"""Flags and kubelet settings that are refused with no program to ask, and their neighbours that are not."""

import json

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from tests.support.keys import LOCKED, PLAIN

API, MANAGER, SCHEDULER = "api_server_flags", "controller_manager_flags", "scheduler_flags"
OIDC = "oidc: {issuer_url: 'https://id.example.org', client_id: k%s}"
STATIC_CPUS = "cpuManagerPolicy: static, reservedSystemCPUs: '0'"
STATIC_MEMORY = "memoryManagerPolicy: Static, reservedMemory: [{numaNode: 0, limits: {memory: %s}}]"
LOGIN = "clientConnection: {kubeconfig: /etc/kubernetes/scheduler.conf}"


def cluster(kubernetes, file=None, back_end="local: {}", size="count: 1", more=""):
    files = json.dumps([{"path": "/etc/a", "content": file}] if file else [])
    control = f"role: control-plane, {size}, files: {files}"
    return f"kubernetes: {{{kubernetes}}}\n{back_end}\npools:\n  control: {{{control}}}\n{more}"


@pytest.mark.parametrize(
    ("settings", "key", "says"),
    [
        ("maxPods: -1", "maxPods", "0 or more"),
        ("maxPods: 300", "maxPods", "253 at most"),
        ("podPidsLimit: -2", "podPidsLimit", "-1 or more"),
        ("readOnlyPort: 10250", "readOnlyPort", "uses already"),
        ("kubeReserved: {memory: 512MB}", "kubeReserved.memory", "not a quantity"),
        ("kubeReserved: {memory: 512m}", "kubeReserved.memory", "write 512Mi"),
        ("systemReserved: {cpu: -1}", "systemReserved.cpu", "0 or more"),
        ("systemReserved: {cpu: 1Gi}", "systemReserved.cpu", "more cores"),
        ("systemReserved: {pids: 100}", "systemReserved.pids", "did you mean pid?"),
        ("qosReserved: {cpu: 50%}", "qosReserved.cpu", "share of memory"),
        ("containerLogMaxSize: 10MB", "containerLogMaxSize", "not a quantity"),
        ("evictionHard: {memory.free: 1Gi}", "evictionHard.memory.free", "not an eviction signal"),
        ("evictionHard: {nodefs.available: 110%}", "evictionHard.nodefs.available", "percentage"),
        ("evictionHard: {nodefs.available: '0'}", "evictionHard.nodefs.available", "positive"),
        ("evictionHard: {memory.available: <1Gi}", "evictionHard.memory.available", "positive"),
        ("evictionSoft: {memory.available: 1Gi}", "evictionSoft.memory.available", "no grace period"),
        ("evictionSoftGracePeriod: {pid.available: 90}", "evictionSoftGracePeriod.pid.available", "duration"),
        ("evictionMinimumReclaim: {pid.available: 0%}", "evictionMinimumReclaim.pid.available", "positive"),
        ("cpuManagerPolicy: Static", "cpuManagerPolicy", "did you mean static?"),
        ("cpuManagerPolicy: static, kubeReserved: {memory: 1Gi}", "cpuManagerPolicy", "reservedSystemCPUs"),
        ("cpuManagerPolicyOptions: {full-pcpus-only: true}", "cpuManagerPolicyOptions", "no policy"),
        (STATIC_CPUS + ", cpuManagerPolicyOptions: {a: true}", "cpuManagerPolicyOptions.a", "not an option"),
        (
            STATIC_CPUS + ", cpuManagerPolicyOptions: {align-by-socket: true}",
            "cpuManagerPolicyOptions.align-by-socket",
            "alpha",
        ),
        ("memoryManagerPolicy: Static", "memoryManagerPolicy", "reservedMemory"),
        (STATIC_MEMORY % "1Gi" + ", kubeReserved: {memory: 1Gi}", "reservedMemory", "make it 1124Mi"),
        ("topologyManagerPolicy: strict", "topologyManagerPolicy", "not a choice"),
        (
            "topologyManagerPolicy: restricted, topologyManagerPolicyOptions: {max-allowable-numa-nodes: 4}",
            "topologyManagerPolicyOptions.max-allowable-numa-nodes",
            "8 or more",
        ),
        ("allowedUnsafeSysctls: [net.*, vm.swappiness]", "allowedUnsafeSysctls[1]", "a pod's own"),
        ("allowedUnsafeSysctls: [net.*.a]", "allowedUnsafeSysctls[0]", "a pod's own"),
        ("tlsCipherSuites: [TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384]", "tlsCipherSuites", "HTTP/2"),
        ("imagePullCredentialsVerificationPolicy: AlwaysVerify", "imagePullCredentialsVerificationPolicy", "loaded"),
    ],
)
def test_a_kubelet_setting_that_would_fail_on_the_node(problems, settings, key, says):
    (problem,) = problems(cluster(f"kubelet: {{{settings}}}", more="  w: {role: worker, count: 1}"))
    assert problem.startswith(f"1: kubernetes.kubelet.{key}: ")
    assert says in problem


def test_a_pools_settings_are_judged_over_the_shared_ones(problems):
    shared = "kubelet: {evictionSoftGracePeriod: {memory.available: 1m}, maxPods: 50}"
    own = "kubelet: {evictionSoft: {memory.available: 1Gi, pid.available: 5%}, maxPods: -1}"
    found = problems(cluster(shared, more=f"  w: {{role: worker, count: 1, {own}}}"))
    assert {problem.split(": ")[1] for problem in found} == {
        "pools.w.kubelet.evictionSoft.pid.available",
        "pools.w.kubelet.maxPods",
    }


@pytest.mark.parametrize(
    ("section", "flag", "value", "file", "says"),
    [
        (API, "enable-admission-plugins", "PodNodeSelector,AlwaysPullImages", None, "loaded on the nodes"),
        (API, "disable-admission-plugins", "ServiceAccount", None, "leave it on"),
        (API, "anonymous-auth", "False", None, "health checks"),
        (API, "runtime-config", "api/all=false,api/v1=true", None, "apps/v1"),
        (API, "runtime-config", "apps/v1/deployments=false", None, "apps/v1/deployments"),
        (API, "endpoint-reconciler-type", "none", None, "`kubernetes` Service"),
        (API, "requestheader-username-headers", "X-User", None, "X-Remote-User"),
        (API, "oidc-groups-prefix", "system:", None, "pass for"),
        (API, "authentication-config", "/etc/a", "anonymous: {enabled: false}", "health checks"),
        (API, "authentication-config", "/etc/a", "anonymous: {enabled: true, conditions: [{path: /livez}]}", "/readyz"),
        (API, "authentication-config", "/etc/a", "jwt: [{claimMappings: {groups: {prefix: 'system:'}}}]", "pass for"),
        (API, "token-auth-file", "/etc/b", "a,b,c", "add it to `pools.control.files`"),
        (MANAGER, "controllers", "bootstrapsigner,tokencleaner", None, "start the list with `*`"),
        (MANAGER, "controllers", "*,-nodeipam", None, "node-ipam-controller"),
        (MANAGER, "concurrent-deployment-syncs", "0", None, "no worker"),
        (MANAGER, "node-monitor-grace-period", "5s", None, "heartbeats"),
        (MANAGER, "cluster-signing-duration", "0s", None, "expired"),
        (SCHEDULER, "leader-elect-renew-deadline", "20s", None, "no leader"),
        (SCHEDULER, "tls-cipher-suites", "TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384", None, "HTTP/2"),
        (SCHEDULER, "config", "/etc/a", "kind: KubeSchedulerConfiguration", "scheduler.conf"),
        (SCHEDULER, "config", "/etc/a", f"{LOGIN}\nprofiles: [{{schedulerName: a}}]", "default-scheduler"),
    ],
)
def test_a_flag_that_would_break_the_cluster(problems, section, flag, value, file, says):
    (problem,) = problems(cluster(f"{section}: {{{flag}: '{value}'}}", file))
    assert problem.startswith(f"1: kubernetes.{section}.{flag}: ")
    assert says in problem


@pytest.mark.parametrize(
    ("keys", "flags", "key"),
    [
        (", prefix: 'system:'", "", "oidc.prefix"),
        (", prefix: kubewright", "", "oidc.prefix"),
        (", prefix: '-'", "", "oidc.prefix"),
        ("", "oidc-client-id: other", f"{API}.oidc-client-id"),
        ("", "authentication-config: /etc/a", f"{API}.authentication-config"),
    ],
)
def test_oidc_against_the_rest_of_the_file(problems, keys, flags, key):
    (problem,) = problems(cluster(f"{OIDC % keys}, {API}: {{{flags}}}", "jwt: []"))
    assert problem.startswith(f"1: kubernetes.{key}: ")


def test_a_host_may_have_a_flags_file_unless_another_pool_gets_it(read, problems):
    text = cluster(f"{API}: {{token-auth-file: /etc/t}}", back_end="ssh: {}", size="hosts: {a: 192.0.2.1}")
    assert read(text).controllers
    (problem,) = problems(text + "  w: {role: worker, hosts: {b: 192.0.2.2}, files: [{path: /etc/t, content: a}]}")
    assert "add it to `pools.control.files`" in problem


@pytest.mark.parametrize(
    "text",
    [
        cluster("kubelet: {maxPods: 250, podPidsLimit: -1, oomScoreAdj: -999, allowedUnsafeSysctls: [kernel.shm*]}"),
        cluster("kubelet: {maxPods: 500}", more="network: {plugin: calico}"),
        cluster("kubelet: {kubeReserved: {cpu: .5, memory: 1e9, pid: 1k, ephemeral-storage: 1Ei}}"),
        cluster("kubelet: {evictionSoft: {pid.available: 0%}, evictionMinimumReclaim: {memory.available: 0Mi}}"),
        cluster(f"kubelet: {{{STATIC_CPUS}, cpuManagerPolicyOptions: {{full-pcpus-only: true}}}}"),
        cluster("kubelet: {cpuManagerPolicy: static, systemReserved: {cpu: 100m}}"),
        cluster(f"kubelet: {{{STATIC_MEMORY % '1124Mi'}, kubeReserved: {{memory: 1Gi}}}}"),
        cluster("kubelet: {tlsMinVersion: VersionTLS13, tlsCipherSuites: [TLS_AES_256_GCM_SHA384]}"),
        cluster(f"{API}: {{runtime-config: 'api/beta=false,batch/v1=false', allow-privileged: false}}"),
        cluster(f"{API}: {{disable-admission-plugins: DefaultStorageClass, audit-log-path: /var/log/a}}"),
        cluster(f"{API}: {{token-auth-file: /etc/t}}", size="count: 1, before_join: touch /etc/t"),
        cluster(f"{API}: {{authentication-config: /etc/a}}", "anonymous: {enabled: true}"),
        cluster(f"{OIDC % ''}, {API}: {{oidc-required-claim: a=b, oidc-groups-claim: groups}}"),
        cluster(f"{MANAGER}: {{controllers: '*,bootstrapsigner,-ttl', node-monitor-grace-period: 20s}}"),
        cluster(f"{SCHEDULER}: {{config: /etc/a}}", LOGIN),
    ],
)
def test_what_works_passes(read, text):
    assert read(text).controllers


def private(key, form=serialization.PrivateFormat.PKCS8, lock=PLAIN):
    return key.private_bytes(serialization.Encoding.PEM, form, lock)


def test_the_key_file_is_one_that_ssh_or_its_agent_can_use(read, problems):
    text = cluster("", back_end="ssh: {key_file: id}", size="hosts: {a: 192.0.2.1}")
    for content in (b"\xff\xfe", b"", b"PuTTY-User-Key-File-3: ssh-ed25519\n"):
        (read.folder / "id").write_bytes(content)
        (problem,) = problems(text)
        assert problem.startswith("2: ssh.key_file: ") and "is not one of OpenSSH's keys" in problem
    plain = private(ed25519.Ed25519PrivateKey.generate(), serialization.PrivateFormat.OpenSSH)
    for content in (plain, private(ec.generate_private_key(ec.SECP256R1()), lock=LOCKED), b"ssh-ed25519 AAAA me\n"):
        (read.folder / "id").write_bytes(content)
        assert read(text).ssh.key_file.name == "id"
