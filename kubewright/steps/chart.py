"""A Helm release."""

import contextlib
import gzip
import json
from collections.abc import Iterator
from typing import Any

import yaml

from kubewright.artifacts import store
from kubewright.base import masking
from kubewright.catalog import versions
from kubewright.remote import nodes
from kubewright.remote.api import Api
from kubewright.remote.helm import Helm
from kubewright.render.addons import cloud
from kubewright.render.addons.load_balancer import NAMESPACE as METALLB_NAMESPACE
from kubewright.render.addons.load_balancer import RELEASE as METALLB
from kubewright.spec.free_form import TEXT_LOADER
from kubewright.state.records import AddonRemoval, InCluster, Network
from kubewright.steps.addons import gateway, load_balancer, local_storage
from kubewright.steps.context import Context

#: In the workspace, since its paths differ between checkouts.
SOURCES = "sources"


class Ready(InCluster):
    release: str
    namespace: str
    wait_seconds: int
    of: str


class Args(InCluster):
    release: str
    namespace: str
    wait_seconds: int
    attempt: int
    #: Its repository, name and version, or the digest of its `folder` or `file`.
    chart: dict[str, str]
    values: dict[str, Any]
    before_nodes: bool
    network: Network = None
    #: The load balancer's.
    addresses: list[str] = []  # noqa: RUF012


def run(args: Args, context: Context) -> dict[str, list[str]]:
    """Installs or upgrades it, and waits for its workloads. Returns its objects, for the plan that removes it."""
    chart = archive(args, context)
    for (*way, last), text in context.secrets.keys:
        holder: Any = args.values
        for key in way:
            holder = holder[key]
        holder[last] = text
    with _connect(args, context) as release:
        drop_changed_classes(release.api, cloud.storage_classes(args.release, args.chart.get("name", ""), args.values))
        return {"objects": install(release, args, chart, context.secrets.content)}


def install(release: Helm, args: Args, chart: bytes, secret_values: str | None = None) -> list[str]:
    api = release.api
    # A chart of the user's may have the same release name, and comes from a repository or a path.
    builtin = args.release if args.chart.get("repository") == "" else None
    if builtin == "local-storage":
        local_storage.prepare(api, args.values)
    if builtin in ("local-storage", "load-balancer"):  # For the helper pods' hostPath, and the speaker's network.
        labels = {f"pod-security.kubernetes.io/{mode}": "privileged" for mode in ("enforce", "audit", "warn")}
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": args.namespace, "labels": labels}})
    if builtin == "gateway":
        chart = gateway.prepare(api, args.values, chart)
    release.install(chart, args.values, secret_values)
    if builtin == "load-balancer":
        load_balancer.configure(api, args.addresses)
    if not (args.before_nodes or nodes.awaits_network(api, args.network)):
        release.wait()
        if builtin == "local-storage":
            local_storage.verify(api, args.values, args.wait_seconds)
        elif builtin == "load-balancer":
            load_balancer.verify(api, args.addresses, args.wait_seconds)
        elif builtin == "gateway":
            gateway.verify(api, args.wait_seconds)
    return release.labels()


def drop_changed_classes(api: Api, wanted: list[dict[str, Any]]) -> None:
    """A class's parameters cannot change, so Helm makes it anew. Its volumes and claims do not depend on it."""
    for each in wanted:
        path = f"/apis/storage.k8s.io/v1/storageclasses/{each['metadata']['name']}"
        live = api.get(path)
        ours = live and live["metadata"].get("annotations", {}).get("meta.helm.sh/release-name") == "cinder-csi"
        if ours and live.get("parameters", {}) != each.get("parameters", {}):
            api.delete(path)


def wait(args: Ready, context: Context) -> None:
    """For one that was installed before the nodes that run it."""
    with _connect(args, context) as release:
        release.wait()


def delete(args: AddonRemoval, context: Context) -> None:
    with _connect(args, context) as release:
        uninstall(release, args.release, args.namespace)


def uninstall(release: Helm, name: str, namespace: str) -> None:
    if (name, namespace) == (METALLB, METALLB_NAMESPACE):
        load_balancer.unconfigure(release.api)
    release.uninstall()


def archive(args: Args, context: Context) -> bytes:
    if "folder" in args.chart:
        return gzip.compress(context.payload(args.chart["folder"]), compresslevel=1)
    if "file" in args.chart:
        return context.payload(args.chart["file"])
    context.export_variables()
    sources = store.Sources.from_json(json.loads(context.workspace.read_bytes(SOURCES)))
    published = store.plain(versions.chart(**args.chart), versions.ANY, sources, versions.CHART_FILE).read_bytes()
    return cloud.amended(args.release, args.chart["name"], published)


@contextlib.contextmanager
def _connect(args: Args | Ready | AddonRemoval, context: Context) -> Iterator[Helm]:
    hidden = [yaml.load(context.secrets.content or "", TEXT_LOADER), [text for _, text in context.secrets.keys]]
    # By the release's name, so that a run after a killed one meets the same controller, and ends the Helm left there.
    with masking.hiding(hidden), context.api(args.release) as api:
        yield Helm(api, args.release, args.namespace, args.wait_seconds)
