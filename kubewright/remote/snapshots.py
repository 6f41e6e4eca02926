"""Getting snapshots off etcd members: new ones, and those that they keep on their disks."""

import contextlib
import json
import secrets
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from kubewright.base import layout, snapshot
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.base.files import file_digest, replacing
from kubewright.remote import etcd
from kubewright.remote.shell import Shell

FOLDER = f"{layout.STATE}/backups"
#: Left free on a survivor, whose etcd may write to the same disk.
SPARE_BYTES = 1 << 30
#: The machine is off, or was installed anew.
GONE = ("ssh-unreachable", "host-key-mismatch")


class NotStarted(Failure):
    """etcd holds no cluster yet."""


@dataclass(frozen=True)
class Stored:
    #: By path in the folder.
    sizes: dict[str, int]
    free_bytes: int


@dataclass(frozen=True)
class Taken:
    node: str
    #: False if it is one member's own data, which may lag.
    quorum: bool
    warnings: list[str]


def order(members: Sequence[Target], login: Login, occasion: str) -> tuple[Target, str | None, list[str]]:
    """Has a member take one. Returns its path there, and what a bucket that failed has to say."""

    def ask(shell: Shell) -> tuple[str | None, list[str]]:
        try:
            return shell.agent("backup", occasion), []
        except Diagnosis as found:
            if found.code != "backup-not-stored" or not found.artifact:
                raise
            return found.artifact, [str(found)]

    member, (path, warnings) = etcd.first(members, login, f"do `backup {occasion}`", ask)
    return member, path, warnings


def take(members: Sequence[Target], login: Login, file: Path, cluster_id: str, occasion: str = "manual") -> Taken:
    """Takes a snapshot and fetches it. One member whose disk can be read is enough."""
    if not members:
        raise NotStarted("etcd has not started; finish the stack with `pulumi up`")
    with replacing(file) as draft:
        draft.touch(mode=0o600)
        taken, why = None, ""
        try:
            member, path, warnings = order(members, login, occasion)
            if path is not None:
                with Shell(member, login) as shell:
                    shell.connect().download(path, draft)
                taken = Taken(shell.name, True, warnings)
        except Diagnosis as found:
            why = found.evidence
        taken = taken or _from_survivor(members, login, draft, why)
        if cluster_id not in snapshot.read(draft).cluster_ids:
            raise NotStarted(f"etcd on {taken.node} does not hold the cluster yet; finish the stack with `pulumi up`")
    return taken


def _from_survivor(members: Sequence[Target], login: Login, file: Path, why: str) -> Taken:
    # By this ending the agent knows what a killed run has left.
    path = f"{FOLDER}/survivor-{secrets.token_hex(4)}.unverified"
    copies: dict[Shell, dict[str, str]] = {}
    seen: list[str] = []

    def remove(shell: Shell) -> None:
        with contextlib.suppress(Failure):
            shell.run("rm", "-f", path, f"{path}.part")

    def copy(shell: Shell) -> None:
        try:
            shell.connect(patience=0)
            opened.callback(remove, shell)
            if said := dict(shell.script("survivor.sh", path)):
                copies[shell] = said
            else:
                seen.append(f"{shell.name}: etcd has not started")
        except Failure as failure:
            seen.extend(etcd.in_short(failure))

    with contextlib.ExitStack() as opened, ThreadPoolExecutor() as pool:
        list(pool.map(copy, [opened.enter_context(Shell(member, login)) for member in members]))
        if not copies:
            raise Diagnosis(
                "etcd",
                "no-etcd-member",
                "no member's data could be copied",
                fix="start one member's machine, and try again",
                evidence="\n".join(sorted(seen)),
            )
        newest = max(copies, key=lambda shell: json.loads(copies[shell]["status"])["revision"])
        newest.download(path, file)
    snapshot.add_hash(file)
    warnings = [f"No member could store a snapshot in the usual way:\n{why}"] if why else []
    if not (quorum := "quorum" in copies[newest]):
        warnings.append(
            f"etcd has no quorum. This is the data of {newest.name}, the most advanced member that answers. "
            "It may lag behind what the other members last wrote."
        )
    return Taken(newest.name, quorum, warnings)


def stored(shell: Shell) -> Stored:
    said = shell.script("snapshots.sh", FOLDER)
    listed = (value.partition(" ") for key, value in said if key == "snapshot")
    # The paths are used on the operator's machine too.
    sizes = {path: int(size) for size, _, path in listed if not {"/", ".."} & set(PurePosixPath(path).parts)}
    return Stored(sizes, int(dict(said)["free"]))


