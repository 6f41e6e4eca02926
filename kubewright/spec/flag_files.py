"""The files on a controller that the control plane's flags name."""

import posixpath
from typing import Any

from kubewright.base import layout
from kubewright.spec.flags import PROGRAMS
from kubewright.spec.model import Spec
from kubewright.spec.pool_keys import PoolFile
from kubewright.spec.problems import Report, quoted
from kubewright.spec.resolve import LOCAL_IMAGES

_READ = ("-file", "config", "-filepath-nfs", "-filepath-hostpath")
_WRITTEN = ("-path", "-dir", "write-config-to")
#: What any image may have.
_OF_THE_SYSTEM = ("/dev/", "/etc/ssl/", "/usr/share/")


def names_path(flag: str) -> bool:
    return flag != "runtime-config" and flag.endswith((*_READ, *_WRITTEN, "tls-sni-cert-key"))


def read_by(flag: str, value: str) -> list[str]:
    if flag == "tls-sni-cert-key":
        paths = value.partition(":")[0].split(",")
    else:
        paths = [value] if names_path(flag) and flag.endswith(_READ) else []
    return ["/" + posixpath.normpath(f"/{path}").lstrip("/") for path in paths if path]


def content(file: PoolFile) -> bytes:
    return file.source.read_bytes() if file.source else (file.content or "").encode()


def parsed(spec: Spec, flag: str, value: str) -> list[dict[str, Any]]:
    """The YAML file that a flag names, of each pool of controllers that has it in a form that can be read."""
    import yaml

    found = []
    for pool in _controller_pools(spec):
        for file in (file for file in spec.pools[pool].files if file.path in read_by(flag, value)):
            try:
                found.append(yaml.safe_load(content(file)))
            except (yaml.YAMLError, ValueError, RecursionError):
                continue
    return [each for each in found if isinstance(each, dict)]


def may_exist(spec: Spec, name: str, path: str) -> bool:
    """Whether the pool's machines may have a file that is none of the control plane's own."""
    pool = spec.pools[name]
    if path.startswith((*_OF_THE_SYSTEM, f"{layout.PKI}/etcd/")) or any(file.path == path for file in pool.files):
        return True
    if pool.before_join:
        return True
    if any(file.path == path for other in spec.pools.values() for file in other.files):
        return False
    stock = bool(spec.local and pool.image in LOCAL_IMAGES)
    return not stock and (bool(spec.ssh) or not path.startswith(f"{layout.KUBERNETES}/"))


def missing(pool: str, path: str) -> str:
    where = f" under a path outside {layout.KUBERNETES}" if path.startswith(f"{layout.KUBERNETES}/") else ""
    return f"needs {quoted(path)} which nothing puts on the controllers, add it to `pools.{pool}.files`{where}"


def check(spec: Spec, report: Report) -> None:
    for section in PROGRAMS.values():
        for flag, value in getattr(spec.kubernetes, section).items():
            # Which of those under /etc/kubernetes exist shows when the program is tried with them.
            paths = [path for path in read_by(flag, value) if not path.startswith(f"{layout.KUBERNETES}/")]
            for pool in _controller_pools(spec):
                absent = [path for path in paths if not may_exist(spec, pool, path)]
                if absent and report.read(("pools", pool)):
                    report.add(("kubernetes", section, flag), missing(pool, absent[0]))


def _controller_pools(spec: Spec) -> list[str]:
    return [name for name, pool in spec.pools.items() if pool.role == "control-plane"]
