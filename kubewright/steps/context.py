"""What a step has besides its arguments, and the files of the workspace that it is in."""

import json
import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import msgspec

from kubewright.base.endpoints import Endpoint, Login, Target
from kubewright.base.workspace import Workspace
from kubewright.lifecycle.instructions import Instructions
from kubewright.remote.access import Access
from kubewright.remote.login import LoginFiles
from kubewright.state import migrations
from kubewright.state.records import Secrets

T = TypeVar("T")
INSTRUCTIONS, LOGIN, KUBECONFIG = "instructions", "login", "kubeconfig"
#: It exists once the cluster has had an API, since it was built or restored.
API_SERVED = "api-served"


def endpoint_file(node: str) -> str:
    return f"endpoints/{node}"


def payload_file(digest: str) -> str:
    return f"payloads/{digest}"


class Context(Access):
    def __init__(self, cluster_id: str, stdin: str = "", last_stdout: str = "") -> None:
        self.workspace, self.stdin, self._last_stdout = Workspace(cluster_id), stdin, last_stdout

    @cached_property
    def secrets(self) -> Secrets:
        return msgspec.convert(migrations.secrets(json.loads(self.stdin or "{}")), Secrets)

    def export_variables(self) -> None:
        """Before a download. A step inherits the operator's variables, and not those that the program set."""
        os.environ.update(self.secrets.variables)

    @cached_property
    def login_files(self) -> LoginFiles:
        return self.workspace.read(LOGIN, LoginFiles)

    @cached_property
    def login(self) -> Login:
        return self.secrets.login or self.login_files.login()

    @property
    def kubeconfig(self) -> str | None:
        kept = self.workspace.has(KUBECONFIG)
        return self.secrets.kubeconfig or (self.workspace.read_bytes(KUBECONFIG).decode() if kept else None)

    @cached_property
    def instructions(self) -> Instructions:
        return self.workspace.read(INSTRUCTIONS, Instructions)

    @property
    def endpoints(self) -> Sequence[Endpoint]:
        if found := self.workspace.endpoints():
            return found
        raise self.workspace.incomplete()

    def others(self, target: Target) -> list[Endpoint]:
        return [each for each in self.workspace.endpoints() if each["target"]["name"] != target["name"]]

    def payload(self, digest: str) -> bytes:
        return self.workspace.read_bytes(payload_file(digest))

    def lock(self, name: str) -> Path:
        return self.workspace.folder / "locks" / name

    def last_result(self, kind: type[T]) -> T | None:
        """Of a step that `remembers`."""
        return msgspec.convert(migrations.record(json.loads(self._last_stdout)), kind) if self._last_stdout else None
