"""Root directories for local machines, built once from Debian's packages and then only read."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from kubewright.artifacts import debian
from kubewright.artifacts.store import this_arch
from kubewright.backends.local.machine import remove_tree
from kubewright.backends.local.process import SYSTEM_PATH
from kubewright.base.errors import Failure
from kubewright.base.files import notice
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir

BUILD_SECONDS = 3600
# Whatever a build mounts or starts ends with it.
ISOLATED = ("unshare", "--mount", "--propagation=private", "--pid", "--kill-child", "--mount-proc")


@dataclass(frozen=True)
class Recipe:
    name: str
    suite: str
    packages: tuple[str, ...]
    #: Text by absolute path, written over the installed packages.
    files: Mapping[str, str] = field(default_factory=dict)
    #: Shell lines, run last, inside the root.
    commands: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return f"{self.name}-{hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:12]}"


NODE_PACKAGES = (
    *("systemd", "systemd-sysv", "dbus", "openssh-server", "sudo", "iproute2", "procps", "curl"),
    *("ca-certificates", "netbase", "login"),
)
NODE_COMMANDS = (
    "systemctl --root=/ enable systemd-networkd.service",
    "systemctl --root=/ mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer"
    " e2scrub_reap.service fstrim.timer systemd-firstboot.service getty.target console-getty.service"
    " systemd-timesyncd.service systemd-networkd-wait-online.service",
    # With no package sources and no resolver, a node has nowhere to call.
    "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/* /etc/resolv.conf",
    "rm -f /etc/ssh/ssh_host_* /etc/hostname /etc/machine-id /var/lib/dbus/machine-id",
    "touch /etc/machine-id /etc/resolv.conf",
)

CLOUD_INIT = """\
# Any other data source would probe a metadata address.
datasource_list: [ ConfigDrive ]
manage_etc_hosts: true
system_info:
  # netplan matches on the permanent MAC address, which a veth lacks.
  network: {renderers: [networkd], activators: [networkd]}
"""


def _debian(name: str, suite: str) -> Recipe:
    return Recipe(
        name,
        suite,
        (*NODE_PACKAGES, "cloud-init"),
        {"/etc/cloud/cloud.cfg.d/99_container.cfg": CLOUD_INIT},
        (
            *NODE_COMMANDS,
            # These modules look up mirrors, compile locales, or want a disk.
            r"sed -i -E '/^ *- (apt.configure|apt.pipelining|grub.dpkg|locale|growpart|resizefs)$/d'"
            " /etc/cloud/cloud.cfg",
            "python3 -m compileall -q /usr/lib/python3 /usr/lib/python3.*",
        ),
    )


RECIPES = {recipe.name: recipe for recipe in (_debian("debian-13", "trixie"), _debian("debian-12", "bookworm"))}


def with_kernel(recipe: Recipe, arch: str | None = None) -> Recipe:
    """For a virtual machine, with what a cloud image has and a container cannot use."""
    kernel = f"linux-image-cloud-{arch or this_arch()}"
    packages = (kernel, "udev", "kmod", "apparmor", "iptables", "systemd-resolved")
    files = {
        "/etc/fstab": "/dev/vda / ext4 defaults 0 1\n",
        # Otherwise it may ask public servers.
        "/etc/systemd/resolved.conf.d/local.conf": "[Resolve]\nFallbackDNS=\nLLMNR=no\nMulticastDNS=no\n",
    }
    return replace(
        recipe,
        name=f"{recipe.name}-vm",
        packages=(*recipe.packages, *packages),
        files={**recipe.files, **files},
        commands=(
            *recipe.commands,
            "ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf",
            # These are for programs that a node lacks, and compiling them is a third of an emulated boot.
            "find /etc/apparmor.d -maxdepth 1 -type f -delete",
        ),
    )


def ensure(name: str, virtual: bool = False) -> Path:
    """The root directory of the node image of that name."""
    if name not in RECIPES:
        raise Failure(f"there is no local image named {name!r}; use {', '.join(RECIPES)} or a root directory's path")
    return build(with_kernel(RECIPES[name]) if virtual else RECIPES[name])


def build(recipe: Recipe, options: Sequence[str] = ()) -> Path:
    """The recipe's root directory, built unless the cache has it, with these options of mmdebstrap.

    Of several callers, one builds and the rest wait.
    """
    root = cache_dir().absolute() / "images" / recipe.key
    if root.is_dir():
        return root
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Failure(f"building the image {recipe.name} needs Linux and root; run it with sudo")
    with locked(root) as lock:
        if not root.is_dir():
            notice(f"Building the image {recipe.name} from Debian's packages (once)...")
            started = time.monotonic()
            # Not `replacing`: what a killed build leaves is large, and the next one must find and remove it.
            partial = root.with_name(f"{root.name}.part")
            _assemble(recipe, options, partial, root.with_name(f"{root.name}.log"), lock)
            partial.rename(root)
            notice(f"Built the image {recipe.name} in {time.monotonic() - started:.0f} s")
    return root


def _assemble(recipe: Recipe, more: Sequence[str], root: Path, log: Path, lock: int) -> None:
    # A machine that was installed before the suite's release lacks its key.
    has_key = any(Path("/usr/share/keyrings").glob(f"debian-archive-{recipe.suite}-*"))
    if not has_key or not shutil.which("mmdebstrap", path=SYSTEM_PATH):
        debian.install("mmdebstrap", "debian-archive-keyring")
    if root.exists():
        remove_tree(root)
    log.write_text("")
    what = f"building the image {recipe.name}"
    options = ["--mode=root", "--variant=apt", "--format=directory", f"--include={','.join(recipe.packages)}"]
    options += [*debian.APT_OPTIONS, "--dpkgopt=force-unsafe-io", *more]
    options += [f"--dpkgopt=path-exclude=/usr/share/{folder}/*" for folder in ("man", "locale", "info")]
    _run(what, [*ISOLATED, "mmdebstrap", *options, recipe.suite, str(root)], log, lock)
    inside = [*ISOLATED, f"--root={root}", "--wd=/"]  # So that an absolute link in the root never leads out of it.
    for path, text in recipe.files.items():
        _run(what, [*inside, "sh", "-ec", 'mkdir -p "${1%/*}"; cat >"$1"', "-", path], log, lock, text)
    _run(what, [*inside, "sh", "-euxc", "\n".join(recipe.commands)], log, lock)
    root.chmod(0o755)


def _run(what: str, command: Sequence[str], log: Path, lock: int, stdin: str = "") -> None:
    """The command holds the lock too, so that a killed caller's build never overlaps the next one."""
    environment = {key: value for key, value in os.environ.items() if key.lower().endswith("_proxy")}
    environment |= {"PATH": SYSTEM_PATH, "LC_ALL": "C.UTF-8", "DEBIAN_FRONTEND": "noninteractive"}
    with log.open("ab") as output:
        try:
            failed = subprocess.run(
                command,
                input=stdin.encode(),
                stdout=output,
                stderr=output,
                env=environment,
                umask=0o022,
                pass_fds=[lock],
                timeout=BUILD_SECONDS,
            ).returncode
        except subprocess.TimeoutExpired:
            raise Failure(f"{what} took over {BUILD_SECONDS // 60} minutes; its log is {log}") from None
    if failed:
        ending = "\n".join(log.read_text(errors="replace").splitlines()[-15:])
        raise Failure(f"{what} failed; the end of {log}:\n{ending}")
