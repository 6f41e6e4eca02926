"""The cluster file."""

from collections.abc import Mapping
from pathlib import Path

import yaml
from pydantic import ValidationError

from kubewright.errors import Failure
from kubewright.spec.model import Spec
from kubewright.spec.resolve import resolve

__all__ = ["Spec", "SpecError", "from_mapping", "load"]


class SpecError(Failure):
    """What is wrong with a cluster file."""


def load(path: Path, default_name: str | None = None) -> Spec:
    return from_mapping(yaml.safe_load(path.read_bytes()), default_name or path.stem)


def from_mapping(data: Mapping[str, object], default_name: str) -> Spec:
    try:
        return resolve(Spec.model_validate({"name": default_name, **data}))
    except ValidationError as error:
        raise SpecError(str(error)) from None
