"""Each check of `make chaos` can fail, and its rounds have every fault."""

import itertools
import random
from types import SimpleNamespace

import pytest

from kubewright import spec
from tests.chaos import changes, etcd, faults, judge, rounds

EVENTS = [(5, "a"), (6, "b"), (6, "c"), (7, "d")]
IDS, FILE = {"a": ("machine", "disk"), "b": ("machine-b", "disk-b")}, {"a": 0, "b": 0}
JOIN = " ~  command:local:Command cluster/c-workers-a/join updating (0s)\n"
SMOKE_TEST = " ~  command:local:Command cluster/smoke-test updated (3s)\n"
BACK, DEAD = "the node is back on its last good configuration", "b: no SSH connection [ssh-unreachable]"
#: Each check with what it passes, and then what it must not.
CASES = {
    judge.hashes_agree: [({"a": 1, "b": 1}, 2), ({"a": 1, "b": 2}, 2), ({"a": 1}, 2)],
    judge.watch_is_whole: [
        ([*EVENTS, (8, "later")], 5, 7, {"a", "d"}),
        (EVENTS[1:], 5, 7, set()),
        (EVENTS[:-1], 5, 7, set()),
        ([EVENTS[0], EVENTS[3]], 5, 7, set()),
        (EVENTS[::-1], 5, 7, set()),
        ([*EVENTS, EVENTS[3]], 5, 7, set()),
        (EVENTS, 5, 7, {"lost"}),
    ],
    judge.only_asked_machines_went: [
        (IDS, {"a": ("new", "new"), "c": ("new", "new")}, FILE, {"a": 1, "c": 0}),
        (IDS, IDS | {"a": ("new", "disk")}, FILE, FILE),
        (IDS, IDS | {"a": ("machine", "new")}, FILE, FILE),
        (IDS, {"a": IDS["a"]}, FILE, FILE),
        (IDS, IDS, FILE, {"a": 0}),
        (IDS, IDS, FILE, FILE | {"a": 1}),
    ],
    judge.writes_kept_up: [(500, 60), (100, 60)],
    judge.stopped_at_the_first_node: [(BACK, {"a"}), (BACK, {"a", "b"}), (BACK, set()), ("it failed", {"a"})],
    judge.refused_as_outdated: [
        ("[state-outdated]", set()),
        ("[state-outdated]", {"a"}),
        (f"{JOIN}[state-outdated]", set()),
        ("[step-failed]", set()),
    ],
    judge.went_on_without: [
        ("b", DEAD, {"a": "v2", "b": "v1"}, "2"),
        ("b", DEAD, {"a": "v1", "b": "v1"}, "2"),
        ("b", "dial tcp: no route to host", {"a": "v2"}, "2"),
    ],
}


@pytest.mark.parametrize("check", CASES)
def test_a_check_passes_what_is_right_and_nothing_else(check):
    right, *wrong = CASES[check]
    check(*right)
    for each in wrong:
        with pytest.raises(AssertionError):
            check(*each)


def test_a_fault_lands_only_between_steps_on_nodes():
    assert judge.landed(JOIN, JOIN.replace("updating", "**updating failed**"))
    assert not judge.landed("", JOIN) and not judge.landed(JOIN, SMOKE_TEST)


def test_a_round_is_played_again_until_its_fault_lands_and_not_for_ever():
    assert rounds.until_it_counts(lambda misses: misses == 2) == 2
    with pytest.raises(AssertionError, match="did not land"):
        rounds.until_it_counts(lambda _: False)


@pytest.mark.parametrize("seed", range(5))
def test_thirty_rounds_have_every_fault(seed):
    planned = faults.schedule(seed, 30)
    assert len(planned) == 30 and all(planned.count(fault) >= 3 for fault in faults.FAULTS)
    assert planned == faults.schedule(seed, 30) != faults.schedule(seed + 1, 30)


def test_every_edit_changes_the_file_and_passes_its_check():
    chance, fresh, cluster = random.Random(1), itertools.count(1), changes.first_cluster()
    edits = [changes.ordinary] * 20 + [lambda cluster, *_: changes.upgrade(cluster)] * 3 + [changes.bad_setting]
    for edit in edits:
        before = repr(cluster)
        edit(cluster, chance, fresh)
        assert repr(cluster) != before
        assert {node.name for node in spec.from_mapping(cluster, "c").nodes} == changes.generations("c", cluster).keys()


def test_the_watch_goes_on_from_its_last_revision_at_the_next_member(tmp_path, monkeypatch):
    """One member is dead. The other gives one revision, and breaks off in the middle of the next."""
    (tmp_path / "ssh").write_text("""#!/bin/sh
        [ "$3" = alive ] || exit 255
        revision=${4##*--rev=}
        printf '{"Events": [{"kv": {"key": "YQ==", "mod_revision": %s}}]}\\n{"Events": [' "${revision%% *}"
    """)
    (tmp_path / "ssh").chmod(0o755)
    revisions = iter([4, 7])
    monkeypatch.setattr(etcd, "revision", lambda _: next(revisions))
    watch = etcd.Watch(SimpleNamespace(nodes=lambda _: ["dead", "alive"], folder=tmp_path, env={"PATH": str(tmp_path)}))
    with watch.held():
        pass
    assert watch.events[:3] == [(5, "a"), (6, "a"), (7, "a")] and watch.breaks >= 5
