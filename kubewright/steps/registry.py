"""Steps by the names that Commands store: `MODULE` for its `run`, or `MODULE.FUNCTION`."""

import importlib
from collections.abc import Callable
from typing import Any

from kubewright.base.workspace import LAUNCH

Step = Callable[[Any, Any], Any]


def command(step: Step) -> str:
    return LAUNCH + f"{step.__module__.rpartition('.')[2]}.{step.__name__}".removesuffix(".run")


def find(name: str) -> Step:
    module, _, function = name.partition(".")
    step: Step = getattr(importlib.import_module(f"kubewright.steps.{module}"), function or "run")
    return step


def arguments_of(step: Step) -> Any:
    return step.__annotations__["args"]


def effect(stored_command: str) -> str | None:
    """None for a command that is no step, or a step that declares none."""
    if not stored_command.startswith(LAUNCH):
        return None
    return find(stored_command.removeprefix(LAUNCH)).__globals__.get("EFFECT")
