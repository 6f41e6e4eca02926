"""The cluster's side of a pool that another stack runs: its rights, what is published for it, and its end."""

import os
from collections.abc import Collection

import msgspec

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.lifecycle import pool_stacks as guards
from kubewright.remote import api as kubernetes
from kubewright.remote import manifests, nodes, pool_stacks
from kubewright.remote.api import Api, path_of, until
from kubewright.render import pool_rights
from kubewright.render import pool_stacks as render
from kubewright.render.rbac import Manifest
from kubewright.state.pool_stacks import Published
from kubewright.state.records import OfCluster, UpdateEnd
from kubewright.steps import inventory
from kubewright.steps.context import Context

EFFECT = "the stacks of its pools are told of the cluster's settings"
#: Set by a user who wants a destroy to go on though the cluster's API does not answer.
GONE = "KUBEWRIGHT_CLUSTER_IS_GONE"
POLICY_SECONDS = 30


class Args(OfCluster):
    published: Published
    user: str
    #: The addresses of the API and of etcd.
    servers: list[str]
    #: A digest of the rights and the policy, which only a new release changes.
    rights: str = ""

    @property
    def policy(self) -> list[Manifest]:
        return pool_rights.policy(self.published.name, self.published.pool, self.published.addresses, self.servers)

    @property
    def objects(self) -> list[Manifest]:
        cluster, pool = self.published.name, self.published.pool
        return [*render.objects(cluster, pool, self.user), *pool_rights.roles(pool, self.user)]


class Images(OfCluster):
    name: str
    pool: str
    images: list[str]


def run(args: Args, context: Context) -> None:
    with context.api(args.published.name) as api:
        admit(api, args, context.secrets.files["kubeconfig"])


def admit(api: Api, args: Args, kubeconfig: str) -> None:
    """The policy comes before the rights that it narrows, and the old user loses them before the new one shows."""
    published = args.published
    for manifest in args.policy:
        api.apply(manifest)
    _await_policy(api, args)
    manifests.apply(api, published.name, args.objects)
    api.apply(render.secret(published.pool, msgspec.json.encode(published), kubeconfig))


def _await_policy(api: Api, args: Args) -> None:
    """It tries a Node of another name, as that user in a group that RBAC lets do anything."""
    node = b'{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "kubewright.test"}}'
    trial = ("create", "--dry-run=server", "--validate=false", f"--as={args.user}", "--as-group=system:masters")
    said = [""]

    def refuses() -> bool:
        said.append(api.kubectl(*trial, "--filename=-", stdin=node)[1])
        return pool_rights.OUTSIDE in said[-1]

    if not until(POLICY_SECONDS, refuses):
        raise Diagnosis(
            args.published.name,
            "pool-not-confined",
            f"the API does not hold the pool {args.published.pool} to its own nodes, so it was given no rights",
            cause="the admission plugin ValidatingAdmissionPolicy is switched off",
            fix="switch it on, then run `pulumi up` again",
            evidence=said[-1],
        )


def delete(args: Args, context: Context) -> None:
    with context.api(args.published.name) as api:
        _refuse_use(api, args.published.name, args.published.pool)
        withdraw(api, args.published.name, args.published.pool)


def withdraw(api: Api, cluster: str, pool: str) -> None:
    """The rights go before the policy that narrows them, and the grant last, for a retry to find."""
    *own, grant = render.objects(cluster, pool, "")
    for manifest in [*pool_rights.roles(pool, ""), *reversed(own), *pool_rights.policy(cluster, pool, [], []), grant]:
        api.delete(path_of(manifest))


def withdraw_all_but(api: Api, cluster: str, prefixes: Collection[str]) -> None:
    """A restore brings back the rights of the pools that were taken out after its snapshot."""
    for each in api.get(f"/api/v1/namespaces/{layout.NAMESPACE}/configmaps")["items"]:
        name = each["metadata"]["name"]
        if name.startswith(render.GRANT) and each["data"]["nodePrefix"] not in prefixes:
            withdraw(api, cluster, name.removeprefix(render.GRANT))


def await_images(args: Images, context: Context) -> None:
    """Before the cluster runs pods that could land on a node without their image."""
    with context.api(args.name) as api:
        seen = pool_stacks.seen_pool(api, args.name, args.pool)
    applied = seen.status.applied
    if seen.nodes and applied and (lacking := [each for each in args.images if each not in applied.images]):
        raise guards.waits_for(args.name, args.pool, [f"the image {each}" for each in lacking])


def refuse_while_in_use(args: UpdateEnd, context: Context) -> None:
    """In the first step of a destroy."""
    try:
        with kubernetes.connect(args.targets, context.login, args.name, patience=0) as api:
            for pool in args.pool_stacks:
                _refuse_use(api, args.name, pool)
    except Diagnosis as found:
        if found.code != "no-controller":
            raise
        unless_gone(found, f"it cannot tell whether other stacks still run {', '.join(args.pool_stacks)}")


def unless_gone(found: Failure, why: str) -> None:
    if os.environ.get(GONE, "") in ("", "0"):
        raise Failure(f"{found}\nThe destroy stops, as {why}. If the cluster is dead for good, set {GONE}=1.")


def _refuse_use(api: Api, cluster: str, pool: str) -> None:
    if (seen := pool_stacks.seen_pool(api, cluster, pool)).in_use:
        raise guards.in_use(cluster, pool, seen)


def take_out(api: Api, cluster: str, pool: str) -> list[str]:
    """Takes all of its nodes out of the cluster, and frees the pool for another stack. Returns their names."""
    known = {*inventory.disk_ids(api), *nodes.listed(api)}
    names = sorted(name for name in known if name.startswith(layout.node_prefix(cluster, pool)))
    for name in names:
        inventory.remove(api, name)
    pool_stacks.free(api, pool)
    return names
