"""What every section of the cluster file is made of, and the types of value that several of them take."""

from dataclasses import MISSING, Field, dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, dataclass_transform

from kubewright.spec import containerd, keys, kubelet, values
from kubewright.spec.constraints import Between, Check, Text, TypeByKey

Name = Annotated[str, Check(values.name)]
Domain = Annotated[str, Check(values.domain)]
User = Annotated[str, Check(values.user)]
Url = Annotated[str, Check(values.url)]
Variable = Annotated[str, Check(values.variable)]
Port = Annotated[int, Between(1, 65535)]
PublicKey = Annotated[str, Check(keys.public_key)]
ExistingFile = Annotated[Path, Check(keys.existing_file)]
KubeletSettings = Annotated[dict[Annotated[str, Check(kubelet.setting)], Any], TypeByKey(kubelet.TYPES)]
ContainerdDropIn = Annotated[str, Text("verbatim"), Check(containerd.drop_in)]


def entry(description: str, *, default: Any = MISSING, **for_schema: object) -> Any:
    about = {"description": description, **for_schema}
    return field(default_factory=dict, metadata=about) if default == {} else field(default=default, metadata=about)


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(entry,))
class Section:
    """Each subclass is a frozen, keyword-only dataclass. Only the loader checks values."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]

    def __init_subclass__(cls) -> None:
        dataclass(cls, frozen=True, kw_only=True)
