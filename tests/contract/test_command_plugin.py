"""The offline `command` plugin has the limits and quirks that the official one's source shows."""

import json
from collections import defaultdict
from dataclasses import dataclass

import pytest

from tests.contract import sshd
from tests.contract.project import Project


@dataclass
class Run:
    #: All by resource name.
    steps: dict
    said: dict
    ran: dict
    outputs: dict
    #: Of the resource of that name, decrypted.
    connection: dict | None = None


def observe(project, variables, *arguments):
    events = project.folder / "events.jsonl"
    project.run(*arguments, "--event-log", events, PULUMI_DEBUG_COMMANDS="true", **variables)
    run = Run(defaultdict(list), defaultdict(str), {}, {})
    for event in map(json.loads, events.read_text().splitlines()):
        if step := event.get("resourcePreEvent"):
            run.steps[name_of(step["metadata"])].append(step["metadata"]["op"])
        if (line := event.get("diagnosticEvent")) and line["severity"] in ("error", "warning"):
            run.said[name_of(line)] += f"{line['severity']}: {line['message']}"
    for file in project.folder.glob("*.ran"):
        run.ran[file.stem] = file.read_text().splitlines()
        file.unlink()
    state = json.loads((project.folder / "home/state/.pulumi/stacks/kubewright/test.json").read_text())
    run.outputs = {name_of(each): each.get("outputs") for each in state["checkpoint"]["latest"]["resources"]}
    for each in json.loads(project.ask("stack", "export", "--show-secrets"))["deployment"].get("resources", ()):
        if name_of(each) == "connection":
            run.connection = json.loads(each["inputs"]["connection"]["plaintext"])
    return run


def name_of(resource):
    return resource.get("urn", "").rpartition("::")[2]


@pytest.fixture(scope="module")
def runs(toolchain, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("commands"), toolchain, "commands.py")
    project.ask("stack", "init", "test")
    up = ("up", "--yes", "--skip-preview", "--continue-on-error")
    with sshd.serving(project.folder) as port:
        first = {"ROUND": "1", "PORT": str(port), "CLOSED_PORT": str(sshd.free_port())}
        second = first | {"ROUND": "2"}
        found = {"created": observe(project, first, *up)}
        assert not found["created"].said
        found["previewed"] = observe(project, second, "preview", "--refresh")
        found["changed"] = observe(project, second, *up)
    return found


@pytest.fixture
def created(runs):
    return runs["created"]


@pytest.fixture
def changed(runs):
    return runs["changed"]


def test_preview_and_refresh_run_nothing(runs):
    assert "update" in runs["previewed"].steps["connection"]
    assert runs["previewed"].ran == {}


def test_an_unchanged_command_does_not_run(created, changed):
    assert created.ran["same"] == ["create"]
    assert "same" not in changed.ran


@pytest.mark.parametrize("name", ["stdin", "only-delete", "only-logging", "connection"])
def test_any_changed_input_runs_create_again(changed, name):
    assert changed.steps[name] == ["update"]
    assert changed.ran[name] == ["create"]


def test_update_runs_in_place_of_create(changed):
    assert changed.ran["with-update"] == ["update"]


def test_a_trigger_replaces_and_the_old_delete_comes_last(changed):
    assert changed.ran["trigger"] == ["create 2", "delete 1"]


def test_delete_gets_the_stored_stdin_and_environment(changed):
    assert changed.ran["removed"] == ["delete stored too"]


def test_the_previous_output_is_passed_unless_switched_off(changed):
    assert (changed.ran["previous"], changed.ran["no-previous"]) == (["before"], ["unset"])


def test_a_refusal_of_the_previous_output_is_a_warning(changed):
    assert changed.said["remote-previous"].startswith("warning:")
    assert changed.ran["remote-previous"] == ["update"]


def test_output_loses_one_newline_and_is_never_secret(created):
    outputs = created.outputs["output"]
    assert (outputs["stdout"], outputs["stderr"]) == ("hidden\n", "aside")
    assert "ciphertext" in outputs["stdin"]


def test_the_connection_is_one_secret(created):
    assert "ciphertext" in created.outputs["connection"]["connection"]


def test_its_key_is_a_secret_of_its_own_as_with_the_official_plugin(created):
    assert "plaintext" in created.connection["privateKey"] and created.connection["user"] == "tester"


def test_an_accepted_variable_arrives_and_there_is_no_terminal(created):
    assert created.outputs["allowed"]["stdout"] == "yes\nnot a tty"


def test_stdin_passes_a_bastion(created):
    assert created.outputs["proxied"]["stdout"] == "through"


def test_a_running_remote_command_has_no_deadline(created):
    assert created.outputs["deadline"]["stdout"] == "late"


def test_with_no_script_nothing_is_dialled(created):
    assert "no-script" in created.outputs


def test_an_error_holds_the_script_and_all_output_but_not_stdin(changed):
    said = changed.said["fails"]
    assert "exit 3" in said and "out-2" in said and "err-4" in said
    assert "from-stdin" not in said


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("fails", ["exit status 3"]),
        ("local-deadline", ["killed"]),
        ("refused-variable", ["OTHER"]),
        ("closed-port", ["after 2 failed attempts", "connection refused"]),
        ("wrong-host-key", ["after 2 failed attempts", "host key mismatch"]),
        ("wrong-login", ["after 2 failed attempts", "unable to authenticate"]),
        ("rsa-host-key", ["no common algorithm for host key"]),
        ("wrong-bastion-key", ["proxy", "host key mismatch"]),
        ("wrong-key-behind-bastion", ["proxy", "handshake failed"]),
        ("stale-agent", ["no such file"]),
    ],
)
def test_a_failed_create_says_why_and_leaves_no_state(changed, name, words):
    assert all(word in changed.said[name] for word in words), changed.said[name]
    assert name not in changed.outputs
    assert name not in changed.ran


def test_behind_a_bastion_the_first_error_is_lost(changed):
    assert "mismatch" not in changed.said["wrong-key-behind-bastion"]
