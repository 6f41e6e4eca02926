""".venv/bin/pulumi fills in only what the user has not set up."""

import subprocess
import sys

import pytest

from toolchain import install
from toolchain.layout import Toolchain


@pytest.fixture
def home(tmp_path):
    folder = tmp_path / "it's a $home"
    folder.mkdir()
    return folder


@pytest.fixture
def engine(home):
    """Shows its environment."""
    program = home / "offline-1" / "bin" / "pulumi"
    program.parent.mkdir(parents=True)
    program.write_text('#!/bin/sh\nenv\necho "LAST=$2"\n')
    program.chmod(0o755)
    (home / "bin").mkdir()
    (home / "bin" / "python").symlink_to(sys.executable)
    install.write_wrapper(Toolchain(home / "offline-1"), home / "bin")
    return program


@pytest.fixture
def pulumi(home, engine):
    def run(verb="up", **variables):
        environment = {"HOME": str(home), "PATH": "/usr/bin:/bin"} | variables
        command = [home / "bin/pulumi", *verb.split(), "a b"]
        said = subprocess.check_output(command, cwd=home, env=environment, text=True)
        return dict(line.split("=", 1) for line in said.splitlines())

    return run


def test_defaults(pulumi, home):
    seen = pulumi()
    assert seen["PULUMI_BACKEND_URL"] == f"file://{home}/.kubewright/state?metadata=skip"
    assert seen["PULUMI_CONFIG_PASSPHRASE_FILE"] == f"{home}/.kubewright/passphrase"
    assert seen["PULUMI_HOME"] == f"{home}/offline-1/home"
    assert seen["PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION"] == "true"
    assert seen["PATH"] == f"{home}/bin:/usr/bin:/bin"
    assert (seen["PULUMI_PARALLEL"], seen["LAST"]) == ("32", "a b")


@pytest.mark.parametrize("words", ["preview", "--non-interactive preview", "--cwd=x preview --stack up"])
def test_a_preview_builds_no_checkpoints(pulumi, words):
    assert pulumi(words)["PULUMI_SKIP_CHECKPOINTS"] == "true"
    assert pulumi(words, PULUMI_SKIP_CHECKPOINTS="false")["PULUMI_SKIP_CHECKPOINTS"] == "false"


@pytest.mark.parametrize(
    "words", ["up", "destroy", "refresh", "up --stack preview", "--stack preview up", "-C preview up", "up preview"]
)
def test_whatever_can_change_the_state_keeps_every_checkpoint(pulumi, words):
    assert "PULUMI_SKIP_CHECKPOINTS" not in pulumi(words)


def test_the_passphrase_is_private_and_lasts(pulumi, home):
    pulumi()
    file = home / ".kubewright/passphrase"
    first = file.read_text()
    assert len(first) > 40
    assert (file.stat().st_mode & 0o777, file.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    pulumi()
    assert file.read_text() == first


@pytest.mark.parametrize(
    "own", [{"PULUMI_CONFIG_PASSPHRASE": "a"}, {"PULUMI_CONFIG_PASSPHRASE": ""}, {"PULUMI_CONFIG_PASSPHRASE_FILE": "b"}]
)
def test_the_users_passphrase_wins(pulumi, home, own):
    assert {name: value for name, value in pulumi(**own).items() if "PASSPHRASE" in name} == own
    assert not (home / ".kubewright/passphrase").exists()


@pytest.mark.parametrize("name", ["PULUMI_BACKEND_URL", "PULUMI_PARALLEL", "PULUMI_SKIP_UPDATE_CHECK"])
def test_the_users_variables_win(pulumi, name):
    assert pulumi(**{name: "mine"})[name] == "mine"


@pytest.mark.parametrize(
    ("file", "text"), [(".pulumi/credentials.json", '{"current": "s3://state"}'), ("Pulumi.yaml", "backend: {url: x}")]
)
def test_the_users_back_end_wins(pulumi, home, file, text):
    (home / ".pulumi").mkdir()
    (home / file).write_text(text)
    assert "PULUMI_BACKEND_URL" not in pulumi()


def test_a_login_goes_to_the_users_own_folder(pulumi, home):
    seen = pulumi("login")
    assert seen["PULUMI_CREDENTIALS_PATH"] == f"{home}/.pulumi"
    assert "PULUMI_BACKEND_URL" not in seen


def test_a_relative_home_is_made_absolute(pulumi, home):
    assert pulumi(KUBEWRIGHT_HOME="here")["PULUMI_BACKEND_URL"] == f"file://{home}/here/state?metadata=skip"


def test_no_python_starts_once_the_variables_are_set(pulumi, home):
    first = pulumi()
    (home / "bin/python").unlink()
    assert pulumi(**first) == first


def test_the_defaults_come_from_the_checkout_whatever_the_project_holds(pulumi, home):
    (home / "kubewright.py").touch()
    (home / "secrets.py").touch()
    assert pulumi(PYTHONPATH=str(home))["PULUMI_PARALLEL"] == "32"


def test_a_home_that_cannot_be_made_stops_pulumi(pulumi, home, capfd):
    (home / "file").touch()
    with pytest.raises(subprocess.CalledProcessError):
        pulumi(KUBEWRIGHT_HOME="file/home")
    assert capfd.readouterr().err.startswith(f"Cannot use {home}/file/home")


def test_a_deleted_cache_names_the_fix(pulumi, engine, capfd):
    engine.unlink()
    with pytest.raises(subprocess.CalledProcessError):
        pulumi()
    assert "make setup" in capfd.readouterr().err
