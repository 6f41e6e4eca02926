import json

import pytest

from kubewright.base import phases

BEGIN, END, FAIL = "resourcePreEvent", "resOutputsEvent", "resOpFailedEvent"
COMMAND = "command:local:Command"


def event(second, kind, name, of=COMMAND, op="create"):
    step = {"op": op, "type": of, "urn": f"urn:pulumi:s::p::kubewright:index:Cluster${of}::cluster/{name}"}
    return json.dumps({"timestamp": 1000 + second, kind: {"metadata": step}}).encode()


def read(*lines):
    return phases.read([b'{"timestamp": 1000, "preludeEvent": {}}', *lines])


@pytest.mark.parametrize(
    ("name", "of", "op", "expected"),
    [
        ("a/machine", COMMAND, "create-replacement", ["machines"]),
        ("a/server", "openstack:compute/instance:Instance", "create", ["machines"]),
        ("etcd", "openstack:networking/secGroup:SecGroup", "create", ["cloud"]),
        ("a/etcd", "tls:index/locallySignedCert:LocallySignedCert", "create", ["certificates"]),
        ("a/etcd", "command:remote:Command", "update", ["etcd"]),
        ("a/keys", "command:remote:Command", "create", ["configuration"]),
        ("last-backup/keys", COMMAND, "create", []),
        ("addon/etcd", COMMAND, "create", []),
        ("a/leave", COMMAND, "delete", ["removal"]),
        ("a/leave", COMMAND, "create", []),
        ("etcd", "kubewright:index:Etcd", "create", []),
        ("a/join", COMMAND, "same", []),
    ],
)
def test_a_resources_phase(name, of, op, expected):
    assert [phase.name for phase in read(event(1, BEGIN, name, of, op))] == expected


def test_a_phase_lasts_from_its_first_beginning_to_its_last_end():
    found = read(
        event(2, BEGIN, "a/install"),
        event(3, BEGIN, "b/install"),
        event(5, END, "a/install"),
        event(5, BEGIN, "a/join"),
        event(9, END, "b/install"),
        event(35, FAIL, "a/join"),
    )
    assert phases.table(found).splitlines() == [
        "Phase            Began    Took  Resources",
        "binaries           2 s     7 s          2",
        "nodes              5 s    30 s          1  (1 not finished)",
    ]


def test_a_log_that_breaks_off():
    [phase] = read(event(1, BEGIN, "proof"), event(2, END, "proof")[:40])
    assert (phase.name, len(phase.unfinished)) == ("proof", 1)


def test_no_change_gives_no_table():
    assert phases.table(read()) == phases.table(phases.read([])) == ""


def test_the_line_has_each_phase_at_its_last_end():
    ends = [("etcd", 9.2), ("binaries", 12.0), ("binaries", 4.0), ("machines", 2.0)]
    assert phases.line(ends) == "Done after: machines 2 s, etcd 9 s, binaries 12 s"
