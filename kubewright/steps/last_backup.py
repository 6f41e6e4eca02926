"""Before a destroy deletes anything, saves a snapshot and the encrypted state on the operator's machine."""

import sys
from typing import Any

from kubewright.live import last_backup


def run(arguments: dict[str, Any], secrets: dict[str, Any]) -> None:
    for line in last_backup.save(arguments["step"], arguments["owner"], arguments["name"], arguments["stack"], secrets):
        print(line, file=sys.stderr, flush=True)
