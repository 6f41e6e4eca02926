"""Questions that a flag can answer. Without a terminal, none is asked."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from kubewright.base.errors import Failure


def at_a_terminal() -> bool:
    return sys.stdin.isatty()


def choose(flag: str, kind: str, choices: Mapping[str, str]) -> str:
    """`choices` has a remark, or "", for each value."""
    lines = [f"{value}  {remark}".rstrip() for value, remark in choices.items()]
    if not choices:
        raise Failure(f"Found no {kind} to offer. Name one with {flag}.")
    if len(choices) == 1:
        click.echo(f"Using the only {kind}: {lines[0]}", err=True)
        return next(iter(choices))
    if not at_a_terminal():
        raise Failure("\n  ".join([f"Choose the {kind} with {flag}:", *lines]))
    by_number = {str(number): value for number, value in enumerate(choices, 1)}
    for number, line in enumerate(lines, 1):
        click.echo(f"{number:>4}) {line}", err=True)
    while True:
        answer: str = click.prompt(f"Which {kind} ({flag})", err=True).strip()
        if picked := by_number.get(answer) or (answer if answer in choices else None):
            return picked
        click.echo(f"Give a number from 1 to {len(choices)}, or a name.", err=True)


def text(flag: str, question: str, default: str | None = None) -> str:
    if at_a_terminal():
        answer: str = click.prompt(f"{question} ({flag})", default=default, show_default=bool(default), err=True)
        return answer.strip()
    if default is None:
        raise Failure(f"{flag} is missing. {question}.")
    return default


def number(flag: str, question: str, kind: "click.ParamType[Any]", default: int) -> int:
    return int(click.prompt(f"{question} ({flag})", str(default), type=kind, err=True)) if at_a_terminal() else default
