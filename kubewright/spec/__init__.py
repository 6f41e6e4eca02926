"""The cluster file: `load` gives the resolved `Spec`, or raises `SpecError` with all that is wrong."""

from kubewright.spec.loader import from_mapping, load
from kubewright.spec.model import Spec
from kubewright.spec.problems import SpecError

__all__ = ["Spec", "SpecError", "from_mapping", "load"]