def test_newest(members: Sequence[Target], login: Login) -> None:
    """Restores it into a scratch etcd on the member that has it. A cluster that has none yet takes its first."""
    kept: dict[str, tuple[Target, Stored]] = {}
    for member in members:
        with contextlib.suppress(Failure), Shell(member, login) as shell:
            held = stored(shell.connect(patience=0))
            kept |= dict.fromkeys(held.sizes, (member, held))
    if not kept:
        member, path, _ = order(members, login, "scheduled")
        with Shell(member, login) as shell:
            kept[(path or "").removeprefix(f"{FOLDER}/")] = member, stored(shell.connect(patience=0))
    # A name ends in the time at which it was taken.
    newest = max(kept, key=lambda path: path.rpartition("-")[2])
    (member, held), key = kept[newest], f"/registry/namespaces/{layout.NAMESPACE}"
    if held.free_bytes < (needed := held.sizes[newest] + SPARE_BYTES):
        raise Failure(f"{member['name']}: a test of its backup needs {needed >> 20} MiB free in {layout.STATE}")
    with Shell(member, login) as shell:
        shell.connect(patience=0)
        try:
            found = dict(shell.script("test-backup.sh", f"{FOLDER}/{newest}", key))["found"]
            evidence = "" if found == key else f"the scratch etcd lacks {key}"
        except Diagnosis as failed:
            evidence = failed.evidence or failed.seen
    if evidence:
        fix = "take another with `kubewright backup`, and have that member's disk checked"
        raise Diagnosis(member["name"], "backup-unusable", f"{newest} does not restore", fix=fix, evidence=evidence)


def download(shell: Shell, path: str, file: Path) -> bool:
    """False if the member has pruned it since it was listed."""
    try:
        with replacing(file) as draft:
            draft.touch(mode=0o600)
            shell.download(f"{FOLDER}/{path}", draft)
    except Failure:
        if path in stored(shell).sizes:
            raise
        return False
    return True


def hand_over(leaving: Target, survivors: Sequence[Target], login: Login) -> None:
    """Copies a leaving member's snapshots to every survivor that takes them. One is enough."""
    if not survivors:
        return
    with Shell(leaving, login) as shell:
        try:
            _hand_over(shell.connect(patience=0), survivors, login)
        except (Failure, OSError) as failure:
            if isinstance(failure, Diagnosis) and failure.code in GONE and not _answers(leaving, login):
                return
            raise Diagnosis(
                shell.name,
                "snapshots-not-handed-over",
                "no other member took its snapshots, so it stays in etcd",
                fix=f"fix the cause below, or move the files out of its {FOLDER}, or power it off to give them up; "
                "then run `pulumi up` again",
                evidence=str(failure),
            ) from None


def _answers(target: Target, login: Login) -> bool:
    """A connection that broke once does not make a machine dead."""
    with contextlib.suppress(Failure), Shell(target, login) as shell:
        shell.connect(patience=0)
        return True
    return False


def _hand_over(source: Shell, survivors: Sequence[Target], login: Login) -> None:
    sizes = stored(source).sizes
    # The agent prunes each member's series apart. What this one was handed itself keeps its folder.
    places = {path: path if "/" in path else f"from-{source.name}/{path}" for path in sizes}
    if not places:
        return
    refusals: list[str] = []
    with contextlib.ExitStack() as opened:
        file = Path(opened.enter_context(tempfile.TemporaryDirectory())) / "snapshot.db"
        takers: dict[Shell, set[str]] = {}
        for survivor in survivors:
            try:
                shell = opened.enter_context(Shell(survivor, login)).connect(patience=0)
                held = stored(shell)
                lacking = {path for path, place in places.items() if held.sizes.get(place) != sizes[path]}
                needed = sum(sizes[path] for path in lacking) + SPARE_BYTES
                if lacking and held.free_bytes < needed:
                    raise Failure(
                        f"{shell.name}: {FOLDER} needs {needed >> 20} MiB free, and has {held.free_bytes >> 20}"
                    )
                takers[shell] = lacking
            except Failure as failure:
                refusals.append(failure.summary)
        for path, place in places.items():
            waiting = [shell for shell, lacking in takers.items() if path in lacking]
            for shell in waiting if waiting and download(source, path, file) else ():
                try:
                    shell.run("mkdir", "-p", "-m", "700", str(PurePosixPath(FOLDER, place).parent))
                    shell.upload(file, f"{FOLDER}/{place}", file_digest(file))
                except Failure as failure:
                    refusals.append(str(failure))
                    del takers[shell]
        if not takers:
            raise Failure("\n".join(refusals))
