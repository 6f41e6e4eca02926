"""Hands an existing host back as it was."""

import sys
from typing import Any

from kubewright import layout
from kubewright.diagnosis import Diagnosis
from kubewright.remote.shell import Shell


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    with Shell(arguments["target"], secrets) as shell:
        try:
            shell.connect(patience=20)
        except Diagnosis as found:
            if found.code not in ("ssh-unreachable", "host-key-mismatch"):  # Only a lost host may be left as it is.
                raise
            print(
                f"{shell.name} was not cleaned ({found.seen}); run `sudo {layout.AGENT} uninstall` on it",
                file=sys.stderr,
            )
            return
        shell.script("uninstall.sh", arguments["owner"], shell.name)
