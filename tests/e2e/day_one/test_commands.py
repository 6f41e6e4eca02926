"""The commands that look into a running cluster."""

import json

from tests.support import leaks
from tests.support.stack import SECRET

CONTROLLER, WORKER = "day-control-1", "day-workers-1"


def test_doctor_shows_drift_and_repair_fixes_it(stack):
    stack.ssh(WORKER, "echo '# mine' >>/var/lib/kubelet/config.yaml; systemctl stop kube-proxy")
    found = stack.kubewright("doctor", check=False)
    assert found.returncode == 1
    assert f"{WORKER}: /var/lib/kubelet/config.yaml is not as kubewright wrote it [file-changed]" in found.stdout
    assert f"{WORKER}: kube-proxy.service is inactive [unit-not-running]" in found.stdout
    stack.kubewright("repair", WORKER)
    assert json.loads(stack.kubewright("doctor", "--json").stdout) == []


def test_status_ssh_and_kubeconfig(stack):
    status = json.loads(stack.kubewright("status", "--json").stdout)
    assert {node["name"]: node["state"] for node in status["nodes"]} == dict.fromkeys(stack.nodes(), "Ready")
    assert status["nodes"][0]["certificates_expire"][:10] in stack.kubewright("status").stdout
    assert stack.kubewright("ssh", WORKER, "sudo", "cat", "/var/lib/kubewright/name").stdout == f"{WORKER}\n"
    assert stack.kubewright("kubeconfig").stdout == stack.outputs["kubeconfig"]
    issued = stack.kubewright("kubeconfig", "--user", "dana", "--group", "dev", "--group", "ops", "--hours", "2").stdout
    (stack.folder / "dana").write_text(issued)
    who = json.loads(stack.kubectl("--kubeconfig=dana", "auth", "whoami", "-o", "json"))["status"]["userInfo"]
    assert (who["username"], set(who["groups"])) == ("dana", {"dev", "ops", "system:authenticated"})


def test_the_support_bundle_holds_journals_and_no_secret(stack):
    leak = "cd /etc/kubernetes; base64 -w0 pki/sa.key; echo; sed -n 2p pki/ca.key; grep -i '\"secret\"' encryption.yaml"
    stack.ssh(CONTROLLER, f"({leak}; echo abcdef.0123456789abcdef) | systemd-cat -t {leaks.PLANTED}")
    secrets = leaks.Secrets.of(stack)
    assert secrets.found_in({"": stack.ssh(CONTROLLER, f"journalctl --sync; journalctl -at {leaks.PLANTED}")})
    texts = leaks.in_a_support_bundle(stack)
    assert "[redacted]" in texts[f"bundle/{CONTROLLER}/journal.txt"]
    assert WORKER in texts["bundle/cluster/nodes.txt"]
    assert secrets.found_in(texts) == []
    assert not SECRET.findall("".join(texts.values()))
