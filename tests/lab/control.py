"""Starts and ends the lab. A machine has one, shared by every checkout."""

import hashlib
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from pathlib import Path

import kubewright
from kubewright.backends.local.machine import remove_tree
from kubewright.backends.local.process import run
from kubewright.base.errors import Failure
from kubewright.base.files import replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir
from kubewright.scaffold import programs
from tests.lab import access, images
from tests.lab.sandbox import Sandbox
from tests.lab.waiting import failure, wait_for

CODE = Path(__file__).resolve().parent
#: Holds clouds.yaml and run.
ACCESS = CODE.parent.parent / ".lab"
SANDBOX = Sandbox(Path("/var/lib/kubewright-lab"), "lab")
NETNS = SANDBOX.netns

HOST_PACKAGES = {"ip": "iproute2", "nsenter": "util-linux", "pivot_root": "util-linux", "mount": "mount"}
# The files that decide what the seeded data holds.
SEED_FILES = ("facts.py", "inside/seed.py", "inside/migrations.py")
# Each service has a shorter deadline of its own.
START_SECONDS = 3600


def running() -> bool:
    return SANDBOX.init() is not None and (SANDBOX.shared / "ready").exists()


def trouble() -> str | None:
    """The first service that failed, with the end of its log."""
    report = SANDBOX.shared / "failure"
    return f"{report.read_text()}\nAll logs are in {logs()}" if report.exists() else None


def logs() -> Path:
    """They stay until the next start."""
    return cache_dir().absolute() / "lab" / "log"


def profile() -> str | None:
    return (SANDBOX.shared / "ready").read_text() if running() else None


def up(wanted: str = "plain") -> None:
    """Returns once the cloud answers. A lab that runs already is left as it is."""
    with _alone():
        if profile() not in (None, wanted):
            raise Failure(f"the lab runs with the profile {profile()}; end it first, with `make lab-down`")
        if not running():
            SANDBOX.destroy()
            try:
                _start_empty(wanted)
            except BaseException:
                SANDBOX.destroy()
                raise
        if report := trouble():
            raise Failure(f"the lab is broken; start it anew with `make lab-down lab`. {report}")
        access.write(ACCESS, NETNS, (SANDBOX.shared / "tls" / "ca.crt").read_text(), wanted)


def down() -> None:
    """Ends the lab and its servers, and forgets all that was made in it."""
    with _alone():
        SANDBOX.destroy()
        access.remove(ACCESS)


def require_root() -> None:
    if sys.platform != "linux" or os.geteuid() != 0:
        raise Failure("the lab needs Linux and root; run it with sudo")


def _alone() -> AbstractContextManager[int]:
    require_root()
    return locked(Path("/run/kubewright-lab"))


def _start_empty(wanted: str) -> None:
    programs.require(HOST_PACKAGES)
    with ThreadPoolExecutor(1) as builder:
        building = builder.submit(images.control_plane)
        guests = images.guests()
        root = building.result()

    digest = hashlib.sha256(root.name.encode() + b"".join((CODE / name).read_bytes() for name in SEED_FILES))
    pristine = logs().with_name(f"data-{digest.hexdigest()[:12]}")
    if not pristine.exists():
        print("Creating the lab's databases (once)...", file=sys.stderr)
        SANDBOX.prepare()
        _boot("seed", root, guests)
        SANDBOX.stop()
        for old in pristine.parent.glob("data-*"):
            remove_tree(old)
        with replacing(pristine) as draft:
            run("cp", "--archive", SANDBOX.shared / "data", draft)
        SANDBOX.destroy()

    print("Starting the lab...", file=sys.stderr)
    SANDBOX.prepare()
    run("cp", "--archive", pristine, SANDBOX.shared / "data")
    _boot(wanted, root, guests)


def _boot(mode: str, root: Path, guests: dict[str, Path]) -> None:
    if logs().exists():
        remove_tree(logs())
    logs().mkdir(parents=True)
    log = logs() / "lab.log"
    package = Path(kubewright.__file__).resolve().parent
    arguments: list[str | Path] = [SANDBOX.directory, root, logs(), package, CODE, mode]
    SANDBOX.start(["sh", CODE / "enter.sh", *arguments, *(f"{name}={path}" for name, path in guests.items())], log)

    with log.open(errors="replace") as progress:

        def ready() -> bool:
            alive = SANDBOX.init() is not None  # Asked first: the lab reports, then ends.
            print(progress.read(), end="", file=sys.stderr, flush=True)
            if (SANDBOX.shared / "ready").exists():
                return True
            if report := trouble():
                raise Failure(f"the lab did not start: {report}")
            if not alive:
                raise failure("the lab ended as it started", log)
            return False

        wait_for("the lab", ready, START_SECONDS, log)
