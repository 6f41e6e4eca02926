"""A destroy runs no program, so its steps start through the launcher that the last `up` wrote."""

import subprocess
import sys

import pytest

from kubewright.components.step import LAUNCH, write_launcher


def interpreter(path, name):
    path.parent.mkdir(parents=True)
    path.write_text(f'#!/bin/sh\necho {name} "$@"\n')
    path.chmod(0o755)


@pytest.mark.parametrize("folder", [".venv", "venv", "elsewhere"])
def test_steps_still_start_after_the_project_has_moved(tmp_path, monkeypatch, folder):
    old, new = tmp_path / "old place", tmp_path / "new"
    interpreter(old / "own/bin/python3", "own")
    monkeypatch.chdir(old)
    monkeypatch.setattr(sys, "executable", str(old / "own/bin/python3"))
    write_launcher()

    def launched(project):
        path = {"PATH": f"{project}/elsewhere/bin:/usr/bin:/bin"}
        return subprocess.check_output(LAUNCH + "leave", shell=True, cwd=project, env=path, text=True)

    interpreter(old / folder / "bin/python3", folder)
    assert launched(old) == "own -P -m kubewright.steps leave\n"
    old.rename(new)
    assert launched(new) == f"{folder} -P -m kubewright.steps leave\n"
