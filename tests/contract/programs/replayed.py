"""Declares Commands that run nothing, with the inputs in `inputs.json`."""

import json
from pathlib import Path

from pulumi_command import local

for name, inputs in json.loads(Path("inputs.json").read_text()).items():
    local.Command(name, environment=inputs.get("environment"), stdin=inputs.get("stdin"))
