"""A cluster file in the making, and what is to be said of each setting."""

import json
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from kubewright.spec import Spec, SpecError, load
from kubewright.spec.problems import dotted


@dataclass(frozen=True)
class Setting:
    #: As the running cluster has it, such as `kube-apiserver --event-ttl`.
    name: str
    #: Where it goes in the cluster file.
    key: tuple[str, ...]
    value: Any


@dataclass
class Draft:
    #: The names of the settings that the user does without.
    without: Collection[str] = ()
    #: What the cluster is: its hosts, ranges, version and address.
    cluster: dict[str, Any] = field(default_factory=dict)
    carried: list[Setting] = field(default_factory=list)
    #: These three give the reason by name. The first two stop the adoption, the second only until it is left out.
    refused: dict[str, str] = field(default_factory=dict)
    not_understood: dict[str, str] = field(default_factory=dict)
    not_carried: dict[str, str] = field(default_factory=dict)
    #: Texts that the cluster file names, by their paths from its folder.
    files: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def carry(self, name: str, key: tuple[str, ...], value: Any) -> None:
        if name in self.without:
            self.cannot_carry(name, "")
        else:
            self.carried.append(Setting(name, key, value))

    def cannot_carry(self, name: str, why: str) -> None:
        if name in self.without:
            self.not_carried[name] = "you have left it out"
        else:
            self.not_understood[name] = why

    @property
    def whole(self) -> dict[str, Any]:
        cluster: dict[str, Any] = json.loads(json.dumps(self.cluster))
        for setting in self.carried:
            section = cluster
            for part in setting.key[:-1]:
                section = section.setdefault(part, {})
            section[setting.key[-1]] = json.loads(json.dumps(setting.value))
        return cluster

    def checked(self, name: str, cluster: Mapping[str, Any]) -> Spec | None:
        """By the rules of any cluster file. What they refuse is named as the running cluster has it."""
        with tempfile.TemporaryDirectory() as folder:
            for path, text in {**self.files, "cluster.yaml": yaml.safe_dump(dict(cluster))}.items():
                Path(folder, path).write_text(text, encoding="utf-8")
            try:
                return load(Path(folder, "cluster.yaml"), name)
            except SpecError as error:
                for problem in error.problems:
                    given = (
                        it
                        for it in self.carried
                        if f"{problem.key}.".replace("[", ".").startswith(f"{dotted(it.key)}.")
                    )
                    if setting := next(given, None):
                        self.not_understood[setting.name] = f"as {problem.key}, it {problem.message}"
                    else:
                        self.refused[problem.key] = f"it {problem.message}"
        return None
