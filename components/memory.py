"""Reads what the stack's state recorded before this run."""

import pulumi

from kubewright.memory import Memory

__all__ = ["Memory", "recall"]


def recall(prefix: str) -> Memory:
    answer = pulumi.runtime.invoke("pulumi:pulumi:readStackResourceOutputs", {"stackName": pulumi.get_stack()})
    return Memory.of((answer.value or {}).get("outputs") or {}, prefix)
