"""The one copy of a binary that all local machines read."""

import pytest

from kubewright.artifacts import store
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.steps import install

KUBELET = versions.artifact("kubelet", "1.34.3")


def test_it_is_hashed_once_for_all_machines_and_again_after_a_write(mirror, tmp_path, monkeypatch):
    mirror.kubernetes(KUBELET.version, "amd64")
    hashed, digest = [], install.file_digest
    monkeypatch.setattr(install, "WORTH_SHARING", 0)
    monkeypatch.setattr(install, "file_digest", lambda file: hashed.append(file) or digest(file))

    def share():
        [blob] = store.fetch(KUBELET, "amd64", mirror.sources)
        assert install._share(KUBELET, blob, "amd64", mirror.sources, str(tmp_path / "shared"))
        return tmp_path / "shared" / blob.sha256 / "kubelet"

    file = share()
    good = share().read_bytes()
    assert hashed == [file]
    file.write_bytes(good + b"x")
    with pytest.raises(Failure, match=r"kubelet-1\.34\.3 .* was damaged in the cache"):
        share()
    assert share().read_bytes() == good
