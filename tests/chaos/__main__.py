import argparse
import sys
import tempfile

from kubewright import spec
from kubewright.artifacts import store
from kubewright.backends.local.site import Site
from tests import chaos
from tests.chaos import changes, faults, healing, rounds
from tests.support import host
from tests.support.stack import Stack


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=chaos.__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=30)
    parser.add_argument("--faults", nargs="+", choices=faults.FAULTS, help="One round of each, in this order.")
    parser.add_argument("--reconciler", action="store_true", help="Other faults, which only the reconciler repairs.")
    options = parser.parse_args()
    name = f"chaos{options.seed}"
    if Site.named(name):
        sys.exit(f"A local cluster named {name} exists; `pulumi destroy` it in the folder that its run named.")
    host.prepare()
    for version in () if options.reconciler else changes.VERSIONS:
        store.prefetch(spec.from_mapping(changes.first_cluster() | {"kubernetes": {"version": version}}, name))
    folder = tempfile.mkdtemp(prefix="kubewright-chaos-")
    print(f"The stack is in {folder}, and stays there if a round fails.", flush=True)
    if options.reconciler:
        stack = Stack(folder, name, healing.CLUSTER)
        healing.play(stack, options.seed, options.rounds)
    else:
        stack = Stack(folder, name, changes.first_cluster())
        rounds.play(stack, options.seed, options.faults or faults.schedule(options.seed, options.rounds))
    stack.destroy()


if __name__ == "__main__":
    main()
