"""Rewrites every Secret, so that none needs an earlier encryption key."""

from urllib.parse import quote

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import etcd
from kubewright.state.records import InCluster
from kubewright.steps.context import Context

EFFECT = "every Secret is encrypted anew"


class Args(InCluster):
    key: str


def run(args: Args, context: Context) -> None:
    with context.api(args.name) as api:
        more: str | None = ""
        while more is not None:
            page = api.get(f"/api/v1/secrets?limit=100&continue={quote(more)}")
            for secret in page["items"]:
                path = kubernetes.path_of({**secret, "apiVersion": "v1", "kind": "Secret"})
                api.patch(path, {}, tolerate=[404])  # The API server stores it anew if its key is an old one.
            more = page["metadata"].get("continue") or None
    member, counts = etcd.agent(context.etcd_members, context.login, "secret-keys")
    if stale := sum(count for key, count in counts.items() if key != args.key):
        seen = f"{stale} Secrets in etcd are not encrypted with {args.key}"
        raise Diagnosis(member["name"], "secrets-not-rewritten", seen, fix="run `pulumi up` again")
