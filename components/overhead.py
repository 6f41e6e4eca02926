"""What Pulumi's Python SDK spends in every run, whatever the change."""

import atexit
import contextlib
import gc
import os
from collections.abc import Iterator
from types import SimpleNamespace

import pulumi
import pulumi.runtime.resource
import pulumi.runtime.rpc_manager
from pulumi.runtime.proto import source_pb2


def trim() -> None:
    # The SDK makes thousands of tasks that all stay alive, and collecting among them takes a fifth of a run.
    gc.set_threshold(max(gc.get_threshold()[0], 100_000))
    atexit.register(gc.freeze)
    if not os.environ.get("KUBEWRIGHT_SDK_DEBUG"):
        # It waits for the engine to take five debug lines about each resource. A program's own lines still go.
        quiet = SimpleNamespace(**{**vars(pulumi.log), "debug": lambda *_, **__: None})
        vars(pulumi.runtime.resource)["log"] = vars(pulumi.runtime.rpc_manager)["log"] = quiet


@contextlib.contextmanager
def without_stack_traces() -> Iterator[None]:
    """The state would keep one for each resource, of several kilobytes. The rest of a program keeps its own."""
    sdk = vars(pulumi.runtime.resource)
    original, sdk["_get_stack_trace"] = sdk["_get_stack_trace"], source_pb2.StackTrace
    try:
        yield
    finally:
        sdk["_get_stack_trace"] = original
