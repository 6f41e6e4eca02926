"""Has the chosen release's own programs judge a cluster file's flags and settings. It is no step."""

import os
import posixpath
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from kubewright.artifacts import store
from kubewright.base.diagnosis import redact
from kubewright.base.errors import Failure
from kubewright.catalog import versions
from kubewright.render import host, readers
from kubewright.spec import flag_files, loader
from kubewright.spec.flags import PROGRAMS
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import PoolFile
from kubewright.spec.problems import Key, Report, quoted
from kubewright.spec.record import recorded
from kubewright.steps import dry_run, dry_run_containerd, dry_run_dns, stand_in, trial_settings

#: A plugin fails without its configuration, so they are left out together.
GOES_WITH = {"admission-control-config-file": "enable-admission-plugins"}
LONGEST_COMPLAINT = 400
_NO_FILE = re.compile(r"(/[^\s\"':]+)\"?(?:: no such file| does not exist|, Err:0x2\b)")


def load(
    source: Path | Mapping[str, object],
    default_name: str | None = None,
    *,
    read_files: bool,
    applied: Mapping[str, Any] | None = None,
    running: loader.Running | None = None,
    not_judged: Callable[[str], None] = lambda why: None,
    published: loader.Published | None = None,
) -> Spec:
    """As `spec.load`, and refuses what the programs would.

    Without `read_files`, the cluster file may be anyone's: the programs get no file that it names, and do not come
    from a place that it chose. What is as in `applied`, the state's record of the file, is not judged again.
    """
    judge = partial(_judge, read_files=read_files, applied=applied or {}, not_judged=not_judged)
    if isinstance(source, Path):
        return loader.load(source, default_name, judge, running, published=published)
    return loader.from_mapping(source, default_name or "", more_rules=judge, running=running, published=published)


@dataclass(frozen=True)
class Trial:
    """One program of one pool."""

    spec: Spec
    program: str
    pool: str
    read_files: bool
    settings: dict[Key, object]
    #: Those that have been refused already.
    left_out: tuple[Key, ...] = ()
    with_secrets: bool = True

    def without(self, key: Key) -> "Trial":
        gone = (key, (*key[:-1], GOES_WITH.get(str(key[-1]), "")))
        kept = {each: value for each, value in self.settings.items() if each not in gone}
        return replace(self, settings=kept, left_out=(*self.left_out, key))

    def complaints(self, binary: Path) -> list[str]:
        spec = trial_settings.only(self.spec, self.settings)
        if self.program == "coredns":
            return dry_run_dns.complaints(binary, spec)
        own = _files_of(spec, self.pool, self.program) if self.read_files else []
        given = {file.path: flag_files.content(file) for file in own if self.with_secrets or not file.secret}
        flags, files = stand_in.unit(spec if self.read_files else _without_files(spec), self.pool, self.program)
        if self.program == "containerd":
            return dry_run_containerd.complaints(binary, files)
        said = dry_run.complaints(binary, flags, files | given)
        return [text for text in said if not self._is_withheld(text)]

    def _is_withheld(self, complaint: str) -> bool:
        """The program stopped at a file that a node has, or may have. What it had read by then has passed."""
        missing = _NO_FILE.search(complaint)
        return bool(missing and (not self.read_files or flag_files.may_exist(self.spec, self.pool, missing[1])))


def _judge(
    spec: Spec, report: Report, *, read_files: bool, applied: Mapping[str, Any], not_judged: Callable[[str], None]
) -> None:
    mirror, bundle = spec.artifacts.mirror, spec.artifacts.bundle
    if bundle and os.path.exists(bundle):
        _check_bundle(spec, bundle, report)
    if not all(map(report.sound, [("network",), ("artifacts",), ("kubernetes", "version")])):
        return
    if not read_files and (bundle or mirror != applied.get("artifacts", {}).get("mirror")):
        return
    sources = store.Sources(mirror, bundle, trusted_cas=spec.trusted_cas)
    if not (trials := list(_trials(spec, report, read_files, applied))):
        return
    why: dict[str, str] = {}
    try:
        if sys.platform != "linux":
            raise Failure("they run on Linux only")
        binaries = {name: _binary(spec, name, sources) for name in dict.fromkeys(trial.program for trial in trials)}
    except (Failure, OSError) as failure:
        why = dict.fromkeys((trial.program for trial in trials), str(failure).partition("\n")[0])
    else:
        with ThreadPoolExecutor(4) as threads:
            runs = [(trial, threads.submit(list, _refusals(trial, binaries[trial.program]))) for trial in trials]
        refused: dict[Key, str] = {}
        for trial, run in runs:
            try:
                for key, message in run.result():
                    # Every program would say the same of a feature gate.
                    if refused.setdefault(key, trial.program) == trial.program:
                        report.add(key, message)
            except dry_run.CannotRun as failure:
                why[trial.program] = str(failure)
    if why:
        reason = next(iter(why.values()))
        not_judged(f"the settings of {', '.join(_release(spec, name) for name in why)} were not tried: {reason}")


def _artifact(spec: Spec, program: str) -> versions.Artifact:
    return versions.artifact("coredns-image" if program == "coredns" else program, spec.kubernetes.version)


def _release(spec: Spec, program: str) -> str:
    return f"{program} {_artifact(spec, program).version}"


def _binary(spec: Spec, program: str, sources: store.Sources) -> Path:
    artifact = _artifact(spec, program)
    found = store.plain(artifact, store.this_arch(), sources, artifact.files[0])
    return dry_run_dns.program_of(found) if artifact.is_image else found


