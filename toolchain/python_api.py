"""`python -m toolchain.python_api` writes `Cluster`'s typed arguments and their reference, from the model."""

import ast
import itertools
import subprocess
import sys
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from kubewright.spec import outputs, schema
from kubewright.spec.binding import SHORT_FORMS
from kubewright.spec.constraints import FreeForm, TypeByKey
from kubewright.spec.hints import Hint, hint_of, keys_of
from kubewright.spec.model import Spec
from kubewright.spec.outputs import Rule, Takes
from kubewright.spec.section import Section

COMMAND = "python -m toolchain.python_api"
CHECKOUT = Path(__file__).parent.parent
MODULE, REFERENCE = "components/args.py", "docs/python-api.md"
KUBELET = "KubeletArgs"
SCALARS = {"Path": "str | Path", "IPv4Address": "str | IPv4Address", "IPv4Network": "str | IPv4Network"}
WORDS = {Takes.PLAIN: "no", Takes.KNOWN: "known", Takes.UNTIL_BUILT: "until built", Takes.ANY: "any"}
WORDS[Takes.SECRET] = "secret"

HEADER = f'''"""`Cluster`'s arguments. Do not edit: `{COMMAND}` writes this from `kubewright.spec.model`."""

from collections.abc import Mapping, Sequence
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any, Literal, Required, TypedDict

from pulumi import Input
'''
INTRODUCTION = f"""# Python API

<!-- Do not edit: `{COMMAND}` writes this page from the code. -->

This page lists what a Pulumi program can import from `kubewright.components`.

```python
from kubewright.components import Cluster

cluster = Cluster("cluster", local={{}}, pools={{"all": {{"role": "control-plane", "count": 1}}}})
cluster.export()
```
"""
ARGUMENTS = """## Arguments

The arguments are the keys of a cluster file, and have the same defaults and checks. Each section is a `TypedDict` in
`kubewright.components.args`, so a plain dict will do. Relative paths start at the project's folder.

The column "Output" says which Pulumi Outputs a key takes. Each row also allows what the rows above it allow.

| Output | The key takes |
| --- | --- |
| no | Plain values only, since it decides which resources there are. |
| known | An Output whose value the preview has, such as a stack reference's or that of a resource that exists. |
| until built | An Output that only `up` will know, as long as no machine that exists depends on the key. |
| any | An Output that only `up` will know, at any time. |
| secret | A secret, which stays out of previews, logs and the clear state. Every other key refuses one. |

For a list or a mapping, the column is about each of its values. One Output that holds the whole list or mapping must
be known, unless it is a chart's values. An Output cannot stand for a section, or for a name in a mapping.
"""


@dataclass(frozen=True)
class Argument:
    name: str
    annotation: str
    required: bool
    description: str
    #: Empty for sections, whose own keys tell.
    takes: str


def class_name(section: type[Section]) -> str:
    return "ClusterArgs" if section is Spec else f"{section.__name__}Args"


def parts(hint: Hint) -> Iterator[Hint]:
    """The hint, and those of the values within."""
    yield hint
    if hint.kind in (dict, tuple, list):
        yield from parts(hint.item)


def sections(section: type[Section] = Spec) -> list[type[Section]]:
    """Each after those that it holds."""
    held = (part.kind for hint in keys_of(section).values() for part in parts(hint) if part.is_section)
    return list(dict.fromkeys([*(each for kind in held for each in sections(kind)), section]))


def annotation(hint: Hint, rule: Rule) -> str:
    whole = outputs.rule_as_a_whole(hint, rule).takes is not Takes.PLAIN
    if hint.is_section:
        return class_name(hint.kind) + (" | Input[str]" if hint.kind in SHORT_FORMS else "")
    if hint.constraint(TypeByKey):
        return KUBELET
    if hint.constraint(FreeForm):
        text = "Mapping[str, Any]"
    elif hint.kind is dict:
        names = hint_of(hint.arguments[0])
        text = f"Mapping[{annotation(names, Rule(Takes.PLAIN))}, {annotation(hint.item, rule)}]"
    elif hint.kind in (tuple, list):
        text = f"Sequence[{annotation(hint.item, rule)}]"
    elif hint.kind is Literal:
        text = f"Literal[{', '.join(f'{chr(34)}{each}{chr(34)}' for each in hint.arguments)}]"
    elif hint.kind is Any:
        return "Any"
    else:
        kinds = (each.__name__ for each in hint.arguments or [hint.kind])
        text = " | ".join(SCALARS.get(name, name) for name in kinds)
    return f"Input[{text}]" if whole else text


