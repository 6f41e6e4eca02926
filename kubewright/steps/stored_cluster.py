"""A cluster as its stack's state has it, for whatever works on it outside a run's steps."""

from collections.abc import Sequence
from typing import TypeVar

from kubewright.base.endpoints import Endpoint, Login
from kubewright.base.errors import Failure
from kubewright.remote.access import Access
from kubewright.remote.api import Api
from kubewright.render.kubeconfig import inline
from kubewright.render.network_policy import POLICIES
from kubewright.state.prior import PriorState

T = TypeVar("T")


class StoredCluster(Access):
    def __init__(self, prior: PriorState) -> None:
        self.prior, self.name = prior, prior.name or "cluster"

    @property
    def endpoints(self) -> Sequence[Endpoint]:
        return self.prior.endpoints

    @property
    def login(self) -> Login:
        return self.prior.login

    @property
    def kubeconfig(self) -> str | None:
        return self.prior.kubeconfig

    def administrator(self) -> str:
        """The administrator's kubeconfig."""
        certificate, request = (built(self.prior.tls.get(name)) for name in ("admin", "admin-request"))
        return self.kubeconfig_of("admin", certificate["certPem"], request["privateKeyPem"])

    def kubeconfig_of(self, user: str, certificate: str, key: str) -> str:
        endpoint, ca = built(self.prior.api)
        return inline(self.name, user, endpoint, ca, certificate, key)


def built(record: T | None) -> T:
    if record is None:
        raise Failure("the stack is not built as far as its smoke test; finish it with `pulumi up`")
    return record


def network_policies(api: Api) -> list[str]:
    return sorted(f"{it['metadata']['namespace']}/{it['metadata']['name']}" for it in api.get(POLICIES)["items"])
