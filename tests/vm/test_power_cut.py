"""All three controllers lose their power at once, in the middle of writes and of a rolling change."""

import re
import threading

from kubewright.spec.values import NEWEST
from tests.support import checks
from tests.support.stack import changed, eventually
from tests.support.traffic import Traffic

#: For three emulated machines.
SECONDS = 1200
FLAG = "--event-ttl=2h"


def cluster():
    return {
        "kubernetes": {"version": NEWEST},
        "local": {"machines": "vm"},
        "addons": {"metrics_server": False},
        "pools": {"control": {"role": "control-plane", "count": 3}},
    }


def has_flag(stack, node, seconds=0):
    """It waits on the node, since each login takes an emulated machine seconds of work."""
    look = f"grep -qsF -e {FLAG} /proc/$(systemctl show --property=MainPID --value kube-apiserver)/cmdline"
    script = f"for _ in $(seq {seconds // 5 + 1}); do if {look}; then echo yes; exit; fi; sleep 5; done"
    return stack.ssh(node, script, check=False) == "yes\n"


def test_nothing_acknowledged_is_lost_and_the_next_up_finishes_the_change(stack):
    traffic, etcd, controllers = Traffic(stack, node_ports=False, slowdown=10), stack.etcd(), stack.nodes()
    with traffic.running(api_gap=SECONDS, service_gap=2 * SECONDS):
        stack.cluster["kubernetes"]["api_server_flags"] = {"event-ttl": "2h"}
        running = stack.start_up()
        turns = (
            found[1] for line in running.stdout if (found := re.search(r"cluster/(\S+)/control-plane updating", line))
        )
        first = next(turns)
        second = next(node for node in turns if node != first)
        rest = threading.Thread(target=running.stdout.read)
        rest.start()
        # Its new API server has started and is not yet healthy, so its files are neither the old nor known to be good.
        eventually(lambda: has_flag(stack, second, SECONDS), SECONDS, pause=2)
        before = len(traffic.acknowledged)
        stack.kubewright("local", "stop", *controllers)
        assert before > 20 and running.wait(SECONDS) != 0
        rest.join()

        stack.kubewright("local", "start", *controllers)
        before = len(traffic.acknowledged)
        eventually(lambda: len(traffic.acknowledged) > before + 20, SECONDS)
        assert not eventually(lambda: [traffic.lost()], SECONDS, pause=5)[0]
        eventually(lambda: checks.all_ready(stack), SECONDS, pause=10)
        steps = changed(stack.up())
    assert {step for step in steps if step.endswith("/control-plane")} == {
        f"{node}/control-plane" for node in controllers if node != first
    }
    eventually(lambda: all(has_flag(stack, node) for node in controllers), SECONDS, pause=5)
    assert stack.etcd() == etcd
    eventually(lambda: checks.all_ready(stack) and stack.kubewright("doctor"), SECONDS, pause=10)
    stack.pulumi("preview", "--expect-no-changes")
