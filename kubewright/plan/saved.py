"""The file of `kubewright plan --out`, and the check by which `kubewright up --plan` does nothing else."""

import json
import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.base.workspace import digest
from kubewright.lifecycle import binding
from kubewright.plan import preview
from kubewright.plan.preview import Change, Preview

FORMAT = 1
SHOWN = 10


class SavedPlan(msgspec.Struct):
    """It holds no input of any resource, and so no secret."""

    format: int
    #: By URN, which has the stack's name: what happens to each resource.
    changes: dict[str, str]
    #: By `Cluster`: the digest that its program must come to again.
    clusters: dict[str, str]

    @classmethod
    def of(cls, previewed: Preview) -> "SavedPlan":
        return cls(FORMAT, {each.urn: _what(each) for each in previewed.changes}, dict(previewed.bindings))

    def write(self, file: Path) -> None:
        try:
            with replacing(file) as draft:
                draft.write_bytes(msgspec.json.format(msgspec.json.encode(self, order="sorted")) + b"\n")
        except OSError as error:
            raise Failure(f"Cannot write {file}: {error.strerror}.") from None

    @classmethod
    def read(cls, file: Path) -> "SavedPlan":
        try:
            found = msgspec.convert(json.loads(file.read_bytes()), cls)
        except OSError as error:
            raise Failure(f"Cannot read {file}: {error.strerror}.") from None
        except (ValueError, msgspec.ValidationError):
            found = None
        if found is None or found.format != FORMAT:
            raise Failure(f"{file} is not a plan of this release. Write one with `kubewright plan --out {file}`.")
        return found

    def enforce(self, stack: str, progress: Callable[[str], None]) -> None:
        """Previews again. What changes after that, each `Cluster` finds by its digest."""
        now = SavedPlan.of(preview.run(stack, refresh=False, destroy=False, progress=progress))
        if lines := self.differences(now):
            more = [f"and {len(lines) - SHOWN} more"] if len(lines) > SHOWN else []
            listed = "".join(f"\n  {line}" for line in [*lines[:SHOWN], *more])
            raise Failure(f"An `up` would now do other things than the plan says:{listed}\n{binding.OUTDATED}")
        os.environ[binding.PLANNED] = json.dumps(self.clusters)

    def differences(self, now: "SavedPlan") -> list[str]:
        if not self.changes.keys() & now.changes.keys():
            return ["the plan is of another stack"]
        lines = [
            f"{name}: its settings, its secrets, its state, its cloud or the release of kubewright has changed"
            for name in sorted(self.clusters.keys() | now.clusters.keys())
            if self.clusters.get(name) != now.clusters.get(name)
        ]
        for urn in sorted(self.changes.keys() | now.changes.keys()):
            then, today = (each.changes.get(urn, "nothing") for each in (self, now))
            if then != today:
                actions = then.split()[0], today.split()[0]
                how = "has other inputs" if len(set(actions)) == 1 else "planned {}, now {}".format(*actions)
                lines.append(f"{urn.rpartition('::')[2]}: {how}")
        return lines


def _what(change: Change) -> str:
    """A `Cluster`'s own digest stands for its resources' inputs, some of which are new at each run."""
    if change.action == "same" or change.is_kubewrights:
        return change.action
    return f"{change.action} {digest(json.dumps(change.after.get('inputs'), sort_keys=True).encode())}"
