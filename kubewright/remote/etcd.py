"""Work that any one etcd member can do."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell

T = TypeVar("T")
PKI = f"{layout.PKI}/etcd"
ETCDCTL = (f"{layout.BIN}/etcdctl", f"--cacert={PKI}/ca.crt", f"--cert={PKI}/server.crt", f"--key={PKI}/server.key")


def in_short(failure: Failure) -> list[str]:
    """What was seen, and the last line of the evidence."""
    evidence = failure.evidence.strip().splitlines() if isinstance(failure, Diagnosis) else []
    return [failure.summary, *evidence[-1:]]


def first(members: Sequence[Target], login: Login, what: str, ask: Callable[[Shell], T]) -> tuple[Target, T]:
    """The first member on which it succeeds, and its answer."""
    seen: list[str] = []
    for member in members:
        try:
            with Shell(member, login) as shell:
                return member, ask(shell.connect(patience=0))
        except Failure as failure:
            seen += in_short(failure)
    fix = "run `kubewright doctor`; bring a majority of the members back, and try again"
    raise Diagnosis("etcd", "no-etcd-member", f"no member could {what}", fix=fix, evidence="\n".join(seen))


def agent(members: Sequence[Target], login: Login, *command: str, arguments: Any = None) -> tuple[Target, Any]:
    return first(members, login, f"do `{' '.join(command)}`", lambda shell: shell.agent(*command, arguments=arguments))


def voters(members: Sequence[Target], login: Login) -> set[str]:
    """Their names, from one that has quorum. This asks etcdctl, so that it works with any release's agent."""
    _, done = first(
        members, login, "reach a quorum", lambda shell: shell.run(*ETCDCTL, "member", "list", "--write-out=json")
    )
    return {each.get("name", "") for each in json_of(done.stdout)["members"] if not each.get("isLearner")}


def json_of(printed: bytes) -> Any:
    """etcdctl's one line, past whatever a login script printed."""
    start = re.search(rb'\{"header"|\[\{"Endpoint"', printed)
    return json.loads(printed[start.start() if start else 0 :])
