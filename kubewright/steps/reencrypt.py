"""Rewrites every Secret, so that none needs an earlier encryption key."""

from typing import Any
from urllib.parse import quote

from kubewright.base.diagnosis import Diagnosis
from kubewright.remote import api as kubernetes
from kubewright.remote import members, roster


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with kubernetes.connect(roster.controllers(arguments["owner"]), secrets, arguments["name"]) as api:
        more: str | None = ""
        while more is not None:
            page = api.get(f"/api/v1/secrets?limit=100&continue={quote(more)}")
            for secret in page["items"]:
                path = kubernetes.path_of({**secret, "apiVersion": "v1", "kind": "Secret"})
                api.patch(path, {}, tolerate=[404])  # The API server stores it anew if its key is an old one.
            more = page["metadata"].get("continue") or None
    with members.answering(roster.etcd_members(arguments["owner"]), secrets, "secret-keys") as (shell, counts):
        if stale := sum(count for key, count in counts.items() if key != arguments["key"]):
            seen = f"{stale} Secrets in etcd are not encrypted with {arguments['key']}"
            raise Diagnosis(shell.name, "secrets-not-rewritten", seen, fix="run `pulumi up` again")
