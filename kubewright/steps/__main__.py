"""Runs one step for a `command:local:Command`: `python -m kubewright.steps NAME`."""

import json
import os
import sys

import msgspec

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.base.workspace import Workspace
from kubewright.state import migrations
from kubewright.state.arguments import HEADING
from kubewright.state.records import ARGUMENTS
from kubewright.steps import reconciler_request, registry
from kubewright.steps.context import Context


def main() -> int:
    step = registry.find(migrations.STEPS.get(sys.argv[1], sys.argv[1]))
    arguments = migrations.record(json.loads(os.environ.pop(ARGUMENTS).removeprefix(HEADING)))
    context = Context(arguments.get("cluster_id", ""), sys.stdin.read(), os.environ.get("PULUMI_COMMAND_STDOUT", ""))
    try:
        with reconciler_request.while_a_step_runs(arguments.get("cluster_id", "")):
            result = step(msgspec.convert(arguments, registry.arguments_of(step)), context)
    except Failure as failure:
        if isinstance(failure, Diagnosis) and not failure.log:
            failure.log = str(Workspace.write_log(failure.node, f"{failure}\n\n{failure.evidence}\n"))
        print(failure, file=sys.stderr)
        return 1
    if result is not None:
        print(json.dumps(msgspec.to_builtins(result), sort_keys=True))
    return 0


if __name__ == "__main__":
    sys.exit(main())
