"""etcd under its NOSPACE alarm. The alarm is raised by hand, since filling the default quota takes minutes."""

import json

from kubewright.base import snapshot
from kubewright.remote.etcd import PKI
from tests.support.stack import eventually


def test_a_full_etcd_is_backed_up_named_and_brought_back(stack):
    [controller] = stack.nodes("control-plane")
    alarm = json.dumps({"action": "ACTIVATE", "alarm": "NOSPACE", "memberID": "1"})
    identity = f"--cacert {PKI}/ca.crt --cert {PKI}/server.crt --key {PKI}/server.key"
    try:
        stack.ssh(controller, f"curl -fsS {identity} -d '{alarm}' https://127.0.0.1:2379/v3/maintenance/alarm")
        taken = stack.kubewright("backup", "full.db")
        assert "usual way" not in taken.stderr and snapshot.read(stack.folder / "full.db").cluster_ids
        assert "[etcd-full]" in stack.kubewright("doctor", check=False).stdout
        assert json.loads(stack.kubewright("defrag", "--json").stdout)["was_full"]
        assert stack.etcdctl(controller, "alarm list") == ""
    finally:
        stack.etcdctl(controller, "alarm disarm")

        def renewals():
            names = ("kube-controller-manager", "kube-scheduler")
            return {each["spec"]["renewTime"] for each in stack.get("-n", "kube-system", "lease", *names)["items"]}

        before = renewals()  # Both may have lost their leases meanwhile.
        eventually(lambda: not renewals() & before)
