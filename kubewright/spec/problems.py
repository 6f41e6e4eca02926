"""Collects all that is wrong with a cluster file, each with its line and key."""

import difflib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from kubewright.base import private_keys
from kubewright.base.errors import Failure
from kubewright.spec.limits import MAX_PROBLEMS

#: The way to a value: the keys of mappings and the positions in lists.
Key = tuple[str | int, ...]
_LACKS = ("is missing", "names no back end", "names no chart", "has no nodes", "has no control plane", "has half a")


class Line(int):
    """A line's number that knows its file, since one tree may come from several."""

    #: As messages name it.
    file: str
    #: Where its relative paths start.
    folder: Path

    def __new__(cls, number: int, file: str, folder: Path) -> "Line":
        line = super().__new__(cls, number)
        line.file, line.folder = file, folder
        return line

    def at(self, number: int) -> "Line":
        """Another line of the same file."""
        return Line(number, self.file, self.folder)


@dataclass(frozen=True)
class Problem:
    file: str
    line: int | None
    key: str
    message: str
    """The cause, a comma, the fix."""

    def __str__(self) -> str:
        return f"{self.file}{f':{self.line}' if self.line else ''}: {self.key}: {self.message}"


class SpecError(Failure):
    """All that is wrong with a cluster file, one problem a line."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = tuple(problems)
        super().__init__(self.problems)

    def __str__(self) -> str:
        return "\n".join(map(str, self.problems))

    @property
    def incomplete(self) -> bool:
        """Whether the file lacks something that every cluster needs, as a base may."""
        return any(problem.message.startswith(_LACKS) for problem in self.problems)


class Report:
    def __init__(self, file: str, has_lines: bool = True) -> None:
        self._file = file
        self._lines: dict[Key, int | None] = {(): 1 if has_lines else None}
        self._taken_out: dict[Key, int | None] = {}
        self._problems: dict[Problem, None] = {}
        self._faulted: set[Key] = set()
        self._unread: set[Key] = set()
        self._partly_read: set[Key] = set()

    def saw(self, key: Key, line: int | None) -> None:
        self._lines[key] = line

    def forget(self, key: Key) -> None:
        del self._lines[key]

    def taken_out(self, key: Key, line: int | None) -> None:
        """The line has removed a key that another file gave."""
        self._taken_out[key] = line

    def origins(self) -> dict[str, str]:
        """By dotted key, as `spec.record` has it: the `file:line` that gives it or takes it out."""
        lines = (self._taken_out | self._lines).items()
        return {".".join(map(str, key)): f"{line.file}:{line}" for key, line in lines if key and isinstance(line, Line)}

    def given(self, key: Key) -> bool:
        return key in self._lines

    def add(self, key: Key, message: str, line: int | None = None) -> None:
        known = key
        while known not in self._lines and known not in self._taken_out:
            known = known[:-1]
        line = line or self._lines.get(known) or self._taken_out.get(known)
        place = (line.file, int(line)) if isinstance(line, Line) else (self._file, line)
        if len(self._problems) == MAX_PROBLEMS:
            message = f"there are more than {MAX_PROBLEMS} problems, fix those above and check again"
            raise SpecError([*self.error().problems, Problem(*place, "file", message)])
        self._problems[Problem(*place, dotted(key), message)] = None
        self._faulted.add(key)

    def refuse(self, key: Key, message: str, line: int | None = None) -> None:
        """Adds a problem that leaves the key's value unknown."""
        self.add(key, message, line)
        self.mark_unread(key)

    def stop(self, key: Key, message: str, line: int | None = None) -> NoReturn:
        """Adds a problem after which nothing more can be checked."""
        self.add(key, message, line)
        raise self.error() from None

    def has_problem(self, key: Key) -> bool:
        return any(problem.key == dotted(key) for problem in self._problems)

    def mark_unread(self, key: Key) -> None:
        self._unread.add(key)
        self._partly_read.update(key[:end] for end in range(len(key) + 1))

    def read(self, *keys: Key) -> bool:
        """Whether these values, or their absence, are known in full. Rules skip the others: one mistake, one error."""
        return not any(
            key in self._partly_read or any(key[:end] in self._unread for end in range(len(key))) for key in keys
        )

    def sound(self, key: Key) -> bool:
        """Whether this value is known in full, and there is no problem with it or with a part of it."""
        return self.read(key) and not any(each[: len(key)] == key[: len(each)] for each in self._faulted if each)

    def error(self) -> SpecError:
        return SpecError(sorted(self._problems, key=lambda it: (it.file != self._file, it.file, it.line or 0)))

    def raise_if_any(self) -> None:
        if self._problems:
            raise self.error()


def dotted(key: Key) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{_bare(part)}" for part in key)
    return "".join(parts).removeprefix(".") or "file"


def quoted(text: object) -> str:
    """A user's text for a message: short, on one line, with nothing invisible."""
    whole = private_keys.hide(str(text))
    short = whole if len(whole) <= 100 else f"{whole[:40]}...{whole[-57:]}"
    return json.dumps(short, ensure_ascii=not short.isprintable())


def closest(word: str, known: Iterable[str]) -> str | None:
    by_letters = {_letters(name): name for name in known}
    found = difflib.get_close_matches(_letters(word[:100]), by_letters, n=1, cutoff=0.7)
    return by_letters[found[0]] if found else None


def _letters(word: str) -> str:
    return "".join(filter(str.isalnum, word.lower()))


def _bare(part: str) -> str:
    return part if 0 < len(part) <= 100 and part.isprintable() and " " not in part else quoted(part)
