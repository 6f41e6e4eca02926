"""`make chaos`: random changes to a local cluster, each interrupted by a fault. The next `up` must converge."""

import argparse
import contextlib
import copy
import itertools
import json
import math
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter

from kubewright.backends.local.site import Site, port_of
from tests.support import checks, host
from tests.support.stack import Stack, eventually
from tests.support.traffic import Traffic

NAME = "chaos"
FAULTS = ("kill Pulumi", "stop a node", "cut a node off")
#: A fault comes this many seconds, at most, after the change's first step began.
LATEST_FAULT = 15


def change(cluster, chance, fresh):
    """Edits the cluster, and says how."""
    control, workers = cluster["pools"]["control"], cluster["pools"]["workers"]
    kind = chance.choice(
        ["scale workers", "replace a worker", "replace a controller", "swap a controller", "flag", "kubelet"]
    )
    pool = control if "controller" in kind else workers
    key = chance.choice(pool["nodes"])
    if kind.startswith("replace"):
        pool["replace"][key] = next(fresh)
    elif kind == "flag":
        cluster["kubernetes"]["api_server_flags"] = {"event-ttl": f"{60 + next(fresh)}m"}
    elif kind == "kubelet":
        workers["kubelet"] = {"maxPods": 50 + next(fresh)}
    else:
        if pool is control or len(pool["nodes"]) > 2:
            pool["nodes"].remove(key)
            pool["replace"].pop(key, None)
        else:
            key = None
        if pool is control or key is None:
            pool["nodes"].append(f"n{next(fresh)}")
    return kind


def interrupt(stack, fault, chance):
    """Runs `up` into the fault, lets it end or kills it, and lifts the fault. Returns whether it came in time."""
    site, victim = Site.named(NAME), chance.choice(stack.nodes())
    running = stack.start_up()
    next((line for line in running.stdout if "command:" in line), None)
    time.sleep(chance.uniform(0, LATEST_FAULT))
    in_time = running.poll() is None
    container = site.container(victim)
    if fault != "kill Pulumi" and container.exists():
        if fault == "stop a node":
            container.stop()
        else:
            subprocess.run(
                ["ip", "-netns", site.hub, "link", "set", port_of(container), "nomaster"], capture_output=True
            )
        with contextlib.suppress(subprocess.TimeoutExpired):
            running.communicate(timeout=20)
        if site.container(victim).exists():
            site.start_machine(site.container(victim))
        running.communicate()
    else:
        stack.kill(running)
    return in_time


def etcd_ids(stack):
    listings = [json.loads(stack.etcdctl(node, "member list -w json")) for node in stack.nodes("control-plane")]
    for listed in listings:
        assert sorted(member["name"] for member in listed["members"]) == sorted(stack.nodes("control-plane"))
    return {listed["header"]["cluster_id"] for listed in listings}


def play(stack, seed, rounds):
    stack.up()
    traffic, founded = Traffic(stack), etcd_ids(stack)
    fresh, tally = itertools.count(1), Counter()
    for number in range(1, rounds + 1):
        chance, began = random.Random(f"{seed}/{number}"), time.monotonic()
        cluster = copy.deepcopy(stack.cluster)
        kind, fault = change(cluster, chance, fresh), chance.choice(FAULTS)
        print(f"Round {number}: {kind}; {fault}", flush=True)
        stack.write(cluster)
        with traffic.running(api_gap=math.inf, service_gap=math.inf):
            tally[fault if interrupt(stack, fault, chance) else "too late to interrupt"] += 1
            stack.up()
        assert eventually(lambda: etcd_ids(stack)) == founded
        assert {node["metadata"]["name"] for node in stack.get("nodes")["items"]} == set(stack.nodes())
        eventually(lambda: checks.all_ready(stack))
        print(f"Round {number} converged in {time.monotonic() - began:.0f} s", flush=True)
    stack.pulumi("preview", "--expect-no-changes")
    print(f"{rounds} rounds converged, with one etcd cluster and all {len(traffic.acknowledged)} writes: {dict(tally)}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=30)
    options = parser.parse_args()
    if Site.named(NAME):
        sys.exit(f"A local cluster named {NAME} exists; `pulumi destroy` it in the folder that its run named.")
    host.prepare()
    roles = {"control": ("control-plane", "abc"), "workers": ("worker", "ab")}
    pools = {name: {"role": role, "nodes": list(keys), "replace": {}} for name, (role, keys) in roles.items()}
    folder = tempfile.mkdtemp(prefix="kubewright-chaos-")
    print(f"The stack is in {folder}, and stays there if a round fails.", flush=True)
    stack = Stack(folder, NAME, {"kubernetes": {}, "local": {}, "pools": pools})
    play(stack, options.seed, options.rounds)
    stack.destroy()


if __name__ == "__main__":
    main()