def arguments(section: type[Section]) -> Iterator[Argument]:
    passwords = {variable: name for name, variable in outputs.passwords_of(section).items()}
    for name, hint in keys_of(section).items():
        rule, about = outputs.rule_of(section, name), section.__dataclass_fields__[name].metadata["description"]
        # For a section that may be None, mypy would not say which of its keys is wrong.
        text = annotation(hint, rule) + (" | Path" if (section, name) == (Spec, "extends") else "")
        has_keys = hint.is_section or hint.constraint(TypeByKey) is not None
        text += "" if schema.required(section, name) or has_keys else " | None"
        if (default := schema.default(section, name)) is not None:
            about += f" The default is `{default!r}`.".replace("'", '"')
        takes = "" if any(part.is_section for part in parts(hint)) else WORDS[rule.takes]
        # A password may take its variable's place, and a file may bring the pools.
        required = schema.required(section, name) and name not in passwords and section is not Spec
        yield Argument(name, text, required, about, takes)
        if name in passwords:
            about = f"Instead of `{name}`: the value itself, which is kept secret."
            yield Argument(passwords[name], "Input[str] | None", False, about, WORDS[Takes.SECRET])


def kubelet_fields() -> dict[str, str]:
    hints = (part for section in sections() for hint in keys_of(section).values() for part in parts(hint))
    by_key = next(found for hint in hints if (found := hint.constraint(TypeByKey)))
    return {name: annotation(hint_of(kind), Rule(Takes.KNOWN)) for name, kind in sorted(by_key.types.items())}


def module() -> str:
    lines = [HEADER, f"class {KUBELET}(TypedDict, total=False):", '    """Fields of KubeletConfiguration."""']
    lines += [f"    {name}: {text}" for name, text in kubelet_fields().items()]
    for section in sections():
        lines.append(f"class {class_name(section)}(TypedDict, total=False):")
        for each in arguments(section):
            lines.append(f"    {each.name}: {f'Required[{each.annotation}]' if each.required else each.annotation}")
            words = f'"""{each.description}"""'
            lines += textwrap.wrap(words, 120, initial_indent="    ", subsequent_indent="    ", break_on_hyphens=False)
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", MODULE]
    return subprocess.check_output(formatter, input="\n".join(lines) + "\n", text=True, cwd=CHECKOUT)


def row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in cells) + " |"


def table(headings: list[str], rows: list[str]) -> str:
    return "\n".join([row(*headings), row(*["---"] * len(headings)), *rows]) + "\n"


def described(file: str, name: str) -> Iterator[str]:
    """A class's part of the page, from its source, since attributes have no docstrings at run time."""
    listed = ast.parse((CHECKOUT / file).read_text()).body
    [found] = [each for each in listed if isinstance(each, ast.ClassDef) and each.name == name]
    yield f"## `{name}`\n\n{ast.get_docstring(found)}\n"
    forms, rows = [], []
    for member, following in itertools.pairwise([*found.body, ast.Pass()]):
        if isinstance(member, ast.AnnAssign):
            assert isinstance(following, ast.Expr), f"{name}.{ast.unparse(member.target)} has no docstring"
            about = ast.literal_eval(following.value)
            rows.append(row(f"`{ast.unparse(member.target)}`", f"`{ast.unparse(member.annotation)}`", about))
        elif isinstance(member, ast.FunctionDef):
            decorators = set(map(ast.unparse, member.decorator_list))
            if member.name == "__init__":
                forms.append(f"{name}({ast.unparse(member.args).removeprefix('self, ')})")
            elif not member.name.startswith("_") and member.returns:
                shown = member.name if "property" in decorators else f"{member.name}()"
                rows.append(row(f"`{shown}`", f"`{ast.unparse(member.returns)}`", ast.get_docstring(member) or ""))
    if forms:
        yield "\n".join(["```text", *forms, "```\n"])
    yield table(["Member", "Type", "Meaning"], rows)


def reference() -> str:
    page = [INTRODUCTION, *described("components/cluster.py", "Cluster")]
    page += described("components/node_pool.py", "NodePool")
    page += [*described("components/exposed.py", "ClusterMachine"), ARGUMENTS]
    for section in sorted(sections(), key=lambda each: (each is not Spec, each.__name__)):
        rows = [
            row(f"`{it.name}`", f"`{it.annotation}`", it.takes, ("Required. " if it.required else "") + it.description)
            for it in arguments(section)
        ]
        page += [f"### `{class_name(section)}`\n", table(["Key", "Type", "Output", "Meaning"], rows)]
    fields = [row(f"`{name}`", f"`{text}`") for name, text in kubelet_fields().items()]
    page += [f"### `{KUBELET}`\n", "These are fields of KubeletConfiguration. Each takes a known Output.\n"]
    return "\n".join([*page, table(["Key", "Type"], fields)])


def files() -> dict[Path, str]:
    return {CHECKOUT / MODULE: module(), CHECKOUT / REFERENCE: reference()}


if __name__ == "__main__":
    for path, content in files().items():
        path.write_text(content)
