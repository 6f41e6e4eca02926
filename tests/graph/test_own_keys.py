"""What `plan` predicts for each setting with a key of its own, as it comes and as it goes."""

import pytest

from kubewright.lifecycle import message
from kubewright.state.prior import NODE_STEPS, read
from kubewright.state.records import ARGUMENTS
from tests.graph.mocks import up
from tests.graph.samples import cluster_file

CONTROLLER, FIRST, SECOND = "c-control-1", "c-work-1", "c-work-2"
ON_NODES, CONTROL_PLANE = "kube-proxy kubelet", "kube-apiserver kube-controller-manager"
DROP_IN = {"log": 'version = 3\n[debug]\nlevel = "warn"'}


def everywhere(units):
    return dict.fromkeys((CONTROLLER, FIRST, SECOND), units)


def on_workers(units):
    return dict.fromkeys((FIRST, SECOND), units)


def file(*units, **more):
    return {"work": {"files": [{"path": "/etc/own.conf", "content": "1", "restart": list(units), **more}]}}


#: By the key that the plan must blame: the edit, and the units that restart on each node that it changes.
CASES = [
    ("etcd.flags", {"etcd": {"flags": {"snapshot-count": 5000}}}, {CONTROLLER: "etcd"}),
    ("containerd", {"containerd": DROP_IN}, everywhere("containerd")),
    ("runtime_classes", {"runtime_classes": {"second": {"pools": ["work"]}}}, on_workers("containerd")),
    ("kubernetes.kube_proxy", {"kubernetes": {"kube_proxy": {"oomScoreAdj": -500}}}, everywhere("kube-proxy")),
    (
        "kubernetes.feature_gates",
        {"kubernetes": {"feature_gates": {"ImageVolume": True}}},
        {CONTROLLER: f"{CONTROL_PLANE} kube-proxy kube-scheduler kubelet", **on_workers(ON_NODES)},
    ),
    (
        "kubernetes.pod_security",
        {"kubernetes": {"pod_security": {"enforce": "baseline"}}},
        {CONTROLLER: "kube-apiserver"},
    ),
    ("pools.work.files", file("chrony", "kubelet"), on_workers("chrony kubelet")),
    ("pools.work.files", file("chrony", secret=True), on_workers("chrony")),
    ("pools.work.node_labels", {"work": {"node_labels": {"2": {"a": "b"}}}}, {SECOND: ""}),
    ("pools.work.node_taints", {"work": {"node_taints": {"1": ["a=b:NoSchedule"]}}}, {FIRST: ""}),
    ("pools.work.max_unavailable", {"work": {"max_unavailable": "100%"}}, {}),
    ("dns", {"dns": {"replicas": 3, "stub_domains": {"corp.example": ["192.0.2.53"]}}}, {}),
]


def edited(work=None, workers=(1, 2), **sections):
    wanted = cluster_file("local", workers, controllers=(1,), **sections)
    wanted["pools"]["work"] |= work or {}
    return wanted


@pytest.fixture(scope="module")
def built():
    return up(edited())


@pytest.fixture
def planned(monkeypatch):
    found = []
    monkeypatch.setenv(message.PLANNING, "1")
    monkeypatch.setattr(message, "encode", lambda _, effects: found.append(effects) or "")
    return lambda wanted, after: up(wanted, after=after, preview=True) and found.pop()


@pytest.mark.parametrize(("key", "edit", "restarts"), CASES, ids=[case[0] for case in CASES])
def test_the_plan_names_the_restarts_and_their_key(built, planned, key, edit, restarts):
    for effects in (planned(edited(**edit), built), planned(edited(), up(edited(**edit), after=built))):
        found = {each.node: " ".join(each.effect.restarts).replace(".service", "") for each in effects.actions}
        assert found == restarts
        assert not any(each.effect.drained or each.effect.may_restart for each in effects.actions)
        assert effects.settings and all(setting.key.startswith(key) for setting in effects.settings)
        assert all(each.why == effects.settings for each in effects.actions)


def test_taking_all_keys_out_leaves_every_step_as_it_was(built):
    kubernetes = {name: value for _, edit, _ in CASES for name, value in edit.get("kubernetes", {}).items()}
    work = {name: value for _, edit, _ in CASES for name, value in edit.get("work", {}).items()}
    sections = {name: value for _, edit, _ in CASES for name, value in edit.items()}
    changed = up(edited(**sections | {"kubernetes": kubernetes, "work": work}), after=built)
    assert "runtime-class/second/object" in changed.before("dns")
    assert changed["runtime-class/second/object"]["delete"].endswith("manifests.delete")

    def steps(run):
        names = (name for name in run.of("Command") if not name.startswith(("update/", "lifecycle")))
        return {name: (run[name].get("environment", {}).get(ARGUMENTS), run[name].get("stdin")) for name in names}

    assert steps(up(edited(), after=changed)) == steps(built) != steps(changed)


def test_a_percentage_sets_how_many_workers_restart_together():
    def waiting(share):
        wanted = edited({"max_unavailable": share}, workers=range(1, 5))
        run = up(wanted | {"containerd": DROP_IN}, after=up(wanted))
        joins = {f"c-work-{key}/join" for key in range(1, 5)}
        return sorted(len(run.before(join) & joins) for join in joins)

    assert (waiting("50%"), waiting("49%")) == ([0, 0, 1, 1], [0, 1, 2, 3])


def test_a_runtime_class_that_is_named_like_a_step_is_not_taken_for_a_node():
    made = up(edited() | {"runtime_classes": {name: {} for name in NODE_STEPS}})
    assert read(made.state, "cluster").nodes.keys() == read(up(edited()).state, "cluster").nodes.keys()
