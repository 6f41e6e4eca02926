"""Hands an existing host back as it was. If it cannot, it fails, unless the state records the host as not cleaned."""

from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.remote import removed
from kubewright.remote.shell import Shell


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    removal = removed.take(arguments) or removed.Removal(target=arguments["target"], mark=None, recorded=False)
    carry_out(removal, arguments["owner"], secrets)


def carry_out(removal: removed.Removal, owner: str, secrets: dict[str, Any]) -> None:
    with Shell(removal["target"], secrets) as shell:
        try:
            shell.connect(patience=0 if removal["recorded"] else 10)
            cleaned = removed.clean(shell, owner, removal["mark"])
        except Failure as failure:
            if removal["recorded"]:
                return
            evidence = failure.evidence if isinstance(failure, Diagnosis) else ""
            raise removed.complaint(removal["target"], removed.reason_of(failure), evidence) from None
    if not cleaned:
        raise removed.outdated(shell.name)
