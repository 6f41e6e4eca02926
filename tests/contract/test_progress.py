"""What `kubewright up` and `down` show of the real engine's events, in a log and in a terminal."""

import json
import os
import re
import subprocess
import sys

import pytest

from tests.contract.project import Project
from tests.support.stack import eventually
from tests.support.terminal import Terminal

# The program's clusters have only a cluster's names, and so nothing to back up.
MAIN = """
from kubewright.cli.main import main
from kubewright.steps import last_backup
last_backup.save_where_no_step_does = lambda stack: None
main()
"""
KUBEWRIGHT = (sys.executable, "-c", MAIN)
UP = (*KUBEWRIGHT, "up", "--stack", "demo")
WAITS = "touch waiting; until test -e go; do sleep 0.1; done"
PASSWORD = "correct-horse-battery"


@pytest.fixture
def project(toolchain, tmp_path):
    project = Project(tmp_path, toolchain, "phases.py")
    project.environment["PATH"] = f"{project.pulumi.parent}:{os.environ['PATH']}"
    project.environment.pop("NO_COLOR", None)
    (tmp_path / "steps").mkdir()
    yield project
    (tmp_path / "go").touch()


def start(project, *command):
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return subprocess.Popen(command, cwd=project.folder, env=project.environment, text=True, **streams)


def run(project, *command):
    with start(project, *command) as process:
        return process.stdout.read(), process.wait()


def terminal(project, *command, **size):
    return Terminal(command, project.environment, project.folder, **size)


def resources(project):
    deployment = json.loads(project.ask("stack", "export"))["deployment"]
    assert not deployment.get("pending_operations")
    return {each["urn"].rpartition("::")[2] for each in deployment.get("resources") or ()}


def test_a_log_has_a_line_for_each_node_and_phase_and_every_cause_whole(project):
    project.ask("stack", "init", "demo")
    project.ask("config", "set", "--secret", "password", PASSWORD)
    cause = [f"line {number} of the [red]cause[/red] {'x' * 200}" for number in range(30)]
    (project.folder / "cause").write_text("\n".join(cause))
    (project.folder / "steps/my-network").write_text('echo "it is $PASSWORD"')
    (project.folder / "steps/west_west-1_join").write_text("cat cause; exit 1")
    said, status = run(project, *UP, "--yes")
    assert status == 2 and re.search(r"^ +\d+ s  west: west-1: nodes failed after \d+ s$", said, re.MULTILINE)
    assert "\n".join(cause) in said.partition("west/west-1/join: error: ")[2]
    assert "east: warning: a warning about east" in said and "your resources: my-network done in" in said
    assert "it is [secret]" in said and PASSWORD not in said

    (project.folder / "steps/west_west-1_join").write_text("sleep 2")
    more, status = run(project, *UP, "--yes")
    assert status == 0 and int(re.search(r"west: west-1: nodes done in (\d+) s", more)[1]) >= 2
    assert "west-1: first contact" not in more
    for node in ("east: east-1", "east: east-2"):
        assert f"{node}: first contact done in" in said + more
    assert more.count("east: Done after: ") == more.count("west: Done after: ") == 1
    assert "prints the kubeconfig of east or west" in more
    assert "\x1b" not in said + more and "PRIVATE KEY" not in said + more

    (project.folder / "crash").touch()
    said, status = run(project, *UP, "--yes")
    assert status == 2 and "Traceback" in said and "ValueError: the program's own mistake" in said

    project.environment["PULUMI_CONFIG_PASSPHRASE"] = "wrong"
    said, status = run(project, *UP, "--yes")
    assert status == 2 and "incorrect passphrase" in said


def test_a_terminal_asks_then_shows_the_lines_in_place(project):
    asks = re.compile(r"the stack demo\? \(yes, no, details\) \[no\]:$").search
    with terminal(project, *UP) as user:
        assert "my-network" in user.until(asks)
        user.type("\n")
        assert user.status() == 2 and user.visible.endswith("Nothing was changed.") and not resources(project)

    (project.folder / "steps/my-network").write_text('echo "$KUBEWRIGHT_PLANNED" >planned')
    (project.folder / "steps/east_east-2_join").write_text(WAITS)
    with terminal(project, *UP) as user:
        user.until(asks)
        user.type("d\n")
        user.until(lambda screen: " to create" in screen and asks(screen))
        user.type("y\n")
        user.until(re.compile(r"east: east-2 +nodes +[1-9]\d* s  first contact \d+ s").search)
        (project.folder / "go").touch()
        assert user.status() == 0 and user.is_as_it_was
        shown = user.text.partition("[no]: y\n")[2]
        assert shown.count("Updating the stack demo") == 1 and "a warning about west" in shown
        assert (
            len(re.findall(r"^  \w+: \w+-\d +done +\d+ s  first contact \d+ s, nodes \d+ s$", shown, re.MULTILINE)) == 3
        )
        assert b"\x1b[36m" in user.raw and b"BEGIN PRIVATE" not in user.raw
    assert json.loads((project.folder / "planned").read_text()) == {"east": "digest-of-east", "west": "digest-of-west"}

    project.environment["NO_COLOR"] = "1"
    with terminal(project, *KUBEWRIGHT, "down", "--yes", rows=6, columns=30) as user:
        assert user.status() == 0 and not resources(project), user.text
        assert user.text.count("Destroying") == 1 and "removal" in user.text
        assert not re.search(rb"\x1b\[(\d+;)*[39]\d(;\d+)*m", user.raw)


def test_ctrl_c_reaches_the_engine_once(project):
    (project.folder / "steps/east_east-1_contact").write_text(WAITS)
    with terminal(project, *UP, "--yes") as user:
        user.until(lambda _: (project.folder / "waiting").exists())
        user.type("\x03")
        user.until(lambda screen: "^C received; cancelling" in screen)
        (project.folder / "go").touch()
        assert user.status() == 2 and user.is_as_it_was
        assert "received; terminating" not in user.text and "Traceback" not in user.text
    assert "my-network" in resources(project) and "east/east-1/join" not in resources(project)


def test_a_sigterm_for_kubewright_alone_cancels_the_engine(project):
    (project.folder / "steps/east_east-1_contact").write_text(WAITS)
    with start(project, *UP, "--yes") as process:
        eventually((project.folder / "waiting").exists, 240)
        process.terminate()
        assert any("SIGTERM received; cancelling" in line for line in process.stdout)
        (project.folder / "go").touch()
        assert "received; terminating" not in process.stdout.read() and process.wait() == 2
    assert "east/east-1/join" not in resources(project)
