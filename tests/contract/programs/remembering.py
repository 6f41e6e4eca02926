"""Exports what the prior state has. Its one step says that it has begun, and waits while the file `hold` exists."""

import json
import os

import pulumi
from pulumi_command import local

from kubewright.state import engine
from kubewright.state.prior import read
from kubewright.state.records import ARGUMENTS

prior = read(engine.resources(), "cluster")
pulumi.export("recalled", prior.settings)
pulumi.export("secret_recalled", prior.login == {"key": "a-secret-text"})
secret = pulumi.Output.secret(json.dumps({"login": {"key": "a-secret-text"}}))
local.Command("cluster/login", environment={ARGUMENTS: "{}"}, stdin=secret)
local.Command(
    "cluster/settings",
    create="touch begun; while [ -e hold ]; do sleep 0.1; done",
    environment={ARGUMENTS: json.dumps({"by": os.environ["OPERATOR"]})},
)
