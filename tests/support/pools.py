"""A pool's stack, in a project and a state of its own, as another team would have it."""

import shutil

from tests.support.stack import CHECKOUT

FILE = "pool.kubeconfig"


def pool_stack(make, cluster, pool, settings, **more):
    """`make` gives a `Stack` for a name and a file's keys. `settings` are the pool's own."""
    keys = {"cluster": {"kubeconfig_file": FILE}, "pools": {pool: {"role": "worker", **settings}}, **more}
    stack = make(f"{cluster.name}-{pool}", keys)
    stack.cluster.pop("addons", None)
    stack.write(stack.cluster)
    shutil.copy(CHECKOUT / "examples/node-pool/__main__.py", stack.folder)
    hand_over(cluster, pool, stack)
    return stack


def hand_over(cluster, pool, stack):
    (stack.folder / "config" / FILE).write_text(cluster.kubewright("kubeconfig", "--pool", pool).stdout)
