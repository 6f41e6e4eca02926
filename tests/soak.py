"""`make soak`: the tests marked `soak`, in shards that each take well under 40 minutes on two cores."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

E2E = Path(__file__).parent / "e2e"
#: By name: its modules and folders. A module stays whole, since its tests share clusters.
SHARDS = {
    "life": ["test_life.py"],
    "changes": ["test_changes.py", "test_moves.py", "test_firewall.py", "day_one"],
    "local": ["test_local.py", "test_diagnoses.py", "test_walk.py"],
    "health": ["test_rollbacks.py", "test_health.py"],
    "recovery": ["test_recovery.py", "test_rotation.py"],
    "states": ["test_lost_hosts.py", "test_old_states.py"],
    "hosts": ["test_existing_hosts.py", "test_releases.py", "test_own_ssh.py"],
    "openstack": ["test_cloud_checks.py", "test_openstack.py", "test_openstack_neighbours.py"],
    "openstack-stories": ["test_openstack_recovery.py", "test_openstack_releases.py", "test_openstack_walk.py"],
    "pools": ["test_pool_stacks.py", "test_openstack_pool.py"],
    "reconciler": ["test_reconciler.py", "test_reconciler_elsewhere.py", "test_openstack_reconciler.py"],
    "clouds": ["test_profiles.py"],
    "cloud-options": ["test_openstack_options.py", "test_openstack_program.py"],
}


def paths(shard):
    return [path for name in SHARDS[shard] for path in E2E.glob(name)]


def run(program, shards, options, arguments=None):
    """`shards` has each one's paths. `options` are pytest's."""
    parser = argparse.ArgumentParser(prog=program)
    parser.add_argument("shard", nargs="?", choices=shards, help="By default all of them, in turn.")
    chosen, results = parser.parse_args(arguments).shard, {}
    for shard in [chosen] if chosen else shards:
        began, shown = time.monotonic(), ["--capture=no", "--verbose", "--durations=10"]
        status = subprocess.call([sys.executable, "-m", "pytest", *options, *shown, *shards[shard]])
        results[shard] = status, (time.monotonic() - began) / 60
    for shard, (status, minutes) in results.items():
        print(f"{shard}: {'FAILED' if status else 'passed'} in {minutes:.0f} min")
    return int(any(status for status, _ in results.values()))


def main(arguments=None):
    return run("python -m tests.soak", {shard: paths(shard) for shard in SHARDS}, ["-m", "soak"], arguments)


if __name__ == "__main__":
    sys.exit(main())
