"""Sends a node the binaries and images that it lacks. Nothing that runs is touched."""

import contextlib
import gzip
import shutil
from collections.abc import Mapping
from pathlib import Path

from kubewright.artifacts import store
from kubewright.artifacts.entry import Damaged
from kubewright.backends.local.site import shared_folder
from kubewright.base import layout
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.files import file_digest, link_or_copy, replacing
from kubewright.base.locks import locked
from kubewright.catalog import versions
from kubewright.catalog.versions import Artifact, extra_image
from kubewright.remote.shell import Shell
from kubewright.state.records import HostSetup
from kubewright.steps.neighbours import Neighbours

#: What makes each program say its version.
VERSION_ARGUMENTS = {
    "containerd": ["--version"],
    "crictl": ["--version"],
    "etcd": ["--version"],
    "helm": ["version"],
    "kube-apiserver": ["--version"],
    "kube-controller-manager": ["--version"],
    "kube-proxy": ["--version"],
    "kube-scheduler": ["--version"],
    "kubectl": ["version", "--client"],
    "kubelet": ["--version"],
    "runc": ["--version"],
}
WORTH_SHARING = 2 << 20
#: The status of install-agent.sh for that.
ARRIVED_DAMAGED = 65


def install(shell: Shell, arch: str, setup: HostSetup, neighbours: Neighbours | None = None) -> None:
    assert setup.binaries
    sources = store.Sources.from_json(setup.binaries.sources)
    shared = shared_folder(setup.site) if setup.site and not setup.virtual else None
    artifacts = [*obtainable(setup.binaries.artifacts), *map(extra_image, setup.binaries.images)]
    blobs = [(artifact, blob) for artifact in artifacts for blob in store.fetch(artifact, arch, sources)]
    agent, binary = next((artifact, blob) for artifact, blob in blobs if artifact.name == "agent")
    wanted = [
        {
            "artifact": artifact.folder_on_nodes(sources.suffix),
            "path": blob.path,
            "mode": blob.mode,
            "sha256": blob.sha256,
            "size": blob.size,
            "sent": blob.compressed.stat().st_size,
            "shared": _share(artifact, blob, arch, sources, shared),
            "keep": neighbours is not None,
            "version": artifact.version,
            "version_args": VERSION_ARGUMENTS.get(blob.path),
        }
        for artifact, blob in blobs
    ]
    try:
        path = f"{layout.STORE}/{agent.directory}/{binary.path}"
        if _share(agent, binary, arch, sources, shared):
            shell.script("install-agent.sh", path, binary.sha256, f"{layout.SHARED}/{binary.sha256}/{binary.path}")
        else:
            program = _gzipped(store.plain(agent, arch, sources, binary.path))
            shell.script("install-agent.sh", path, binary.sha256, stdin=program)
        with neighbours or contextlib.nullcontext():
            with shell.conversation("receive") as node:
                missing = node.ask(wanted)
                missing = neighbours.fetch(node, wanted, missing) if neighbours else missing
                node.to.write(b"null\n")
                for index in missing:
                    with blobs[index][1].compressed.open("rb") as compressed:
                        shutil.copyfileobj(compressed, node.to, 1 << 20)
            if neighbours:
                neighbours.offer(wanted)
    except Diagnosis as fault:
        for artifact in artifacts:
            named = artifact.folder_on_nodes(sources.suffix) == fault.artifact
            if named or (artifact, fault.status) == (agent, ARRIVED_DAMAGED):
                store.discard(artifact, arch)
        raise


def _gzipped(file: Path) -> bytes:
    """Every node gets the agent from here, and until then it can unpack nothing better."""
    with locked(packed := file.with_name(f"{file.name}.gz")):
        if not packed.exists():
            with replacing(packed) as draft:
                draft.write_bytes(gzip.compress(file.read_bytes(), compresslevel=6))
    return packed.read_bytes()


def obtainable(recorded: Mapping[str, str]) -> list[Artifact]:
    """`repair` may name an earlier release's own programs. Building those would put today's code under their names.

    The node keeps the ones that it runs, and steps use today's agent.
    """
    today = {name: versions.artifact(name, "").version for name in versions.OWN}
    wanted = {**recorded, "agent": today["agent"]}
    return [Artifact(name, version) for name, version in wanted.items() if today.get(name, version) == version]


def _share(artifact: Artifact, blob: store.Blob, arch: str, sources: store.Sources, folder: Path | None) -> bool:
    """All local containers read this one file, so it is hashed here for all, and again whenever it has been written."""
    if not folder or blob.size <= WORTH_SHARING:
        return False
    shared = Path(folder, blob.sha256, Path(blob.path).name)
    verified = shared.with_name(f".{shared.name}.verified")
    with locked(shared):
        if not shared.exists():
            with replacing(shared) as draft:
                link_or_copy(store.plain(artifact, arch, sources, blob.path), draft)
        seen = shared.stat()
        state = f"{seen.st_ino} {seen.st_size} {seen.st_mtime_ns}"
        if not verified.exists() or verified.read_text() != state:
            if file_digest(shared) != blob.sha256:
                shared.unlink()
                raise store.damaged_in_cache(artifact, arch, Damaged(f"{blob.path} has another hash"))
            verified.write_text(state)
    return True
