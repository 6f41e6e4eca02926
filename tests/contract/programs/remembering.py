"""Exports what `recall` finds. Its one step says that it has begun, and waits while the file `hold` exists."""

import json
import os

import pulumi
from pulumi_command import local

from kubewright.components.memory import recall
from kubewright.state.memory import ARGUMENTS

memory = recall("cluster/")
pulumi.export("recalled", memory.arguments("step"))
pulumi.export("secret_recalled", (memory.outputs("step") or {}).get("stdin") == "a-secret-text")
local.Command(
    "cluster/step",
    create="touch begun; while [ -e hold ]; do sleep 0.1; done",
    environment={ARGUMENTS: json.dumps({"by": os.environ["OPERATOR"]})},
    stdin=pulumi.Output.secret("a-secret-text"),
)
