"""The shards of `make soak`."""

import subprocess
import sys

from tests import soak

ROOT = soak.E2E.parents[1]


def test_every_soak_test_is_in_exactly_one_shard_and_no_shard_is_empty():
    marked = [file for file in (ROOT / "tests").rglob("test_*.py") if "mark." + "soak" in file.read_text()]
    command = [sys.executable, "-m", "pytest", "--collect-only", "--quiet", "-m", "soak", soak.E2E, *marked]
    listed = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
    modules = {ROOT / line.partition("::")[0] for line in listed if "::" in line}
    shards = {
        module: [shard for shard in soak.SHARDS for path in soak.paths(shard) if module.is_relative_to(path)]
        for module in modules
    }
    assert {module: found for module, found in shards.items() if len(found) != 1} == {}
    assert {found[0] for found in shards.values()} == soak.SHARDS.keys()


def test_a_shard_that_fails_fails_the_run_and_stops_no_other(monkeypatch, capsys):
    monkeypatch.setattr(subprocess, "call", lambda command: int(soak.E2E / "test_life.py" in command))
    assert soak.main([]) == 1
    said = capsys.readouterr().out
    assert "life: FAILED" in said and said.count("passed") == len(soak.SHARDS) - 1
    assert soak.main(["hosts"]) == 0
