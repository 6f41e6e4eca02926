"""Keeps a destroy from the CAs while a host that was removed earlier is not cleaned."""

from typing import Any

from kubewright.base.errors import Failure
from kubewright.remote import removed
from kubewright.steps.removed_hosts import last_output, retry


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    if left := retry(last_output()["not_cleaned"], [], arguments["owner"], secrets):
        raise Failure("\n".join(str(removed.complaint(host["target"], host["reason"])) for host in left))
