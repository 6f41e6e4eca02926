"""What must hold after each round. These only judge what others have seen."""

import itertools
import re

#: Of the ten writes that the client tries each second, over a whole round. A fault may cost the quorum for a while.
MINIMUM_RATE = 4
NODE_STEP = re.compile(
    r"Command cluster/[\w-]+/(machine|contact|files|keys|etcd|control-plane|join|leave) \W*(creat|updat|delet|replac)"
)


def landed(before, after):
    """Whether Pulumi worked on nodes both before a fault and after it. Takes what it printed."""
    return bool(NODE_STEP.search(before) and NODE_STEP.search(after))


def hashes_agree(hashes, members):
    """`hashes` are by member, all at one revision."""
    assert len(hashes) == members and len(set(hashes.values())) == 1, f"{members} members have the hashes {hashes}"


def watch_is_whole(events, first, last, written):
    """`events` are revisions with their keys, as they came. Each revision of etcd changes a key or several."""
    seen = [revision for revision, _ in itertools.groupby(revision for revision, _ in events) if revision <= last]
    for expected, revision in itertools.zip_longest(range(first, last + 1), seen):
        assert revision == expected, f"the watch saw revision {revision} in the place of {expected}"
    assert len(set(events)) == len(events), "the watch saw an event twice"
    missed = set(written) - {key for _, key in events}
    assert not missed, f"the watch missed {len(missed)} acknowledged writes, such as {min(missed)}"


def only_asked_machines_went(before, after, old_file, new_file):
    """`before` and `after` have each node's ids, and the files its generation."""
    assert after.keys() == new_file.keys(), f"the file has {sorted(new_file)}, and the machines are {sorted(after)}"
    for node in old_file.keys() & new_file.keys():
        same = [old == new for old, new in zip(before[node], after[node], strict=True)]
        if old_file[node] == new_file[node]:
            assert all(same), f"{node} went unasked: {before[node]} became {after[node]}"
        else:
            assert not any(same), f"{node} was to be replaced: {before[node]} became {after[node]}"


def writes_kept_up(count, seconds):
    assert count >= MINIMUM_RATE * seconds, f"only {count} writes were acknowledged in {seconds:.0f} s"


def stopped_at_the_first_node(said, restarted):
    """`restarted` are the nodes whose kubelet has."""
    assert "the node is back on its last good configuration" in said, said
    assert len(restarted) == 1, f"the bad setting reached {sorted(restarted)}"


def refused_as_outdated(said, touched):
    assert "[state-outdated]" in said and not NODE_STEP.search(said), said
    assert not touched, f"a refused run changed {sorted(touched)}"


def went_on_without(dead, said, versions, wanted):
    """`versions` are the kubelets', by node."""
    assert re.search(rf"{dead}: .*\[ssh-unreachable\]", said), said
    behind = sorted(node for node, version in versions.items() if node != dead and version != f"v{wanted}")
    assert not behind, f"{dead} has kept {behind} from their upgrade"
