"""Takes a cluster file from a commit that nobody has reviewed, for trusted code to preview with the stack's secrets."""

import re
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from importlib.machinery import all_suffixes
from pathlib import Path
from typing import Any

from kubewright.base.errors import Failure
from kubewright.spec import Spec, load
from kubewright.spec.pool_keys import PoolFile
from kubewright.spec.problems import Key, quoted
from kubewright.spec.section import Section

#: Keys that choose a login, or the server that gets one. So does every key that ends in `_env`.
LOGINS = re.compile(
    r"openstack\.(cloud|region)|artifacts\.mirror|backups\.s3\.endpoint|registries\..+\.mirrors|.+_env|the back end"
)
REGULAR, DELETED = ("100644", "100755"), "000000"
NOT_OWN = "is not one of the commit's own files in the cluster file's folder."
WAY_ON = "A maintainer can read the change, and then preview it with the branch's own code."


def take(commit: str, file: Path) -> None:
    """Makes the file's folder what merging `commit` would make it. After a refusal it is as it was."""
    folder, here = file.parent.resolve(), Path.cwd()
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise Failure(f"{quoted(commit)} is not a commit's hash. Give the hash, since a branch can move.")
    if here not in folder.parents:
        raise Failure(f"{file} is not in a folder of its own. Run this in the project's folder, on a file in config/.")
    if _git("status", "--porcelain", "--", str(folder)):
        raise Failure(f"{file.parent} has changes that are not committed. Commit or remove them first.")
    trusted = set(_settings(load(file, "cluster")))
    merged = _merged(commit)
    changed = {here / name: mode for name, mode in _changes(merged)}
    taken = {path: mode for path, mode in changed.items() if path.is_relative_to(folder)}
    _refuse(_not_data(taken, _regular_files("HEAD", folder)))
    _restore(merged, folder)
    try:
        own = _regular_files(merged, folder)
        wanted = set(_settings(load(file, "cluster", admit=partial(_admit, trusted, own))))
        _refuse(_not_allowed(wanted, trusted, own, set(taken), changed.keys() - taken.keys()))
    except BaseException:
        _restore("HEAD", folder)
        raise


def _admit(trusted: set[tuple[str, Any]], own: set[Path], key: Key, path: Path) -> None:
    """Comes before the file is opened, since an error in a base or a values file would quote it in the comment."""
    name = ".".join(part for part in key if isinstance(part, str))
    # Whether a pool's file stays secret is known only once it is loaded, and no error quotes one.
    names = (name, name.removesuffix(".source") + ".secret.source")
    if not (any((each, path) in trusted for each in names) or _holds_only(path, own)):
        raise ValueError(f"{_shown(path)} {NOT_OWN} {WAY_ON}")


def _settings(spec: Spec) -> Iterator[tuple[str, Any]]:
    yield "the back end", spec.back_end
    yield from _leaves(replace(spec, origins={}), "")


def _leaves(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, PoolFile) and value.secret:  # Without `secret`, the plan would print the same file's lines.
        key += ".secret"
    if isinstance(value, Section | Mapping):
        for name, each in (vars(value) if isinstance(value, Section) else value).items():
            yield from _leaves(each, f"{key}.{name}".lstrip("."))
    elif isinstance(value, tuple | list):
        for each in value:
            yield from _leaves(each, key)
    elif value is not None or key.startswith("openstack."):  # There, leaving a key out chooses too.
        yield key, value


def _not_data(taken: Mapping[Path, str], tracked: set[Path]) -> Iterator[str]:
    for path, mode in taken.items():
        if mode not in (*REGULAR, DELETED):
            yield f"{_shown(path)} is a link or a submodule, which could lead to any file of this machine."
        elif path.name.endswith(tuple(all_suffixes())):
            yield f"{_shown(path)} is code that the program could import."
        elif mode != DELETED and path not in tracked and path.is_file():
            yield f"{_shown(path)} would replace a file of this machine."


def _not_allowed(
    wanted: set[tuple[str, Any]], trusted: set[tuple[str, Any]], own: set[Path], taken: set[Path], left_out: set[Path]
) -> Iterator[str]:
    for key, value in wanted:
        is_new = (key, value) not in trusted
        if not isinstance(value, Path):
            if is_new and LOGINS.fullmatch(key):
                yield f"{key} is new or changed, and decides which login is used or where it is sent."
        elif key == "ssh.config" and (is_new or value.resolve() in taken):
            yield f"{key}: {_shown(value)} is new or changed, and OpenSSH runs the commands in it."
        elif key == "cluster.kubeconfig_file" and (is_new or value.resolve() in taken):
            yield f"{key}: {_shown(value)} is new or changed, and names the server that the settings come from."
        elif any(path.is_relative_to(each) for path in left_out for each in (value, value.resolve())):
            yield f"{key}: the commit changes {_shown(value)}, which is outside the cluster file's folder."
        elif is_new and not _holds_only(value, own):
            yield f"{key}: {_shown(value)} {NOT_OWN}"


def _holds_only(path: Path, own: set[Path]) -> bool:
    if path.is_dir() and any(file.is_relative_to(path) for file in own):
        return all(each in own for each in path.rglob("*") if each.is_symlink() or not each.is_dir())
    return path in own


def _refuse(reasons: Iterator[str]) -> None:
    if found := sorted(set(reasons)):
        raise Failure("\n".join([*found, WAY_ON]))


def _shown(path: Path) -> str:
    return quoted(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _merged(commit: str) -> str:
    """The tree of the merge, so that a branch that is behind does not seem to undo later changes."""
    try:
        return _git("merge-tree", "--write-tree", "HEAD", commit).split()[0]
    except Failure as failure:
        raise Failure(
            f"{commit} cannot be merged here. Resolve its conflicts, or fetch it with its whole history.\n{failure}"
        ) from None


def _changes(tree: str) -> Iterator[tuple[str, str]]:
    """Each changed file, with its new mode."""
    fields = _git("diff-tree", "-r", "-z", "--no-renames", "--relative", "HEAD", tree).split("\0")
    return ((name, about.split()[1]) for about, name in zip(fields[:-1:2], fields[1::2], strict=True))


def _regular_files(tree: str, folder: Path) -> set[Path]:
    entries = _git("ls-tree", "-r", "-z", tree, "--", str(folder)).split("\0")
    return {Path.cwd() / entry.partition("\t")[2] for entry in entries if entry.startswith(REGULAR)}


def _restore(tree: str, folder: Path) -> None:
    _git("restore", f"--source={tree}", "--staged", "--worktree", "--", str(folder))


def _git(*arguments: str) -> str:
    command = ["git", "--literal-pathspecs", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, text=True, errors="surrogateescape")
    except FileNotFoundError:
        raise Failure("`git` is not on the PATH. Install version 2.38 or newer.") from None
    if done.returncode:
        raise Failure(f"`git {arguments[0]}` failed. {done.stderr.strip()}".strip())
    return done.stdout
