"""What etcd itself says of its members. This asks etcdctl, so that it works with any release's agent."""

import json
from collections.abc import Sequence

from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell

PKI = f"{layout.PKI}/etcd"
ETCDCTL = (f"{layout.BIN}/etcdctl", f"--cacert={PKI}/ca.crt", f"--cert={PKI}/server.crt", f"--key={PKI}/server.key")


def voters(members: Sequence[Target], login: Login) -> set[str]:
    """Their names, from the first of `members` that has quorum."""
    seen = []
    for member in members:
        try:
            with Shell(member, login) as shell:
                said = shell.connect(patience=0).run(*ETCDCTL, "member", "list", "--write-out=json").stdout
        except Failure as failure:
            seen.append(failure.summary)
            continue
        listed = json.loads(said[said.index(b'{"header"') :])["members"]  # Past whatever a login script printed.
        return {each.get("name", "") for each in listed if not each.get("isLearner")}
    fix = "run `kubewright doctor`; bring a majority of the members back, and try again"
    raise Diagnosis("etcd", "no-etcd-member", "no other member has quorum", fix=fix, evidence="\n".join(seen))
