"""The checks of a snapshot before a restore."""

import hashlib
import json

import pytest

from kubewright.base import snapshot
from kubewright.base.errors import Failure
from kubewright.base.tags import cluster_annotation

CLUSTER_ID = "0123456789abcdef"
DATA = b"\0k8s:enc:secretbox:v1:key1:\xff" + cluster_annotation(CLUSTER_ID).encode() + b"\0k8s:enc:secretbox:v1:key12:"
WHOLE = DATA + hashlib.sha256(DATA).digest()


@pytest.fixture
def check(tmp_path):
    def check(content):
        (tmp_path / "snapshot.db").write_bytes(content)
        return snapshot.read(tmp_path / "snapshot.db")

    return check


def test_a_whole_snapshot_names_the_keys_that_it_needs(check):
    assert check(WHOLE).keys == {1, 12}


def test_any_changed_byte_or_lost_end_is_refused(check):
    for index in range(len(WHOLE)):
        for damaged in (WHOLE[:index], WHOLE[:index] + bytes([WHOLE[index] ^ 1]) + WHOLE[index + 1 :]):
            with pytest.raises(Failure, match="is not an etcd snapshot"):
                check(damaged)


def test_a_snapshot_names_its_cluster(check):
    assert check(WHOLE).cluster_ids == {CLUSTER_ID}


def test_only_the_variable_orders_a_restore_and_only_of_its_cluster(monkeypatch):
    monkeypatch.delenv(snapshot.ORDER, raising=False)
    assert snapshot.ordered_for(CLUSTER_ID) is None
    order = {"cluster_id": CLUSTER_ID, "cluster_token": "t"}
    monkeypatch.setenv(snapshot.ORDER, json.dumps(order))
    assert snapshot.ordered_for(CLUSTER_ID) == order
    assert snapshot.ordered_for("fedcba9876543210") is snapshot.ordered_for(None) is None


def test_a_copy_of_a_database_becomes_a_snapshot_and_a_snapshot_stays_one(tmp_path):
    file, database = tmp_path / "db", DATA.ljust(4096, b"\0")
    file.write_bytes(database)
    for _ in range(2):
        snapshot.add_hash(file)
        assert file.read_bytes() == database + hashlib.sha256(database).digest()
