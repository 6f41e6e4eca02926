"""A cluster as the commands see it."""

import contextlib

from kubewright.base.errors import Failure
from kubewright.remote.api import Api
from kubewright.state.export import Export
from kubewright.steps.stored_cluster import StoredCluster


class LiveCluster(StoredCluster):
    def __init__(self, stack: str | None, component: str | None = None) -> None:
        state = Export.in_clear(stack)
        super().__init__(state.prior(chosen := state.choose(component)))
        self.stack, self.secrets, self.name = stack, state.secrets, self.prior.name or chosen
        self.state, self.component = state, chosen
        if not (self.targets and self.prior.cluster_id):
            raise Failure("no machine of this stack has been reached yet; run `pulumi up`, whose error says why")
        self.id = self.prior.cluster_id

    def need_cluster(self) -> None:
        if self.prior.published:
            raise Failure(
                f"this is the stack of a pool of {self.prior.published.name}; run that in the cluster's stack"
            )

    def role(self, node: str) -> str | None:
        """None for a bastion, or a machine that has not got so far."""
        leave = self.prior.nodes[node].leave
        return leave.role if leave else None

    def find(self, name: str) -> str:
        """A machine by its name, with or without the cluster's in front."""
        for candidate in (name.lower(), f"{self.name}-{name.lower()}"):
            if candidate in self.targets:
                return candidate
        raise Failure(f"there is no machine {name!r}; the stack has {', '.join(sorted(self.targets))}")

    def api(self, about: str = "", patience: float = 0) -> contextlib.AbstractContextManager[Api]:
        return super().api(about or self.name, patience)
