"""Finds the files that a cluster file builds on, and makes one tree of them and of its charts' values files."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from kubewright.spec import document, keys, merging, scalars
from kubewright.spec.hints import Hint, hint_of
from kubewright.spec.limits import MAX_BASES
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Line, Report, quoted
from kubewright.spec.tree import Mapping, Scalar, Sequence, Value

#: Is asked before a file that a key names is opened, and refuses it with ValueError("cause, fix").
Admit = Callable[[Key, Path], None]
EXTENDS: Key = ("extends",)


class Layers:
    def __init__(self, report: Report, folder: Path, admit: Admit | None = None) -> None:
        """`folder` is where the paths of Python values start."""
        self._report, self.folder, self._admit = report, folder, admit
        self._used = document.Used()
        #: By the file's real path: the path that named it.
        self._bases: dict[Path, Path] = {}

    @property
    def bases(self) -> tuple[Path, ...]:
        return tuple(self._bases.values())

    def read(self, path: Path, shown: str) -> Value:
        first = Line(1, shown, path.parent.resolve())
        root = document.read(path, self._report, first, self._used)
        return root or self._report.stop((), "is empty, start from one in config/examples", first)

    def merged(self, root: Value, path: Path | None = None) -> Value:
        """`path` is the file that `root` was read from."""
        hint = hint_of(Spec)
        whole, *later = self._in_order(root, [path] if path else [])
        for layer in later:
            whole = merging.merge(whole, layer, hint, (), self._report)
        whole = self._with_absolute_paths(whole, hint, ())
        for addons in _under(whole, "addons"):
            for charts in _under(addons, "charts"):
                for name, chart in charts.entries if isinstance(charts, Mapping) else ():
                    self._add_values(chart, ("addons", "charts", name.text, "values"))
        return whole

    def _in_order(self, root: Value, chain: list[Path]) -> Iterator[Value]:
        """Bases first, and each only once: a second time would undo what was built on it."""
        if not isinstance(root, Mapping):
            shape = "a list" if isinstance(root, Sequence) else "a single value"
            self._report.stop((), f"is {shape}, write `key: value` pairs, with a space after the colon", root.line)
        own = [(name, value) for name, value in root.entries if _is(name, "extends")]
        if own[1:]:
            self._report.stop(EXTENDS, "is given twice, name several files with `extends: [one, two]`", own[1][0].line)
        for item in (item for _, value in own for item in (value.items if isinstance(value, Sequence) else [value])):
            if isinstance(item, Scalar) and item.is_null and item.line is None:
                continue  # Python's None.
            try:
                path = self._base(item, chain)
            except ValueError as error:
                self._report.stop(EXTENDS, str(error), item.line)
            if path.resolve() not in self._bases:
                self._bases[path.resolve()] = path
                yield from self._in_order(self.read(path, _shown(path)), [*chain, path])
        yield Mapping([entry for entry in root.entries if not _is(entry[0], "extends")], root.line)

    def _base(self, item: Value, chain: list[Path]) -> Path:
        if not isinstance(item, Scalar) or item.is_null or not scalars.one_line(item):
            raise ValueError("names no file, give a path or a list of paths")
        path = scalars.path(self._absolute(item), self.folder)
        if self._admit:
            self._admit(EXTENDS, path)
        real = keys.existing_file(path).resolve()
        if real in (reals := [each.resolve() for each in chain]):
            circle = " extends ".join(quoted(_shown(each)) for each in [*chain[reals.index(real) :], path])
            raise ValueError(f"goes in a circle ({circle}), take one of these out")
        if len(self._bases) == MAX_BASES and real not in self._bases:
            raise ValueError(f"passes the limit of {MAX_BASES} files that one cluster builds on, join some of them")
        return path

    def _absolute(self, scalar: Scalar) -> str:
        folder = scalar.line.folder if isinstance(scalar.line, Line) else self.folder
        return os.path.join(folder, os.path.expanduser(scalars.one_line(scalar)))

    def _with_absolute_paths(self, value: Value, hint: Hint | None, key: Key) -> Value:
        """A copy, so that a change to one of its mappings reaches no alias. The binder reports what is no path."""
        if isinstance(value, Mapping) and hint:
            entries = merging.entries(value, hint)
            return replace(
                value,
                entries=[(typed, self._with_absolute_paths(it, of, (*key, name))) for name, typed, it, of in entries],
            )
        if isinstance(value, Sequence) and hint and hint.kind is tuple:
            items = enumerate(value.items)
            return replace(value, items=[self._with_absolute_paths(it, hint.item, (*key, at)) for at, it in items])
        if not (isinstance(value, Scalar) and hint and hint.kind is Path and not value.is_null):
            return value
        try:
            absolute = scalars.one_line(value) and self._absolute(value)
        except ValueError:
            return value
        try:
            if absolute and self._admit:
                self._admit(key, scalars.path(absolute, self.folder))
        except ValueError as error:
            self._report.stop(key, str(error), value.line)
        return replace(value, text=absolute, plain=False) if value.line else value

    def _add_values(self, chart: Value, key: Key) -> None:
        """Puts a chart's `values_files` below its `values`, so that all rules for those hold for them too."""
        lists = [each for each in _under(chart, "values_files") if isinstance(each, Sequence) and each.items]
        own = [each for each in _under(chart, "values") if not (isinstance(each, Scalar) and each.is_null)]
        if not (isinstance(chart, Mapping) and lists) or own[1:]:
            return
        values: Value = Mapping([], lists[0].line)
        for layer in [*filter(None, (self._values(item, key) for item in lists[0].items)), *own]:
            values = merging.merge(values, layer, merging.CHART_VALUES, key, self._report)
        name = next((name for name, _ in chart.entries if _is(name, "values")), Scalar("values", lists[0].line))
        chart.entries = [*(entry for entry in chart.entries if not _is(entry[0], "values")), (name, values)]

    def _values(self, item: Value, key: Key) -> Value | None:
        path = None
        with contextlib.suppress(ValueError):  # The binder reports it.
            if isinstance(item, Scalar) and not item.is_null and (text := scalars.one_line(item)):
                path = keys.existing_file(scalars.path(text, self.folder))
        if not path:
            return None
        first = Line(1, _shown(path), path.parent)
        root = document.read(path, self._report, first, self._used, key)
        if isinstance(root, Mapping):
            return root
        if root:
            self._report.refuse(key, "is not a mapping, write the chart's values as `key: value` pairs", root.line)
        elif not path.read_bytes().strip():  # As a failed export leaves it. The chart would fall back to its defaults.
            self._report.refuse(key, "is empty, put its values back, or write {} if it has none", first)
        return None


def _is(name: Scalar, key: str) -> bool:
    return merging.normal(name, hint_of(Spec)) == key


def _under(value: Value, key: str) -> list[Value]:
    return [item for name, item in value.entries if _is(name, key)] if isinstance(value, Mapping) else []


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
