"""Lays one tree over another: mappings merge, lists and single values replace, and `null` takes a key out."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from kubewright.spec import scalars
from kubewright.spec.addon_keys import ChartValues
from kubewright.spec.constraints import Check, FreeForm
from kubewright.spec.hints import Hint, hint_of, keys_of
from kubewright.spec.problems import Key, Report, closest
from kubewright.spec.tree import Mapping, Scalar, Value

CHART_VALUES = hint_of(ChartValues)


def merge(base: Value | None, over: Value, hint: Hint | None, key: Key, report: Report) -> Value:
    """`hint` is the model's type of both, and None below a key that it does not know."""
    for_helm = bool(hint and hint.constraint(FreeForm))
    if not isinstance(over, Mapping):
        return over
    inherited = list(entries(base, hint)) if isinstance(base, Mapping) else []
    own = list(entries(over, hint))
    # The binder refuses a key that one file gives twice, so it must still see both.
    twice: dict[str, list[tuple[Scalar, Value]]] = {}
    for side in (own, inherited):
        by_name = defaultdict(list)
        for name, typed, value, _ in side:
            by_name[name].append((typed, value))
        twice |= {name: same for name, same in by_name.items() if same[1:]}
    merged = {name: (typed, value) for name, typed, value, _ in inherited if name not in twice}
    for name, typed, value, inner in (each for each in own if each[0] not in twice):
        here, below = (*key, name), merged[name][1] if name in merged else None
        if for_helm or not (isinstance(value, Scalar) and value.is_null):  # Helm takes a null for its own defaults.
            merged[name] = typed, merge(below, value, inner, here, report)
        elif value.line and not value.text:
            # Nothing after the colon may be a slip, so it takes nothing out.
            stays = isinstance(below, Mapping)
            merged[name] = merged[name] if stays else (typed, value)
        elif below is not None:
            del merged[name]
            for each in _keys(below, inner, here):
                report.taken_out(each, typed.line)
        elif value.line:
            guess = closest(name, merged)
            fix = f"did you mean {guess}?" if guess else "remove the line, or write {} for an empty section"
            report.add(here, f"is null, which takes an inherited key out, and none has this name, {fix}", typed.line)
        else:
            merged[name] = typed, value  # Python's None, which the binder takes for a key that is not given.
    return Mapping([*merged.values(), *(entry for same in twice.values() for entry in same)], over.line)


def entries(mapping: Mapping, hint: Hint | None) -> Iterator[tuple[str, Scalar, Value, Hint | None]]:
    """Each key as the binder will read it and as it was typed, with its value and that value's type."""
    known = keys_of(hint.kind) if hint and hint.is_section else {}
    for typed, value in mapping.entries:
        name = normal(typed, hint)
        if hint and hint.kind is dict:
            yield name, typed, value, hint if hint.constraint(FreeForm) else hint.item
        else:
            yield name, typed, value, known.get(name)


def normal(typed: Scalar, hint: Hint | None) -> str:
    """So that `--v` in one file and `v` in another are one flag."""
    names = hint_of(hint.arguments[0] if hint and hint.kind is dict else Any)
    try:
        text = scalars.one_line(typed)
        if hint and hint.is_section:
            return text.lower()
        if text and (check := names.constraint(Check)):
            return str(check.function(text))
        return scalars.choice(text, names.arguments) if names.kind is Literal else text
    except ValueError:
        return typed.text


def _keys(value: Value, hint: Hint | None, key: Key) -> Iterator[Key]:
    yield key
    for name, _, item, inner in entries(value, hint) if isinstance(value, Mapping) else ():
        yield from _keys(item, inner, (*key, name))
