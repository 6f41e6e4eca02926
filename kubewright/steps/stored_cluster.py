"""A cluster as its stack's state has it, for whatever works on it outside a run's steps."""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from kubewright.base.endpoints import Endpoint, Login
from kubewright.base.errors import Failure
from kubewright.remote.access import Access
from kubewright.remote.api import Api
from kubewright.remote.shell import Shell
from kubewright.render.kubeconfig import inline
from kubewright.render.network_policy import POLICIES
from kubewright.state.prior import PriorState

T = TypeVar("T")
AT_ONCE = 16


class StoredCluster(Access):
    def __init__(self, prior: PriorState) -> None:
        self.prior, self.name = prior, prior.name or "cluster"
        self.targets = {name: target for name, node in prior.nodes.items() if (target := node.target)}

    @property
    def endpoints(self) -> Sequence[Endpoint]:
        return self.prior.endpoints

    @property
    def login(self) -> Login:
        return self.prior.login

    @property
    def kubeconfig(self) -> str | None:
        return self.prior.kubeconfig

    @contextlib.contextmanager
    def connected(self, node: str) -> Iterator[Shell]:
        with self.shell(self.targets[node]) as shell:
            yield shell.connect(patience=0)

    def on_every_machine(self, work: Callable[[Shell], T]) -> dict[str, T | Failure]:
        def attempt(node: str) -> T | Failure:
            try:
                with self.connected(node) as shell:
                    return work(shell)
            except Failure as failure:
                return failure

        with ThreadPoolExecutor(AT_ONCE) as pool:
            return dict(zip(sorted(self.targets), pool.map(attempt, sorted(self.targets)), strict=True))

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
