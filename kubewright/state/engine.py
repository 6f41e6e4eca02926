"""Reads the stack's state from inside its program."""

import time
from collections.abc import Mapping
from typing import Any

import pulumi

RETRIES = 20


def stack_name() -> str:
    """In full, since Pulumi Cloud looks for a bare name in the user's default organisation."""
    return f"{pulumi.get_organization()}/{pulumi.get_project()}/{pulumi.get_stack()}"


def resources() -> Mapping[str, Mapping[str, Any]]:
    """For `prior.read`."""
    # The engine writes the state as the program starts, and a file back end cannot be read in that instant.
    for left in reversed(range(RETRIES)):
        try:
            answer = pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", {"stackName": stack_name()})
            break
        except Exception as error:  # The SDK raises nothing narrower.
            if not left or "failed to load checkpoint" not in str(error):
                raise
        time.sleep(0.1)
    return (answer.value or {}).get("outputs") or {}
