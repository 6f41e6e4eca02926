"""Files as people type them give the clean file's result, or a message that names the cause."""

import pytest

CLEAN = """\
name: prod
kubernetes:
  version: "1.34.3"
local: {}
pools:
  control:
    role: control-plane
    count: 3
    before_join: |
      echo one
      echo two
"""

SAME = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16 LE": ("\ufeff" + CLEAN).encode("utf-16-le"),
    "UTF-16 BE": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "document markers": f"---\n{CLEAN}...\n---\n",
    "tab after a colon": CLEAN.replace("count: ", "count:\t"),
    "space before a colon": CLEAN.replace("count:", "count :"),
    "spaces in quotes": CLEAN.replace('"1.34.3"', '" 1.34.3 "'),
    "no-break space at the end": CLEAN.replace("prod", "prod\u00a0"),
    "curly quotes": CLEAN.replace('"1.34.3"', "\u201c1.34.3\u201d"),
    "capital keys": CLEAN.replace("pools", "Pools").replace("role", "ROLE"),
    "capital values": CLEAN.replace("control", "Control").replace("prod", "PROD"),
    "v before the version": CLEAN.replace('"1.34.3"', "v1.34.3"),
    "quoted number": CLEAN.replace("count: 3", "count: '3'"),
    "bare back end": CLEAN.replace("local: {}", "local:"),
    "merge key": CLEAN.replace("count: 3", "<<: {count: 3, role: worker}"),
}
NAMED = {
    "tab as indentation": (CLEAN.replace("    count", "\tcount"), 8, "tab"),
    "no-break indentation": (CLEAN.replace("  version", "\u00a0\u00a0version"), 3, "no-break space"),
    "no-break space after a colon": (CLEAN.replace("count: ", "count:\u00a0"), 8, "no-break space"),
    "zero-width space": (CLEAN.replace("prod", "pr\u200bod"), 1, "zero width space"),
    "half curly quotes": (CLEAN.replace('"1.34.3"', '\u201c1.34.3"'), 3, "curly quotes"),
    "line separator": (CLEAN.replace("echo two", "echo\u2028two"), 11, "U+2028"),
    "Latin-1": (CLEAN.replace("local: {}", "local: {} # caf\xe9 x").encode("latin-1"), 4, "UTF-8"),
    "UTF-16 with no mark": (CLEAN.encode("utf-16-le"), 1, "UTF-8"),
    "two byte-order marks": (("\ufeff" + CLEAN).encode("utf-8-sig"), 1, "U+FEFF"),
    "two merge keys": (CLEAN.replace("count: 3", "<<: []\n    <<: {count: 3}"), 9, "given twice"),
    "open quote": (CLEAN.replace('3"', "3"), 3, "never closed"),
    "no space after a colon": (CLEAN.replace("local: {}", "local:{}"), 4, "space"),
    "two documents": (CLEAN + "---\nname: other\n", 12, "second YAML document"),
    "Markdown fence": (f"```yaml\n{CLEAN}```\n", 1, "Markdown fence"),
    "empty": ("# nothing\n", 1, "is empty"),
    "template": (CLEAN.replace("prod", "{{ name }}"), 1, "template"),
    "version as a float": (CLEAN.replace('"1.34.3"', "1.30"), 3, "1.30 is not supported"),
    "version with no patch": (CLEAN.replace('"1.34.3"', "1.34"), 3, "no patch number"),
    "octal": (CLEAN.replace("count: 3", "count: 010"), 8, "octal"),
    "base 60": (CLEAN.replace("count: 3", "count: 1:03"), 8, "whole number"),
    "boolean as a number": (CLEAN.replace("count: 3", "count: true"), 8, "whole number"),
    "null": (CLEAN.replace("prod", "null"), 1, "has no value"),
    "repeated key": (CLEAN + "Name: other\n", 12, "given already"),
    "tag": (CLEAN.replace("prod", "!vault prod"), 1, "YAML tag"),
    "swallowed item": (CLEAN.replace("prod", "production-in-the-north-east\n  - and-a-list-item"), 1, "runs on"),
    "folded value": (CLEAN.replace("prod", "prod\n  uction"), 1, "runs on into the next line"),
}


@pytest.mark.parametrize("variant", SAME)
def test_same_result(read, variant):
    assert SAME[variant] != CLEAN
    assert read(SAME[variant]) == read(CLEAN)


@pytest.mark.parametrize("variant", NAMED)
def test_named_cause(problems, variant):
    text, line, cause = NAMED[variant]
    assert [problem for problem in problems(text) if problem.startswith(f"{line}: ") and cause in problem]


@pytest.mark.parametrize("typed", ["no", "On", "010", "0x1F", "1.10", "1e3", "1_000", "2024-01-02", "NaN"])
def test_text_is_kept_as_typed(read, typed):
    assert read(CLEAN + f"    labels: {{{typed}: {typed}}}\n").pools["control"].labels == {typed: typed}


@pytest.mark.parametrize("typed", ["0640", "640", "0o640", '"0640"'])
def test_a_mode_is_always_octal(read, typed):
    spec = read(CLEAN + f"    files: [{{path: /a, content: x, mode: {typed}}}]\n")
    assert spec.pools["control"].files[0].mode == "0640"


def test_kubelet_fields_get_their_own_types(read):
    spec = read(CLEAN + "    kubelet: {MAXPODS: '50', failSwapOn: no, kubeReserved: {cpu: 1}, logging: {verbosity: 2}}")
    expected = {"maxPods": 50, "failSwapOn": False, "kubeReserved": {"cpu": "1"}, "logging": {"verbosity": 2}}
    assert spec.pools["control"].kubelet == expected


def test_a_kubelet_field_is_taken_from_its_first_release_on(read):
    spec = read(CLEAN.replace("1.34.3", "1.36.0") + "    kubelet: {tlsCurvePreferences: [23]}")
    assert spec.pools["control"].kubelet == {"tlsCurvePreferences": [23]}


@pytest.mark.parametrize("typed", ["no", "010", "1.10", "1e3"])
def test_an_untyped_value_must_be_unambiguous(problems, typed):
    (problem,) = problems(CLEAN + f"    kubelet: {{logging: {{format: {typed}}}}}")
    assert "quote it" in problem
