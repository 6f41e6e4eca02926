"""The way into one cluster."""

import abc
from collections.abc import Sequence
from contextlib import AbstractContextManager

from kubewright.base.endpoints import Endpoint, Login, Target
from kubewright.remote import api as kubernetes
from kubewright.remote.shell import Shell


class Access(abc.ABC):
    """A step has its endpoints and login from the workspace, and a command from the state."""

    @property
    @abc.abstractmethod
    def endpoints(self) -> Sequence[Endpoint]: ...

    @property
    @abc.abstractmethod
    def login(self) -> Login: ...

    @property
    @abc.abstractmethod
    def kubeconfig(self) -> str | None:
        """In a pool's stack, which has no login on the controllers."""

    @property
    def servers(self) -> list[Target]:
        """The controllers and etcd members."""
        return [each["target"] for each in self.endpoints]

    @property
    def etcd_members(self) -> list[Target]:
        return [each["target"] for each in self.endpoints if each["etcd"]]

    def shell(self, target: Target) -> Shell:
        return Shell(target, self.login)

    def api(self, about: str, patience: float = 15) -> AbstractContextManager[kubernetes.Api]:
        if self.kubeconfig:
            from kubewright.remote import direct  # A cluster's own steps should not wait for its imports.

            return direct.connect(direct.Kubeconfig.parse(self.kubeconfig), patience)
        controllers = [each["target"] for each in self.endpoints if each["controller"]]
        return kubernetes.connect(controllers, self.login, about, patience)
