"""Which member a backup comes from when etcd has no quorum."""

import json

import pytest

from kubewright.base import snapshot
from kubewright.base.errors import Failure
from kubewright.base.tags import cluster_annotation
from kubewright.remote import etcd, snapshots

CLUSTER_ID = "0123456789abcdef"


@pytest.fixture
def take(tmp_path, monkeypatch):
    def take(**revisions):
        """A machine with no revision is off."""

        class Member:
            def __init__(self, target, _login):
                self.name = target["name"]

            def __enter__(self):
                return self

            def __exit__(self, *_):
                pass

            def connect(self, patience):
                if revisions[self.name] is None:
                    raise Failure(f"{self.name} is off")
                return self

            def agent(self, *_):
                raise Failure(f"{self.name} has no quorum")

            def script(self, *_):
                return [("status", json.dumps({"revision": revisions[self.name]}))]

            def download(self, _path, file):
                file.write_bytes(f"{self.name} {cluster_annotation(CLUSTER_ID)}".encode().ljust(4096))

            def run(self, *_):
                pass

        for module in (etcd, snapshots):
            monkeypatch.setattr(module, "Shell", Member)
        return snapshots.take([{"name": name} for name in revisions], {}, tmp_path / "a.db", CLUSTER_ID)

    return take


def test_the_most_advanced_survivor_is_taken_with_a_warning(take, tmp_path):
    taken = take(a=9, b=None, c=10, d=8)
    assert (taken.node, taken.quorum) == ("c", False) and "may lag" in taken.warnings[-1]
    assert (tmp_path / "a.db").read_bytes().startswith(b"c ")
    assert snapshot.read(tmp_path / "a.db").cluster_ids == {CLUSTER_ID}


def test_with_no_survivor_no_file_is_left(take, tmp_path):
    with pytest.raises(Failure, match=r"(?s)a is off.*b is off"):
        take(a=None, b=None)
    assert not list(tmp_path.iterdir())
