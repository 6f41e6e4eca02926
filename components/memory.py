"""Reads what the stack's state recorded before this run."""

import time

import pulumi

from kubewright.state.memory import Memory

RETRIES = 20


def recall(prefix: str) -> Memory:
    # The engine writes the state as the program starts, and a file back end cannot be read in that instant.
    for _ in range(RETRIES):
        try:
            return _read(prefix)
        except Exception as error:  # The SDK raises nothing narrower.
            if "failed to load checkpoint" not in str(error):
                raise
        time.sleep(0.1)
    return _read(prefix)


def _read(prefix: str) -> Memory:
    answer = pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", {"stackName": pulumi.get_stack()})
    return Memory.of((answer.value or {}).get("outputs") or {}, prefix)
