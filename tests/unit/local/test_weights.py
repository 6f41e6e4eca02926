"""Workers give way to controllers on the processors that all local machines share."""

from ipaddress import IPv4Network

import pytest

from kubewright.backends.local import cgroups, container, site


@pytest.mark.parametrize(("worker", "shares", "weight"), [(False, "1024", "100"), (True, "122", "12")])
def test_a_machine_starts_with_its_roles_share(tmp_path, monkeypatch, worker, shares, weight):
    groups = [tmp_path / name for name in ("v1", "v2", "memory")]
    for group in groups:
        group.mkdir()
    (groups[0] / "cpu.shares").touch()
    (groups[1] / "cpu.weight").touch()
    monkeypatch.setattr(site, "SITES", tmp_path)
    monkeypatch.setattr(cgroups, "unified", lambda: False)
    monkeypatch.setattr(cgroups, "planned", lambda _: groups)
    for name in ("ensure_namespace", "spawn"):
        monkeypatch.setattr(container, name, lambda *_: None)

    here = site.Site("c", "cluster-id", IPv4Network("10.0.0.0/24"), internet=False)
    here.create_machine("c-1", tmp_path, "10.0.0.10", "", worker).start()
    written = {file.name: file.read_text() for group in groups for file in group.iterdir()}
    assert written == {"cpu.shares": shares, "cpu.weight": weight}
