"""Runs CoreDNS with a cluster file's Corefile on the operator's machine, and asks it for a name of the cluster.

A second server in the same process stands in for the API and for every resolver, so no query leaves the machine.
None reaches it from outside: upstream's build binds to loopback, and the offline one, which lacks the plugin `bind`,
runs in a network namespace of its own.
"""

import json
import re
import shutil
import socket
import struct
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from kubewright.base.files import replacing
from kubewright.render import corefile
from kubewright.spec.corefile import RESERVED, Block, parse, zones
from kubewright.spec.model import Spec
from kubewright.steps import private_network
from kubewright.steps.dry_run import SECONDS, CannotRun
from kubewright.steps.stand_in import ADDRESS


def program_of(image: Path) -> Path:
    """The one program that the image holds, unpacked beside it."""
    target = image.with_name("coredns")
    if target.exists():
        return target
    with tarfile.open(image) as archive:

        def blob(descriptor: dict[str, str]) -> str:
            return f"blobs/{descriptor['digest'].replace(':', '/')}"

        def read(name: str) -> dict[str, list[dict[str, str]]]:
            return dict(json.load(archive.extractfile(name)))  # type: ignore[arg-type]

        (layer,) = read(blob(read("index.json")["manifests"][0]))["layers"]
        with tarfile.open(fileobj=archive.extractfile(blob(layer))) as files, replacing(target) as partial:
            program = files.extractfile(target.name)
            assert program
            with partial.open("wb") as file:
                shutil.copyfileobj(program, file)
            partial.chmod(0o755)
    return target


def complaints(binary: Path, spec: Spec) -> list[str]:
    name = f"kubernetes.default.svc.{spec.kubernetes.cluster_domain}"
    try:
        binds = _has_bind(binary)
        with tempfile.TemporaryDirectory(prefix="kubewright-") as root, socket.socket() as one, socket.socket() as two:
            for each in (one, two):  # Held for CoreDNS, which binds them too.
                each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                each.bind(("127.0.0.1", 0))
            port, stand_in = one.getsockname()[1], two.getsockname()[1]
            Path(root, "Corefile").write_text(_corefile(spec, name, port, stand_in, binds), encoding="utf-8")
            answer, said = _run(binary, Path(root), name, port, binds)
    except OSError as error:
        raise CannotRun(f"it does not run here ({error.strerror})") from None
    if answer is not None:
        return [] if answer.endswith(socket.inet_aton(ADDRESS)) else [f"pods could no longer look up {name}"]
    if "address already in use" in said:
        raise CannotRun("its port was taken")
    lines = [
        line for line in said.splitlines() if line.strip() and not line.startswith(("[INFO]", "[WARNING]", "maxp"))
    ]
    # The line's number is of the Corefile that was tried.
    return [re.sub(r"Corefile:\d+ - (?:Error during parsing: )?", "", lines[0]) if lines else "it ends at once"]


def _has_bind(binary: Path) -> bool:
    listed = subprocess.run([binary, "-plugins"], env={}, stdin=subprocess.DEVNULL, capture_output=True).stdout
    return bool(re.search(rb"\bbind$", listed, re.MULTILINE))


def _corefile(spec: Spec, name: str, port: int, stand_in: int, binds: bool) -> str:
    domain, there = spec.kubernetes.cluster_domain, f"127.0.0.1:{stand_in}"

    def plugins(server: Block) -> tuple[Block, ...]:
        kept = (each for each in server.body or () if each.name not in RESERVED)
        return tuple(replace(it, words=(*it.words[:2], there)) if it.name == "forward" else it for it in kept)

    main, *others = corefile.servers(spec.dns, domain)
    # Of the plugins that a file may use, only `forward` comes after `kubernetes`. So the first can take its place.
    blocks = [Block((f".:{port}",), (Block(("forward", domain, there)), *plugins(main)))]
    blocks += [Block(tuple(f"{zone}:{port}" for zone in zones(each)), plugins(each)) for each in others]
    blocks += parse(f".:{stand_in} {{\nhosts none {{\n{ADDRESS} {name}\n}}\n}}")
    loopback = parse("bind 127.0.0.1") if binds else ()
    return corefile.text([replace(each, body=(*loopback, *(each.body or ()))) for each in blocks])


@contextmanager
def _started(binary: Path, log: Path, binds: bool) -> Iterator[tuple[subprocess.Popen[bytes], socket.socket]]:
    """With a socket that reaches it."""
    command = [str(binary), "-conf", "Corefile"]
    ours, theirs = socket.socketpair()
    with ours:
        with theirs, log.open("wb") as file:
            process = subprocess.Popen(
                command if binds else private_network.command(theirs, *command),
                cwd=log.parent,
                env={},
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                pass_fds=[theirs.fileno()],
            )
        try:
            ours.settimeout(SECONDS)
            client = socket.socket(type=socket.SOCK_DGRAM) if binds else private_network.receive(ours)
            if not client:
                raise CannotRun("its offline build needs a network namespace, which this machine does not allow")
            with client:
                yield process, client
        finally:
            process.kill()
            process.wait()


def _run(binary: Path, root: Path, name: str, port: int, binds: bool) -> tuple[bytes | None, str]:
    """Its answer, or what it said as it ended."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in (*name.split("."), ""))
    query = struct.pack("!6H", 1, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!2H", 1, 1)
    log, deadline = root / "log", time.monotonic() + SECONDS
    with _started(binary, log, binds) as (process, client):
        client.settimeout(5)
        while process.poll() is None:
            if time.monotonic() > deadline:
                raise CannotRun("it gave no answer in time")
            if "CoreDNS-" in log.read_text(errors="replace"):  # It names itself once all its servers listen.
                client.sendto(query, ("127.0.0.1", port))
                with suppress(TimeoutError):
                    return client.recv(4096), ""
            time.sleep(0.02)
        if process.returncode < 0:
            raise CannotRun("it was killed")
        return None, log.read_text(errors="replace")
