import os

import pytest
from click.testing import CliRunner

from kubewright.cli.main import kubewright
from kubewright.scaffold import questions


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("OS_", "PULUMI_", "KUBEWRIGHT_HOME"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


@pytest.fixture
def run(monkeypatch):
    """`typed` is what the user types at a terminal. Without it there is none."""

    def invoke(*arguments, typed=None):
        monkeypatch.setattr(questions, "at_a_terminal", lambda: typed is not None)
        return CliRunner().invoke(kubewright, arguments, input=typed, catch_exceptions=False, prog_name="kubewright")

    return invoke
