"""What `kubewright reconcile` tells a run, what the state keeps of that, and what the cluster keeps between passes."""

from typing import Literal

from kubewright.state.records import OfCluster, Record, Update

#: The environment variable that holds a `Request`.
REQUEST = "KUBEWRIGHT_RECONCILE"
#: The one that names a file with `Export.dependencies`, which a program cannot ask the engine for.
DEPENDENCIES = "KUBEWRIGHT_DEPENDENCIES"

Action = Literal["repair", "restart", "replace", "finish", "renew", "reboot", "defrag", "test-backup"]
#: These are updates of the whole cluster. The others change no resource but the step that carries them out.
UPDATES: tuple[Action, ...] = ("replace", "finish", "renew")


class Order(Record):
    action: Action
    reason: str
    node: str = ""

    @property
    def key(self) -> str:
        return f"{self.action} {self.node}".strip()


class Request(OfCluster):
    """Without an order, the program only checks that its settings are those last applied."""

    stack: str
    #: The state that the order was made from: its last update, and how many orders it has had.
    update: Update
    orders: int
    order: Order | None = None
    #: Other nodes, which an update leaves as they are.
    unhealthy: tuple[str, ...] = ()


class Reconciled(OfCluster):
    """The last order. Every later run declares it as it is."""

    stack: str
    order: Order
    orders: int
    #: That of the last update that an order began.
    run: str = ""
    #: By node, how many machines healing has given it. It counts on top of the pool's `replace`.
    replaced: dict[str, int] = {}  # noqa: RUF012
    #: The node of the last replacement, and the id of the machine that is to go.
    replacing: tuple[str, str] | None = None


class Attempt(Record):
    ended: float
    #: In a row, and the report of the last.
    failures: int = 0
    report: str = ""


class Status(Record):
    last_run: float = 0
    last_action: str = ""
    #: Why something that needs doing was not done, in the last pass.
    held: tuple[str, ...] = ()
    #: When the cluster as a whole last gave a reason to stop no machine.
    last_outage: float = 0
    #: By node. It serves where the API has no time for the fault.
    unhealthy_since: dict[str, float] = {}  # noqa: RUF012
    #: The last of each, by `Order.key`.
    attempts: dict[str, Attempt] = {}  # noqa: RUF012
