import pytest

from kubewright.base import phases
from kubewright.components import timing

COMMAND = "command:local:Command"


@pytest.mark.parametrize(
    ("name", "kind", "phase"),
    [
        ("a/machine", COMMAND, "machines"),
        ("a/server", "openstack:compute/instance:Instance", "machines"),
        ("etcd", "openstack:networking/secGroup:SecGroup", None),
        ("a/etcd", "tls:index/locallySignedCert:LocallySignedCert", None),
        ("a/etcd", "command:remote:Command", "etcd"),
        ("etcd-bootstrap", COMMAND, "etcd"),
        ("a/keys", "command:remote:Command", "configuration"),
        ("pool/workers/files", COMMAND, "configuration"),
        ("pool/addon/files", COMMAND, "configuration"),
        ("smoke-test", COMMAND, "smoke test"),
        ("last-backup/keys", COMMAND, None),
        ("addon/etcd", COMMAND, None),
        ("a/leave", COMMAND, None),
        ("etcd", "kubewright:index:Etcd", None),
    ],
)
def test_a_resources_phase(name, kind, phase):
    assert phases.phase_of(f"cluster/{name}", kind) == phase


def test_the_line_has_each_phase_at_its_last_end():
    ends = [("etcd", 9.2), ("nodes", 12.0), ("nodes", 4.0), ("machines", 2.0)]
    assert timing.line(ends) == "Done after: machines 2 s, etcd 9 s, nodes 12 s"