def need_bundle(spec: Spec) -> None:
    """Only a run that fills a machine needs it, and should not make the machine first."""
    if (bundle := spec.artifacts.bundle) and not bundle.exists():
        raise Failure(f"artifacts.bundle: {quoted(bundle)} does not exist, write it with `kubewright bundle`")


def _check_bundle(spec: Spec, path: Path, report: Report) -> None:
    from kubewright.artifacts import bundle

    try:
        held = {member.version for member in bundle.members(path) if member.name == "kubelet"}
    except Failure:
        fix = "name a file that this release's `kubewright bundle` wrote, and copy it again if it is one"
        report.add(("artifacts", "bundle"), f"{quoted(path)} cannot be read as a bundle, {fix}")
        return
    if spec.kubernetes.version not in held and report.sound(("kubernetes", "version")):
        cause = f"{quoted(path)} lacks Kubernetes {spec.kubernetes.version}"
        # `bundle` reads no state, so it cannot know which release the stack keeps.
        first = "" if report.given(("kubernetes", "version")) else "name that in `kubernetes.version` and "
        report.add(("artifacts", "bundle"), f"{cause}, {first}write it again with `kubewright bundle`")


def _trials(spec: Spec, report: Report, read_files: bool, applied: Mapping[str, Any]) -> Iterator[Trial]:
    now, seen = recorded(spec) if applied else None, []
    for pool, node in {node.pool: node for node in spec.nodes}.items():
        for program in trial_settings.programs(node):
            trial = Trial(spec, program, pool, read_files, dict(trial_settings.of(spec, pool, program)))
            trial = reduce(Trial.without, [key for key in trial.settings if not report.sound(key)], trial)
            if not trial.settings or (program in PROGRAMS and not report.sound(("pools", pool, "files"))):
                continue
            reads = (program, trial.settings, _files_of(spec, pool, program))
            inputs = partial(trial_settings.inputs, pool=pool, program=program)
            if reads not in seen and not (now and inputs(now) == inputs(applied)):
                seen.append(reads)
                yield trial


def _files_of(spec: Spec, name: str, program: str) -> list[PoolFile]:
    """Those of the pool that a program of the control plane reads."""
    if program not in PROGRAMS:
        return []
    pool = spec.pools[name]
    read = readers.read_by(f"{program}.service", spec, pool, host.pool_files(pool, False) + host.pool_files(pool, True))
    return [file for file in pool.files if file.path in read]


def _without_files(spec: Spec) -> Spec:
    oidc = spec.kubernetes.oidc and replace(spec.kubernetes.oidc, ca_file=None)
    return replace(spec, kubernetes=replace(spec.kubernetes, oidc=oidc, audit_policy=None))


def _refusals(trial: Trial, binary: Path) -> Iterator[tuple[Key, str]]:
    said = trial.complaints(binary)
    while said:
        key, after = _culprit(trial, binary, said)
        words = [text for text in said if text not in after]
        # One that speaks of a key that was left out may be no more than the result of that.
        if own := [text for text in words if not any(_names(text, each) for each in trial.left_out)]:
            yield key, _message(trial, binary, key, own)
        trial, said = trial.without(key), after


def _culprit(trial: Trial, binary: Path, said: Sequence[str]) -> tuple[Key, list[str]]:
    """A key without which a complaint goes, and the complaints that are then left."""
    text = " ".join(said)

    def suspicion(key: Key) -> tuple[bool, ...]:
        named, value = _names(text, key), re.escape(str(trial.settings[key]))
        return (
            named and len(key) > 2,
            key[-1] in GOES_WITH,
            bool(re.search(rf"(?<![\w-]){value}(?![\w-])", text)),
            named,
        )

    others = []
    for key in sorted(trial.settings, key=suspicion, reverse=True):
        after = trial.without(key).complaints(binary)
        if set(said) - set(after):
            # A new complaint may come from the lack of this key, and only hide the old one.
            if _names(text, key) or set(after) <= set(said):
                return key, after
            others.append((key, after))
    if others:
        return others[0]
    if bare := replace(trial, settings={}).complaints(binary):
        raise dry_run.CannotRun(f"it fails here even without them ({bare[0][:LONGEST_COMPLAINT]})")
    return next(iter(trial.settings)), list(said)  # Several keys cause it, so it goes with the last of them.


def _names(complaint: str, key: Key) -> bool:
    """`feature-gates` is also named by "feature gate", and `tlsMinVersion` by "--tls-min-version"."""
    letters = re.sub("[^a-z0-9]", "", str(key[-1]).lower()).removesuffix("s")
    return bool(re.search(rf"(?<![a-z0-9]){'[ ._-]?'.join(letters)}s?(?![a-z0-9])", complaint.lower()))


def _message(trial: Trial, binary: Path, key: Key, said: list[str]) -> str:
    who = f"is refused by {_release(trial.spec, trial.program)}"
    secret = [file.path for file in _files_of(trial.spec, trial.pool, trial.program) if file.secret]
    if secret and not set(said) <= set(replace(trial, with_secrets=False).complaints(binary)):
        return f"{who} in words that may quote a secret file, correct it or {' or '.join(map(quoted, secret))}"
    text = redact("; ".join(said))
    if missing := _NO_FILE.search(text):
        return flag_files.missing(trial.pool, posixpath.normpath(missing[1]))
    if len(text) > LONGEST_COMPLAINT:
        text = f"{text[: LONGEST_COMPLAINT // 2]} ... {text[-LONGEST_COMPLAINT // 2 :]}"
    return f"{who} ({''.join(filter(str.isprintable, text))}), correct it or remove it"
