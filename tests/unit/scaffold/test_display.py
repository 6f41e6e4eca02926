"""The lines of `kubewright up`, from events like the engine's. tests/contract/test_progress.py has the real ones."""

import io

import pyte
import pytest
from rich.console import Console

from kubewright.scaffold import display
from kubewright.scaffold.progress import Progress

COMMAND, CERTIFICATE = "command:local:Command", "tls:index/locallySignedCert:LocallySignedCert"
BEGINS, ENDS, FAILS = "resourcePreEvent", "resOutputsEvent", "resOpFailedEvent"


def urn(name, kind=COMMAND):
    return f"urn:pulumi:prod::shop::kubewright:index:Cluster${kind}::cluster/{name}"


def event(what, name, kind=COMMAND, op="create", runs=("create", "delete")):
    state = {"custom": True, "inputs": dict.fromkeys(runs, "true")}
    return {what: {"metadata": {"op": op, "urn": urn(name, kind), "type": kind, "old": state, "new": state}}}


def said(severity, message, name="a/join", **more):
    return {"diagnosticEvent": {"severity": severity, "message": message, "urn": urn(name), **more}}


@pytest.mark.parametrize(
    ("name", "more", "expected"),
    [
        ("a/join", {"op": "update"}, ("nodes", "a", True)),
        ("a/server", {"kind": "openstack:compute/instance:Instance"}, ("machines", "a", True)),
        ("a/reboot", {}, ("reboot", "a", True)),
        ("a/leave", {"op": "delete-replaced", "runs": ["delete"]}, ("removal", "a", True)),
        ("a/etcd", {"kind": CERTIFICATE}, ("certificates", "a/etcd", False)),
        ("a/port", {"kind": "openstack:networking/port:Port"}, ("cloud resources", "a/port", False)),
        ("addon/etcd", {}, ("add-ons", "etcd", False)),
        ("last-backup/keys", {"op": "delete"}, ("last backup", "keys", False)),
        ("smoke-test", {}, ("smoke test", "smoke-test", False)),
        ("a/leave", {"runs": ["delete"]}, None),
        ("a/join", {"op": "same"}, None),
        ("a/join", {"op": "replace"}, None),
    ],
)
def test_where_a_resource_is_shown(name, more, expected):
    step = Progress().take(event(BEGINS, name, **more), 0)
    assert (step and (step.phase, step.name, step.on_a_node)) == expected


def test_a_log_counts_only_the_time_in_which_a_phase_ran_and_names_what_it_waits_for():
    log = io.StringIO()
    lines = display.on(log, "Updating")
    for now, what, name in [(1, BEGINS, "files"), (2, BEGINS, "keys"), (3, ENDS, "files"), (5, ENDS, "keys")]:
        lines.take(event(what, f"a/{name}"), now)
    lines.take(event(BEGINS, "a/join"), 10)
    lines.tick(39)
    lines.tick(40)
    lines.close(41, False)
    assert log.getvalue().splitlines() == [
        "Updating",
        "   1 s  a: configuration began",
        "   5 s  a: configuration done in 4 s",
        "  10 s  a: nodes began",
        "  40 s  Still running: a: nodes (30 s)",
        "  41 s  a: nodes did not finish",
    ]


def test_messages_lose_keys_and_terminal_codes_and_nothing_else():
    log = io.StringIO()
    lines = display.on(log, "Updating")
    key = "-----BEGIN PRIVATE KEY-----\n" + "A" * 64 + "\n-----END PRIVATE KEY-----"
    lines.take(said("info", "its end\n", ephemeral=True), 1)
    lines.take(said("error", f"\x1b[2Jthe [b]cause[/b] :x:\n{key}\nits end\n"), 1)
    lines.take(said("info", "saved to last.db", ephemeral=True), 1)
    lines.take(said("debug", "the engine's own"), 1)
    lines.take(event(ENDS, "a/join"), 1)
    assert log.getvalue().splitlines()[1:] == [
        "cluster/a/join: error: the [b]cause[/b] :x:",
        "[redacted]",
        "its end",
        "cluster/a/join: saved to last.db",
    ]


@pytest.mark.parametrize(("columns", "rows"), [(80, 24), (40, 8), (20, 4), (200, 100)])
def test_many_nodes_never_scroll_and_what_failed_or_runs_stays_in_view(columns, rows):
    screen = pyte.HistoryScreen(columns, rows, history=1000)

    class Terminal(io.StringIO):
        def write(self, text):
            pyte.Stream(screen).feed(text.replace("\n", "\r\n"))

    console = Console(file=Terminal(), force_terminal=True, width=columns, height=rows, _environ={})
    board = display.Board(console, "Updating")
    for number in range(1, 81):
        board.take(event(BEGINS, f"worker-{number}/join"), number)
        if number != 60:
            board.take(event(FAILS if number == 70 else ENDS, f"worker-{number}/join"), number + 0.5)
        board.tick(number + 0.5)
    visible = "\n".join(screen.display)
    assert not screen.history.top and visible.count("Updating") == 1
    assert ("worker-70" in visible and "worker-60" in visible) or rows < 8
    assert (" more" in visible) == (rows < 100)

    board.take(said("error", "it broke", "worker-70/join"), 82)
    board.close(83, False)
    everything = "".join(char.data for line in screen.history.top for char in line.values()) + "".join(screen.display)
    assert all(everything.count(f"  worker-{number} ") == 1 for number in range(1, 50))
    assert "it broke" in "".join(screen.display)
