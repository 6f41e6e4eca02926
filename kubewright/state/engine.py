"""Reads the stack's state from inside its program."""

import time

import pulumi

from kubewright.state import prior

RETRIES = 20


def read(cluster: str) -> prior.PriorState:
    # The engine writes the state as the program starts, and a file back end cannot be read in that instant.
    for left in reversed(range(RETRIES)):
        try:
            answer = pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", {"stackName": pulumi.get_stack()})
            break
        except Exception as error:  # The SDK raises nothing narrower.
            if not left or "failed to load checkpoint" not in str(error):
                raise
        time.sleep(0.1)
    return prior.read((answer.value or {}).get("outputs") or {}, cluster)
