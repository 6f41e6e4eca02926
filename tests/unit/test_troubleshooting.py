"""docs/troubleshooting.md has a row for every diagnosis code, and for no other."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/troubleshooting.md").read_text()
ROWS = re.findall(r"^\| `([^`]+)` \|(.*)\|(.*)\|$", PAGE.partition("\n## Codes\n")[2], re.MULTILINE)
CODE = r"[a-z]+(?:-[a-z0-9]+)+"


def python_codes(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield from re.findall(rf" \[({CODE})\]$", node.value, re.MULTILINE)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            position = {"Diagnosis": 1, "found": 0}.get(node.func.id)
            if position is not None:
                named = [keyword.value for keyword in node.keywords if keyword.arg == "code"]
                for given in (*node.args[position : position + 1], *named):
                    choices = [given.body, given.orelse] if isinstance(given, ast.IfExp) else [given]
                    yield from (choice.value for choice in choices if isinstance(choice, ast.Constant))


def go_codes(source):
    yield from re.findall(r'(?:\bCode:|\.Code(?:, [\w.]+)* =)\s+"([^"]+)"', source)
    for table in re.findall(r"Codes = map\[string\]string\{(.*?)\}", source, re.DOTALL):
        yield from re.findall(r':\s+"([^"]+)"', table)


def codes_in_the_source():
    python = [file for folder in ("kubewright", "components") for file in (ROOT / folder).rglob("*.py")]
    go = [file for file in (ROOT / "kubewright/agent").rglob("*.go") if not file.name.endswith("_test.go")]
    return {code for file in python for code in python_codes(file.read_text())} | {
        code for file in go for code in go_codes(file.read_text())
    }


def test_the_page_and_the_source_have_the_same_codes():
    listed, used = {code for code, _, _ in ROWS}, codes_in_the_source()
    assert not used - listed, "add a row for each"
    assert not listed - used, "nothing gives these any more"


def test_each_code_has_one_row_with_a_meaning_and_a_fix():
    assert len({code for code, _, _ in ROWS}) == len(ROWS) > 0
    assert all(meaning.strip() and fix.strip() for _, meaning, fix in ROWS)


def test_the_five_causes_of_a_missing_csr_have_codes_of_their_own():
    section = PAGE.partition("## A node's CSR is missing")[2].partition("\n## ")[0]
    causes = [re.findall(f"`({CODE})`", row) for row in re.findall(r"^\|.*\|( `.*)\|$", section, re.MULTILINE)]
    named = [code for cause in causes for code in cause]
    assert len(causes) == 5 and len(set(named)) == len(named)
    assert set(named) <= {code for code, _, _ in ROWS}
