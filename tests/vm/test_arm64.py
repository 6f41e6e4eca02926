"""An arm64 machine as the worker of a controller of this machine's architecture."""

from kubewright.artifacts import debian
from kubewright.backends.local import vm
from kubewright.spec.values import NEWEST
from tests.support import checks
from tests.support.stack import Stack
from tests.support.yard import USER, Yard
from tests.vm import images

CONTROLLER, WORKER = "arm-control-1", "arm-work-1"


def test_it_joins_runs_pods_and_is_handed_back(tmp_path_factory):
    debian.install(vm.BOARDS["arm64"].package)
    root = images.arm64()
    with Yard(tmp_path_factory.mktemp("yard"), "arm", "10.214.22.0/24") as yard:
        yard.boot_virtual("work", root)
        yard.boot("control")
        roles = {"control": "control-plane", "work": "worker"}
        for name in roles:
            yard.run(name, "systemctl is-system-running --wait || true")
        cluster = {
            "kubernetes": {"version": NEWEST},
            "ssh": {"user": USER, "key_file": str(yard.key_file)},
            "addons": {"metrics_server": False},
            "pools": {name: {"role": role, "hosts": {"1": yard.host(name)}} for name, role in roles.items()},
        }
        stack = Stack(tmp_path_factory.mktemp("arm"), "arm", cluster, deadline=3600)
        stack.up()
        assert stack.get(f"node/{WORKER}")["status"]["nodeInfo"]["architecture"] == "arm64"
        checks.service_answers(stack, server=WORKER, client=CONTROLLER)
        stack.kubewright("doctor")
        stack.pulumi("preview", "--expect-no-changes")
        stack.destroy()
        assert yard.disk_id("work") == ""
