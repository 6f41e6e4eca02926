"""The record of the last update, and the sealed copy of its state, on the controllers and etcd members."""

import contextlib
import functools
import hashlib
import os
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import msgspec

from kubewright.base import layout
from kubewright.base.endpoints import Login, Target
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell
from kubewright.state.records import LastUpdate

NONCE_BYTES = 12


@dataclass
class Answers:
    cluster_id: str
    #: These two are of the nodes that answer. A node has no record until an update has written one.
    shells: dict[str, Shell] = field(default_factory=dict)
    said: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    failures: dict[str, Failure] = field(default_factory=dict)

    @functools.cached_property
    def records(self) -> dict[str, LastUpdate]:
        return {node: msgspec.json.decode(text, type=LastUpdate) for node, text in self.all("record")}

    def all(self, key: str) -> list[tuple[str, str]]:
        """Each value of that key, after the node that gave it."""
        return [(node, value) for node, pairs in sorted(self.said.items()) for name, value in pairs if name == key]

    def write(self, record: LastUpdate) -> None:
        text = msgspec.json.encode(record)

        def to(shell: Shell) -> None:
            if dict(shell.script("last-update.sh", self.cluster_id, "write", stdin=text))["record"] != text.decode():
                raise Failure(f"{shell.name}: {layout.STATE} did not keep what was written; check its disk")

        with ThreadPoolExecutor() as pool:
            list(pool.map(to, self.shells.values()))


@contextlib.contextmanager
def asking(targets: Sequence[Target], login: Login, cluster_id: str, more: str = "") -> Iterator[Answers]:
    """All at once. `more` is the script's last argument."""
    answers = Answers(cluster_id)

    def ask(shell: Shell) -> None:
        try:
            answers.said[shell.name] = shell.connect(patience=0).script("last-update.sh", cluster_id, "read", more)
            answers.shells[shell.name] = shell
        except Failure as failure:
            answers.failures[shell.name] = failure

    with contextlib.ExitStack() as opened:
        with ThreadPoolExecutor() as pool:
            list(pool.map(ask, [opened.enter_context(Shell(target, login)) for target in targets]))
        yield answers


def sealing_key(secret: str) -> str:
    """From a key that every state of the cluster has and no node does. It comes last, as nodes know its hash."""
    return hashlib.sha256(f"copy of the state\n{secret}".encode()).hexdigest()


def seal(key: str, state: bytes) -> bytes:
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(NONCE_BYTES)
    return nonce + AESGCM(bytes.fromhex(key)).encrypt(nonce, zlib.compress(state, 1), None)


def unseal(key: str, sealed: bytes) -> bytes | None:
    """None if it is damaged, or was not sealed with this key."""
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    try:
        return zlib.decompress(AESGCM(bytes.fromhex(key)).decrypt(sealed[:NONCE_BYTES], sealed[NONCE_BYTES:], None))
    except (InvalidTag, ValueError):
        return None
