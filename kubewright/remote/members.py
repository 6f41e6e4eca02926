"""Work that any one etcd member can do."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell


def in_short(failure: Failure) -> list[str]:
    """What was seen, and the last line of the evidence."""
    evidence = failure.evidence.strip().splitlines() if isinstance(failure, Diagnosis) else []
    return [failure.summary, *evidence[-1:]]


@contextlib.contextmanager
def answering(
    members: Sequence[Target], login: Login, *command: str, arguments: Any = None
) -> Iterator[tuple[Shell, Any]]:
    """The first member on which the agent's command succeeds, and its answer."""
    seen: list[str] = []
    for member in members:
        with Shell(member, login) as shell:
            try:
                answer = shell.connect(patience=0).agent(*command, arguments=arguments)
            except Failure as failure:
                seen += in_short(failure)
                continue
            yield shell, answer
            return
    raise Diagnosis(
        "etcd",
        "no-etcd-member",
        f"no member could do `{' '.join(command)}`",
        fix="run `kubewright doctor`; bring a majority of the members back, and try again",
        evidence="\n".join(seen),
    )
