"""The cluster file: `load` gives the resolved `Spec`, or raises `SpecError` with all that is wrong."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Spec", "SpecError", "from_mapping", "load"]

if TYPE_CHECKING:
    from kubewright.spec.loader import from_mapping, load
    from kubewright.spec.model import Spec
    from kubewright.spec.problems import SpecError
else:
    _HOMES = {"Spec": "model", "SpecError": "problems", "from_mapping": "loader", "load": "loader"}

    def __getattr__(name: str) -> object:
        """Each step is a process of its own, and most need one small module of these and not the loader."""
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
