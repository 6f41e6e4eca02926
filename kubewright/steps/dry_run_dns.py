"""Runs CoreDNS with a cluster file's Corefile on the operator's machine, and asks it for a name of the cluster.

A second server in the same process stands in for the API and for every resolver, so no query leaves the machine.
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
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kubewright.base.files import replacing
from kubewright.render import corefile
from kubewright.spec.corefile import RESERVED, Block, parse, zones
from kubewright.spec.model import Spec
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
        with tempfile.TemporaryDirectory(prefix="kubewright-") as root, socket.socket() as one, socket.socket() as two:
            for each in (one, two):  # Held for CoreDNS, which binds them too.
                each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
                each.bind(("127.0.0.1", 0))
            port, stand_in = one.getsockname()[1], two.getsockname()[1]
            Path(root, "Corefile").write_text(_corefile(spec, name, port, stand_in), encoding="utf-8")
            answer, said = _run(binary, Path(root), name, port)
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


def _corefile(spec: Spec, name: str, port: int, stand_in: int) -> str:
    domain, there = spec.kubernetes.cluster_domain, f"127.0.0.1:{stand_in}"

    def plugins(server: Block) -> tuple[Block, ...]:
        kept = (each for each in server.body or () if each.name not in RESERVED)
        return tuple(replace(it, words=(*it.words[:2], there)) if it.name == "forward" else it for it in kept)

    main, *others = corefile.servers(spec.dns, domain)
    # Of the plugins that a file may use, only `forward` comes after `kubernetes`. So the first can take its place.
    blocks = [Block((f".:{port}",), (Block(("forward", domain, there)), *plugins(main)))]
    blocks += [Block(tuple(f"{zone}:{port}" for zone in zones(each)), plugins(each)) for each in others]
    return corefile.text([*blocks, *parse(f".:{stand_in} {{\nhosts none {{\n{ADDRESS} {name}\n}}\n}}")])


def _run(binary: Path, root: Path, name: str, port: int) -> tuple[bytes | None, str]:
    """Its answer, or what it said as it ended."""
    labels = b"".join(bytes([len(label)]) + label.encode() for label in (*name.split("."), ""))
    query = struct.pack("!6H", 1, 0x0100, 1, 0, 0, 0) + labels + struct.pack("!2H", 1, 1)
    log, deadline = root / "log", time.monotonic() + SECONDS
    with (
        log.open("wb") as file,
        subprocess.Popen(
            [binary, "-conf", "Corefile"], cwd=root, env={}, stdin=subprocess.DEVNULL, stdout=file, stderr=file
        ) as process,
        socket.socket(type=socket.SOCK_DGRAM) as client,
    ):
        try:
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
        finally:
            process.kill()
