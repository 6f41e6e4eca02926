"""How far an update has come, by phase and by node, from the events of Pulumi's engine."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kubewright.base.phases import phase_of
from kubewright.state.prior import COMPONENTS, NODE_STEPS

#: What `kubewright init` calls the program's one `Cluster`. Any other is named in its lines.
DEFAULT_CLUSTER = "cluster"
#: The operations in which a provider changes something, each with the inputs that a Command would run.
OPERATIONS = {
    **dict.fromkeys(("create", "create-replacement"), ("create",)),
    "update": ("update", "create"),
    **dict.fromkeys(("delete", "delete-replaced"), ("delete",)),
}
#: For what is in no phase, by the start of its type.
KINDS = {"tls:": "certificates", "openstack:": "cloud resources", "command:": "other steps"}
ADDONS, OWN, REMOVAL = "add-ons", "your resources", "removal"


@dataclass
class Step:
    """One operation on one resource. Times are seconds since the run began."""

    cluster: str | None
    phase: str
    #: A node's name, or else the resource's without the cluster's in front.
    name: str
    on_a_node: bool
    began: float
    ended: float | None = None
    failed: bool = False


@dataclass(frozen=True)
class Steps:
    """Those of a phase, of a node, or of one phase on one node."""

    all: list[Step]

    @property
    def running(self) -> list[Step]:
        return [step for step in self.all if step.ended is None]

    @property
    def failed(self) -> list[Step]:
        return [step for step in self.all if step.failed]

    def seconds(self, now: float) -> float:
        """For how long at least one of them ran."""
        total = counted = 0.0
        for step in self.all:
            end = now if step.ended is None else step.ended
            total, counted = total + max(0, end - max(counted, step.began)), max(counted, end)
        return total

    def by_phase(self) -> dict[str, "Steps"]:
        return _grouped((step.phase, step) for step in self.all)


class Progress:
    def __init__(self) -> None:
        self._steps: list[Step] = []
        #: By URN and operation. An interrupted run may have left two of one URN to delete.
        self._running: dict[tuple[str, str], list[Step]] = {}

    @property
    def steps(self) -> Steps:
        return Steps(self._steps)

    def phases(self) -> dict[str, Steps]:
        return _grouped((of_cluster(step.cluster, step.phase), step) for step in self._steps)

    def nodes(self) -> dict[str, Steps]:
        return _grouped((of_cluster(step.cluster, step.name), step) for step in self._steps if step.on_a_node)

    def take(self, event: Mapping[str, Any], now: float) -> Step | None:
        """Returns the step that the event begins or ends."""
        if begun := event.get("resourcePreEvent"):
            about = begun["metadata"]
            if step := _step(about, now):
                self._steps.append(step)
                self._running.setdefault((about["urn"], about["op"]), []).append(step)
            return step
        if ended := event.get("resOutputsEvent") or event.get("resOpFailedEvent"):
            about = ended["metadata"]
            if running := self._running.get((about["urn"], about["op"])):
                step = running.pop(0)
                step.ended, step.failed = now, bool(event.get("resOpFailedEvent"))
                return step
        return None


def of_cluster(cluster: str | None, text: str) -> str:
    return text if cluster in (None, DEFAULT_CLUSTER) else f"{cluster}: {text}"


def place(urn: str) -> tuple[str | None, str]:
    """The `Cluster` that a resource is or is part of, and the rest of its name."""
    _, _, lineage, name = urn.split("::", 3)
    cluster, slash, rest = name.partition("/")
    if lineage.endswith(COMPONENTS):
        return name, ""
    return (cluster, rest) if slash and {*COMPONENTS} & {*lineage.split("$")} else (None, name)


def _step(about: Mapping[str, Any], now: float) -> Step | None:
    """None for what does no work: a component, a provider, or a Command that is only a record."""
    operation, kind = about["op"], about["type"]
    deletes = operation.startswith("delete")
    state = about.get("old" if deletes else "new") or {}
    if operation not in OPERATIONS or not state.get("custom") or kind.startswith("pulumi:providers:"):
        return None
    if kind.endswith(":Command") and not any(map((state.get("inputs") or {}).get, OPERATIONS[operation])):
        return None
    cluster, name = place(about["urn"])
    first, _, rest = name.partition("/")
    phase = phase_of(f"{cluster}/{name}", kind)
    if cluster is None:
        phase = OWN
    elif first == "last-backup":
        return Step(cluster, "last backup", rest, False, now)
    elif first == "addon":
        phase, name = ADDONS, rest
    elif rest in NODE_STEPS and (phase or kind.startswith("command:")):
        return Step(cluster, REMOVAL if deletes else phase or rest, first, True, now)
    elif not phase:
        phase = next((words for start, words in KINDS.items() if kind.startswith(start)), OWN)
    return Step(cluster, f"{REMOVAL} of {phase}" if deletes else phase, name, False, now)


def _grouped(steps: Iterable[tuple[str, Step]]) -> dict[str, Steps]:
    groups: dict[str, Steps] = {}
    for key, step in steps:
        groups.setdefault(key, Steps([])).all.append(step)
    return groups
