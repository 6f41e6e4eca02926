"""Has a node fetch binaries from one that holds them, so that each crosses the operator's link only once."""

import contextlib
import zlib
from collections.abc import Sequence
from typing import Any

from kubewright.base.endpoints import Target
from kubewright.base.errors import Failure
from kubewright.base.locks import locked
from kubewright.remote.api import until
from kubewright.remote.shell import Conversation
from kubewright.state.records import Record
from kubewright.steps.context import Context

#: For less than this, a login on another node is not worth its time.
LEAST_BYTES = 4 << 20
#: A node that stalls in its turn must not use up the others' deadlines.
TURN_SECONDS = 600
HOLDERS = "binaries"
Blobs = Sequence[dict[str, Any]]


class Holder(Record):
    target: Target
    address: str
    #: None for a controller of an earlier run, which is likely to have all that a new node needs.
    hashes: frozenset[str] | None = None


class Neighbours(contextlib.ExitStack):
    """Of one node. A step that must send files itself has the others wait, until it leaves this block."""

    def __init__(self, context: Context, own: Holder, arch: str, controllers: Sequence[Holder] = ()) -> None:
        super().__init__()
        self._context, self._own, self._arch, self._controllers = context, own, arch, controllers

    def fetch(self, node: Conversation, blobs: Blobs, missing: list[int]) -> list[int]:
        """Returns the indexes of those that are still missing."""
        asked, has_turn = {self._own.target["name"]}, False
        while sum(blobs[index]["sent"] for index in missing) >= LEAST_BYTES:
            if holder := self._best({blobs[index]["sha256"] for index in missing}, asked):
                self.close()
                asked.add(holder.target["name"])
                before, missing, has_turn = missing, self._from(holder, node, blobs, missing), False
                if holder.hashes and missing == before:  # A firewall is in the way, so waiting would not help.
                    break
            elif has_turn:
                break
            else:
                until(TURN_SECONDS, self._take_turn)
                has_turn = True
        return missing

    def _take_turn(self) -> bool:
        with contextlib.suppress(BlockingIOError):
            self.enter_context(locked(self._context.lock(f"{HOLDERS}-{self._arch}"), wait=False))
            return True
        return False

    def offer(self, blobs: Blobs) -> None:
        """Once the node has checked them all."""
        held = Holder(self._own.target, self._own.address, frozenset(each["sha256"] for each in blobs))
        self._context.workspace.write(f"{HOLDERS}/{self._own.target['name']}", held)

    def _best(self, hashes: set[str], asked: set[str]) -> Holder | None:
        workspace, own = self._context.workspace, self._own.target["name"]
        names = {file.name for file in workspace.folder.glob(f"{HOLDERS}/[!.]*")} - asked
        holders = [workspace.read(f"{HOLDERS}/{name}", Holder) for name in names]
        holders += self._controllers if len(asked) == 1 else ()

        def rank(holder: Holder) -> tuple[int, int]:
            """Among equals, each node has its own favourite, which spreads the load."""
            return len(hashes & (holder.hashes or hashes)), zlib.crc32(f"{own} {holder.target['name']}".encode())

        return max((each for each in holders if rank(each)[0]), key=rank, default=None)

    def _from(self, holder: Holder, node: Conversation, blobs: Blobs, missing: list[int]) -> list[int]:
        request = {"address": holder.address, "blobs": [blobs[index] for index in missing]}
        with contextlib.suppress(Failure), contextlib.ExitStack() as serving:
            shell = serving.enter_context(self._context.shell(holder.target)).connect(patience=0)
            offer = serving.enter_context(shell.conversation("serve")).ask(request)
            try:
                missing = node.ask(offer)
            except (BrokenPipeError, EOFError):  # The node's own fault, which its next answer repeats.
                return missing
        return missing
