"""A failure's message is short, and it and its log hold no secret."""

import io
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kubewright.base.diagnosis import Diagnosis, all_of, redact
from kubewright.state.arguments import by_line
from kubewright.state.records import ARGUMENTS
from kubewright.steps import __main__ as steps

TOKEN = "abc123.0123456789abcdef"
SECRETS = [
    ("-----BEGIN EC PRIVATE KEY-----\nMHcCAQEE\n-----END EC PRIVATE KEY-----", "MHcCAQEE"),
    ("-----BEGIN PRIVATE KEY-----\\nMHcCAQEE\\n-----END PRIVATE KEY-----", "MHcCAQEE"),
    (f"token={TOKEN}", "0123456789abcdef"),
    ("Bearer eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiJhIn0.c2ln-_", "c2ln"),
    ("https://puller:hunter2@registry.example.org/v2", "hunter2"),
]


def failed(evidence, code="step-failed", seen="it broke"):
    return Diagnosis("c-work-1", code, seen, fix="fix it", cause="a reason", evidence=evidence)


@pytest.fixture
def raised_by_a_step(tmp_path, monkeypatch, capsys):
    def run(found):
        """What the step prints, and its log."""

        def step(args: dict, context):
            raise found

        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(steps.registry, "find", lambda _: step)
        monkeypatch.setattr(sys, "argv", ["steps", "any"])
        monkeypatch.setattr(sys, "stdin", io.StringIO())
        monkeypatch.setenv(ARGUMENTS, by_line("{}"))
        assert steps.main() == 1
        return capsys.readouterr().err, Path(found.log)

    return run


@pytest.mark.parametrize(("text", "secret"), SECRETS)
def test_a_secret_is_in_neither_the_message_nor_the_log(raised_by_a_step, text, secret):
    said, log = raised_by_a_step(failed(f"before {text} after"))
    for shown in (said, log.read_text()):
        assert secret not in shown and "before " in shown and " after" in shown


def test_a_key_that_was_cut_off_is_hidden_too():
    assert redact("a -----BEGIN OPENSSH PRIVATE KEY-----\nb3BlbnNz") == "a [redacted]"


def test_what_a_reader_needs_stays():
    text = "https://10.0.0.11:6443/readyz ops@host kubelet.service -----BEGIN CERTIFICATE----- v1.34.3"
    assert redact(text) == text


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.text("a \n\r\x0c\x1b[1m\x85\u2028", max_size=30), st.integers(1, 500))
def test_any_evidence_fits_twenty_plain_lines(piece, times):
    lines = str(failed(piece * times)).splitlines()
    assert lines[:3] == ["c-work-1: it broke [step-failed]", "  Likely cause: a reason", "  What to do: fix it"]
    assert len(lines) <= 14  # Pulumi's frame takes the rest.
    assert all(line.startswith("  | ") and len(line) < 250 and line.isprintable() for line in lines[3:])


def test_the_message_has_the_end_and_the_log_has_all(raised_by_a_step):
    said, log = raised_by_a_step(failed("".join(f"\x1b[32mline {number}\x1b[0m\r\n" for number in range(100))))
    assert said.endswith(f"  | line 99\n  Full log: {log}\n") and "line 0" not in said
    assert "line 0\n" in log.read_text()
    assert log.parent.stat().st_mode & 0o777 == 0o700


def test_one_run_names_every_fault_of_a_host():
    lines = str(all_of([failed(""), failed("", "disk-full", "no space")])).splitlines()
    assert lines[0].endswith("[step-failed]") and lines[-1] == "  | also: no space [disk-full]"


def test_a_token_in_colour_is_hidden():
    assert TOKEN not in str(failed(f"\x1b[1m{TOKEN}\x1b[0m"))


def test_a_secret_in_what_was_seen_is_hidden():
    assert TOKEN not in str(failed("", seen=f"{TOKEN} was refused"))
