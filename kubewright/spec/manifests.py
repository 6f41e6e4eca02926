"""Reads files of Kubernetes objects. No message quotes their text, which may hold Secrets."""

import functools
import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import yaml

from kubewright.base import private_keys
from kubewright.base.errors import Failure
from kubewright.spec import free_form, keys
from kubewright.spec.document import TAG, Composer, Fault, line_of
from kubewright.spec.limits import MAX_FOLDER_ENTRIES
from kubewright.spec.problems import Report, quoted
from kubewright.spec.tree import Mapping, Scalar, Sequence, Value

SUFFIXES = (".yaml", ".yml", ".json")
_TYPED = [TAG + name for name in ("int", "float", "bool", "null")]


class Unreadable(Failure):
    """The message is "cause, fix"."""


@dataclass(frozen=True)
class Manifest:
    line: int
    #: Shared between readers: do not change it.
    body: dict[str, Any]

    @property
    def label(self) -> str:
        metadata = self.body["metadata"]
        return label(self.body["apiVersion"], self.body["kind"], metadata.get("namespace"), metadata["name"])


def label(version: str, kind: str, namespace: str | None, name: str) -> str:
    """Such as `Deployment.apps shop/web`. It tells an object from all others, whatever its API version."""
    group = version.rpartition("/")[0]
    return f"{'.'.join(filter(None, (kind, group)))} {'/'.join(filter(None, (namespace, name)))}"


def files(path: Path) -> list[Path]:
    """A file itself, or the manifests below a folder in the order of their paths.

    What is missing from the answer is deleted from the cluster. So a part that cannot be seen is refused.
    """
    if not os.path.isdir(path):
        return [path]
    found, waiting, seen = [], [path], 0
    try:
        while waiting:
            folder = waiting.pop()
            entries = [each for each in folder.iterdir() if not each.name.startswith(".")]
            if (seen := seen + len(entries)) > MAX_FOLDER_ENTRIES:
                raise Unreadable(f"{quoted(path)} holds over {MAX_FOLDER_ENTRIES:,} files, give manifests their own")
            if not entries and folder != path:  # As a submodule is that was not checked out.
                raise Unreadable(f"{quoted(folder)} is empty, put its files back or remove the folder")
            waiting += filter(_is_folder, entries)
            found += [keys.existing_file(it) for it in entries if it.suffix.lower() in SUFFIXES and not it.is_dir()]
    except OSError as error:
        raise Unreadable(f"{quoted(error.filename)} cannot be read ({error.strerror}), fix its permissions") from None
    except ValueError as error:
        raise Unreadable(str(error)) from None
    if not found:
        fix = "put its files back, or take the folder off the list to delete their objects"
        raise Unreadable(f"{quoted(path)} holds no .yaml, .yml or .json file, {fix}")
    return sorted(found)


def _is_folder(entry: Path) -> bool:
    if entry.is_symlink() and not entry.is_file():
        raise Unreadable(f"{quoted(entry)} is a link to a folder or to nothing, remove it and list a folder by itself")
    if entry.name.lower() in ("kustomization.yaml", "kustomization.yml"):
        raise Unreadable(f"{quoted(entry)} is for Kustomize, write what `kubectl kustomize` prints to a file instead")
    return entry.is_dir()


def read_all(paths: Iterable[Path]) -> list[Manifest]:
    """Of files and folders, in order."""
    return [manifest for path in paths for file in files(path) for manifest in read(file)]


def read(path: Path) -> tuple[Manifest, ...]:
    try:
        return _parse(path.read_bytes())
    except OSError as error:
        raise Unreadable(f"{quoted(path)} cannot be read ({error.strerror}), fix its permissions") from None
    except Fault as fault:
        raise Unreadable(f"line {fault.line} of {quoted(path)} {fault.message}") from None


@functools.cache  # The loader checks a file, and the program then reads it.
def _parse(content: bytes) -> tuple[Manifest, ...]:
    composer = _Composer(content)
    try:
        documents = [(line_of(first), _plain(composer.value(first))) for _, first in composer.documents()]
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Fault(line, f"is not YAML ({error.problem}), fix it") from None
    except yaml.YAMLError:
        raise Fault(1, "starts a file with bytes that YAML cannot hold, save it as UTF-8 text") from None
    return tuple(found for line, body in documents if body is not None for found in _objects(line, body))


def _objects(line: int, body: Any) -> Iterator[Manifest]:
    if not isinstance(body, dict):
        raise Fault(line, "is not a Kubernetes object, write mappings with a line of `---` between them")
    if str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list):
        for item in body["items"]:
            yield from _objects(line, item)
        return
    metadata = body["metadata"] if isinstance(body.get("metadata"), dict) else {}
    needed = {"apiVersion": body.get("apiVersion"), "kind": body.get("kind"), "metadata.name": metadata.get("name")}
    needed["metadata.namespace"] = metadata.get("namespace") or "default"
    for key, value in needed.items():
        if not (isinstance(value, str) and value and value.isprintable()):
            raise Fault(line, f"starts an object without `{key}` as text, give it one")
    yield Manifest(line, body)


def check(paths: Iterable[Path], report: Report) -> None:
    seen: dict[str, str] = {}
    for index, path in enumerate(paths):
        key = ("addons", "manifests", index)
        try:
            found = files(path)
        except Unreadable as error:
            report.add(key, str(error))
            continue
        for file in found:
            try:
                _check_file(file, seen, "take the file off the list" if file == path else "remove the file")
            except Unreadable as error:
                report.add(key, str(error))


def _check_file(file: Path, seen: dict[str, str], otherwise: str) -> None:
    if not (found := read(file)):
        raise Unreadable(f"{quoted(file)} holds no object, add one or {otherwise}")
    for manifest in found:
        here = f"line {manifest.line} of {quoted(file)}"
        if manifest.label in seen:
            raise Unreadable(f"{here} has {manifest.label} like {seen[manifest.label]}, keep one")
        seen[manifest.label] = here


class _Composer(Composer):
    max_depth, max_values, max_characters = 201, 2_000_000, math.inf
    too_deep = too_large = "is nested too deeply or repeats too much by aliases, make it smaller"
    no_anchor = "has an alias of no finished anchor, quote the value if it is text"
    complex_key = "has a list or a mapping as a key, fill it in if it is a {{template}}"

    def scalar(self, event: Any) -> Scalar:
        if event.tag not in (None, f"{TAG}str", *_TYPED):
            raise Fault(line_of(event), "has a YAML tag that Kubernetes does not know, remove it or quote the value")
        return Scalar(event.value, line_of(event), plain=event.tag in _TYPED or not (event.style or event.tag))

    def refuse_merge(self, mapping: Any, key: Any) -> NoReturn:
        raise Fault(line_of(key), "merges what is not a mapping, give `<<` the alias of one")


def _plain(value: Value) -> Any:
    """With the types that kubectl reads, which differ from PyYAML's."""
    if isinstance(value, Sequence):
        return list(map(_plain, value.items))
    if isinstance(value, Mapping):
        for name, _ in value.entries:
            if private_keys.line_of(name.text):
                raise Fault(name.line, "has a private key in a name's place, write `name: value`")
        return {name.text: _plain(item) for name, item in value.entries}
    try:
        return free_form.plain(value.text) if value.plain else value.text
    except ValueError as error:
        raise Fault(value.line, f"is not JSON: {error}") from None
