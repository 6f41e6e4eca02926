"""Runs one step for a `command:local:Command`: `python -m kubewright.steps NAME`."""

import importlib
import json
import os
import sys

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure


def main() -> int:
    step = importlib.import_module(f"kubewright.steps.{sys.argv[1]}")
    arguments = json.loads(os.environ.pop("KUBEWRIGHT_STEP"))
    secrets = json.loads(sys.stdin.read() or "{}")
    try:
        result = step.run(arguments, secrets)
    except Failure as failure:
        if isinstance(failure, Diagnosis):
            failure.keep_log()
        print(failure, file=sys.stderr)
        return 1
    if result is not None:
        print(json.dumps(result, sort_keys=True))
    return 0


if __name__ == "__main__":
    sys.exit(main())
