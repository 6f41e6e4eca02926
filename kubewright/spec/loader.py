"""File → tree → typed values → resolved spec, with every problem of every stage in one error."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from kubewright.spec import (
    addons,
    adoption,
    backends,
    dns,
    flag_files,
    flag_rules,
    kubelet,
    kubelet_rules,
    pool_file,
    pool_stacks,
    pools,
    program_rules,
    ranges,
    tree,
    values,
)
from kubewright.spec.binding import Binder
from kubewright.spec.layers import Admit, Layers
from kubewright.spec.model import Spec
from kubewright.spec.problems import Key, Report, SpecError
from kubewright.spec.resolve import resolve

#: Rules of a higher layer. They see a spec that may have problems already.
Rules = Callable[[Spec, Report], None]
#: The version of Kubernetes that the stack runs, if any. It is asked only for a file that names none.
Running = Callable[[], str | None]
#: Asks the cluster for the settings that it has published for the pool of a pool's file.
Published = Callable[[Spec], Mapping[str, object]]


def load(
    path: Path,
    default_name: str | None = None,
    more_rules: Rules | None = None,
    running: Running | None = None,
    admit: Admit | None = None,
    published: Published | None = None,
) -> Spec:
    """Reads a cluster file. Without `name` or a default, the cluster is named after the file."""
    report = Report(str(path))
    layers = Layers(report, path.parent.resolve(), admit)
    root = layers.merged(layers.read(path, str(path)), path)
    return _build(root, default_name or _named_after(path), layers, report, more_rules, running, published)


def bases(path: Path) -> tuple[Path, ...]:
    """The files that it builds on, as far as its errors let them be found."""
    layers = Layers(Report(str(path)), path.parent.resolve())
    with contextlib.suppress(SpecError):
        layers.merged(layers.read(path, str(path)), path)
    return layers.bases


def from_mapping(
    data: Mapping[str, object],
    default_name: str,
    file: str = "<mapping>",
    more_rules: Rules | None = None,
    running: Running | None = None,
    published: Published | None = None,
) -> Spec:
    """Reads Python values that have a cluster file's shape. Relative paths start at the working directory."""
    report = Report(file, has_lines=False)
    layers = Layers(report, Path.cwd())
    root = layers.merged(tree.from_python(data, report))
    return _build(root, default_name, layers, report, more_rules, running, published)


def _build(
    root: tree.Value,
    default_name: str,
    layers: Layers,
    report: Report,
    more_rules: Rules | None,
    running: Running | None,
    published: Published | None,
) -> Spec:
    spec = Binder(report, layers.folder).section(Spec, root, ())
    spec = replace(spec, extends=layers.bases, origins=report.origins())
    if spec.cluster:
        spec = _of_pool(spec, report, published)
    else:
        spec = replace(spec, name=spec.name or _name(default_name, report))
    if running and not report.given(("kubernetes", "version")) and (version := running()):
        spec = replace(spec, kubernetes=replace(spec.kubernetes, version=version))
    pools.check_total(spec, report)
    spec = resolve(spec)
    if back_end := backends.chosen(spec, report):
        backends.check(spec, back_end, report)
    pools.check(spec, back_end, report)
    if published or not spec.cluster:
        ranges.check(spec, report)
    if not spec.cluster:
        addons.check(spec, back_end, report)
        pool_stacks.check(spec, report)
    adoption.check(spec, back_end, report)
    _check_pairs(spec, report)
    _check_rotation(spec, report)
    _check_kubelet_release(spec, report)
    kubelet_rules.check(spec, report)
    flag_rules.check(spec, report)
    flag_files.check(spec, report)
    program_rules.check(spec, report)
    dns.check(spec, report)
    if more_rules:
        more_rules(spec, report)
    report.raise_if_any()
    return spec


def _of_pool(spec: Spec, report: Report, published: Published | None) -> Spec:
    pool_file.check(spec, report)
    if not published:
        return pool_file.alone(spec)
    backends.chosen(spec, report)
    report.raise_if_any()  # The cluster is asked only for a file that says which pool it is.
    return pool_file.within(spec, published(spec), report)


def _named_after(path: Path) -> str:
    """Only config/<stack>.yaml tells the stack's name. Any other file may be called anything."""
    try:
        return values.name(path.stem)
    except ValueError:
        return path.stem if path.absolute().parent.name == "config" else "cluster"


def _name(default: str, report: Report) -> str:
    try:
        return values.name(default)
    except ValueError as error:
        if report.read(("name",)):
            report.refuse(("name",), f"is not set and its default {error}, in a `name:` key")
        return "NAME"


def _check_kubelet_release(spec: Spec, report: Report) -> None:
    version = spec.kubernetes.version
    places: dict[Key, Mapping[str, object]] = {("kubernetes",): spec.kubernetes.kubelet}
    places |= {("pools", name): pool.kubelet for name, pool in spec.pools.items()}
    for key, settings in places.items():
        for name in settings:
            since = kubelet.SINCE.get(name, 0)
            if since > spec.kubernetes.minor and report.read(("kubernetes", "version")):
                report.add((*key, "kubelet", name), f"would be ignored by {version}, remove it until you run 1.{since}")


def _check_pairs(spec: Spec, report: Report) -> None:
    for host, registry in spec.registries.items():
        key = ("registries", host)
        if bool(registry.username) != bool(registry.password_env) and report.read(key):
            report.add(key, "has half a login, give both `username` and `password_env`")
    if spec.protect and spec.ttl:
        report.add(("ttl",), "contradicts `protect`, keep one of them")
    if spec.proxy and not (spec.proxy.http or spec.proxy.https) and report.read(("proxy",)):
        report.add(("proxy",), "names no proxy, set `http` or `https`, or remove the section")


def _check_rotation(spec: Spec, report: Report) -> None:
    for name, turnover in vars(spec.rotation).items():
        key = ("rotation", name)
        if turnover.generation == 1 and turnover.step != "drop" and report.read((*key, "generation")):
            report.add(key, "has a step and no new generation, add `generation: 2`")
    if spec.ssh and spec.rotation.ssh_key.generation > 1:
        report.add(
            ("rotation", "ssh_key"), "does not apply to existing hosts, whose key is yours, change `ssh.key_file`"
        )
