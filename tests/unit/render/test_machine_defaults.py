"""What real machines get by default, and what the user's own settings do to that."""

import json
import subprocess

import pytest

from kubewright.render import containerd, machine_defaults, node
from tests.unit.render.samples import CONTROLLER, WORKER, content, public, spec_of, view_of

RESERVED, SHUTDOWN = {"kubeReserved", "systemReserved"}, set(machine_defaults.SHUTDOWN)


def rendered(kubelet, name=WORKER, **facts):
    files = node.files(view_of(spec_of(kubernetes={"kubelet": kubelet}), name, **facts))
    return json.loads(content(files, node.KUBELET_CONFIG)), content(files, machine_defaults.LOGIND)


@pytest.mark.parametrize(
    ("own", "defaults", "delay"),
    [
        ({}, RESERVED | SHUTDOWN, 30),
        ({"kubeReserved": {}}, SHUTDOWN, 30),
        ({"systemReserved": {"memory": "1Gi"}}, SHUTDOWN, 30),
        ({"reservedSystemCPUs": "0"}, SHUTDOWN, 30),
        ({"shutdownGracePeriod": "5s"}, RESERVED, 5),
        ({"shutdownGracePeriod": "0s"}, RESERVED, None),
        ({"shutdownGracePeriodByPodPriority": [{"priority": 0, "shutdownGracePeriodSeconds": 60}] * 2}, RESERVED, 120),
        ({"featureGates": {"GracefulNodeShutdown": False}}, RESERVED, None),
    ],
)
def test_a_default_never_contradicts_a_setting(own, defaults, delay):
    settings, logind = rendered(own)
    assert (settings.keys() - own.keys()) & (RESERVED | SHUTDOWN) == defaults
    assert own.items() <= settings.items()
    assert logind.splitlines()[1:] == ([f"InhibitDelayMaxSec={delay}"] if delay else [])


def test_a_controller_reserves_more_than_a_worker():
    assert [rendered({}, name)[0]["kubeReserved"]["memory"] for name in (CONTROLLER, WORKER)] == ["768Mi", "256Mi"]


@pytest.mark.parametrize("word", ["OOMScoreAdjust", "LimitNOFILE", "inotify", "kubeReserved", "shutdownGracePeriod"])
def test_a_container_leaves_the_shared_kernel_alone(word):
    assert word in public(spec_of(), CONTROLLER).text
    assert word not in public(spec_of(), CONTROLLER, container=True).text


def test_containerds_profile_gets_rules_for_a_stacked_label_and_no_others(tmp_path):
    own = "peer=cri-containerd.apparmor.d,"
    lines = ["  signal (receive) peer=unconfined,", f"  signal (send,receive) {own}", f"  ptrace (trace,read) {own}"]
    (tmp_path / "profile").write_text("".join(f"{line}\n" for line in lines))
    script = containerd.APPARMOR_PARSER.read_text().replace("exec apparmor_parser", "echo")
    said = subprocess.check_output(["sh", "-c", script, "-", "-Kr", "profile"], cwd=tmp_path, text=True)
    stacked = [line.replace(own, 'peer="cri-containerd.apparmor.d//&unconfined",') for line in lines[1:]]
    assert said == "-Kr profile\n"
    assert sorted((tmp_path / "profile").read_text().splitlines()) == sorted([*lines, *stacked])


def test_an_emulated_controller_gets_longer_election_times_unless_the_file_has_any():
    def counts(spec, **facts):
        text = public(spec, CONTROLLER, **facts).text
        return text.count("lease-duration=60s"), text.count("election-timeout=5000")

    own = {"kubernetes": {"scheduler_flags": {"leader-elect-retry-period": "3s"}}}
    assert counts(spec_of()) == (0, 0)
    assert counts(spec_of(), emulated=True) == (2, 1)
    assert counts(spec_of(**own, etcd={"flags": {"heartbeat-interval": "50"}}), emulated=True) == (1, 0)


@pytest.mark.parametrize("word", ["CPUWeight", "/ssh.service.d/", "log-level=error", "notify-interval=60s"])
def test_only_an_emulated_member_of_etcd_is_tuned_for_a_slow_processor(word):
    assert word in public(spec_of(), CONTROLLER, emulated=True).text
    assert word not in public(spec_of(), CONTROLLER).text
