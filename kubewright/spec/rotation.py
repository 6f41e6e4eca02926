"""Which generations of a CA or key are in use, as a rotation goes through its three steps."""

from collections.abc import Iterator, Mapping

from kubewright.spec.model import Spec, Turnover

STEPS = ("trust", "sign", "drop")


def trusted(turnover: Turnover) -> list[int]:
    """Oldest first."""
    newest = turnover.generation
    return [newest] if turnover.step == "drop" else [newest - 1, newest]


def signer(turnover: Turnover) -> int:
    return turnover.generation - (turnover.step == "trust")


def started_with(spec: Spec) -> str:
    """A pod takes its CA at start and keeps a token for an hour, so it restarts when one changes."""
    return f"root {spec.rotation.root_ca.generation}, signer {signer(spec.rotation.service_account_key)}"


def named(resource: str, generation: int) -> str:
    """The name of a key that is made anew with each generation of another."""
    return resource if generation == 1 else f"{resource}-{generation}"


def positions(spec: Spec) -> dict[str, int]:
    """How many steps each has taken. Those that never rotated are left out."""
    turnovers: dict[str, Turnover] = vars(spec.rotation)
    taken = {name: 3 * (each.generation - 2) + STEPS.index(each.step) + 1 for name, each in turnovers.items()}
    return {name: steps for name, steps in taken.items() if steps}


def skipped_steps(spec: Spec, reached: Mapping[str, int]) -> Iterator[str]:
    """`reached` are the positions that every node had reached when an `up` last finished."""
    wanted = positions(spec)
    for name in vars(spec.rotation):
        at = reached.get(name, 0)
        if wanted.get(name, 0) - at not in (0, 1):
            yield (
                f"rotation.{name}: the nodes are at {_as_written(at)}, and take one step for each `pulumi up` "
                f"that finishes; keep that, or go on to {_as_written(at + 1)}"
            )


def early_root_drop(spec: Spec, reached: Mapping[str, int]) -> Iterator[str]:
    """The old root signs the CAs that are being retired. Under the new one, their keys could pose as servers."""
    if spec.rotation.root_ca.step == "drop" and positions(spec).get("root_ca") != reached.get("root_ca"):
        for name in ("kubernetes_ca", "etcd_ca", "front_proxy_ca"):
            if getattr(spec.rotation, name).step != "drop":
                yield (
                    f"rotation.root_ca: the new root would have to sign the old {name}; "
                    f"stay at `sign` until {name} is at `drop`, or goes there in the same run"
                )


def _as_written(position: int) -> str:
    generation, step = divmod(position + 5, 3)
    return f"{{generation: {generation}, step: {STEPS[step]}}}"
