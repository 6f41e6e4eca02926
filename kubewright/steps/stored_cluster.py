"""A cluster as its stack's state has it, for whatever works on it outside a run's steps."""

from collections.abc import Sequence

from kubewright.base.endpoints import Endpoint, Login
from kubewright.remote.access import Access
from kubewright.remote.api import Api
from kubewright.render.network_policy import POLICIES
from kubewright.state.prior import PriorState


class StoredCluster(Access):
    def __init__(self, prior: PriorState) -> None:
        self.prior = prior

    @property
    def endpoints(self) -> Sequence[Endpoint]:
        return self.prior.endpoints

    @property
    def login(self) -> Login:
        return self.prior.login


def network_policies(api: Api) -> list[str]:
    return sorted(f"{it['metadata']['namespace']}/{it['metadata']['name']}" for it in api.get(POLICIES)["items"])
