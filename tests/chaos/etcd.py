"""What the members of etcd say, through their own etcdctl."""

import base64
import contextlib
import itertools
import json
import os
import select
import shlex
import subprocess
import threading

from kubewright.remote.etcd import ETCDCTL
from tests.support.stack import eventually

#: The client writes ten times a second, so a member that is silent for this many seconds is dead or cut off.
SILENCE = 3


def _ask(stack, node, command):
    said = stack.etcdctl(node, f"{command} --write-out=json")
    assert said.startswith(("{", "[")), f"{node} does not answer `{command}`"
    return json.loads(said)


def cluster_ids(stack):
    members = stack.nodes("control-plane")
    listings = [_ask(stack, node, "member list") for node in members]
    for listed in listings:
        assert sorted(member.get("name", "") for member in listed["members"]) == sorted(members)
    return {listed["header"]["cluster_id"] for listed in listings}


def revision(stack):
    return eventually(lambda: _ask(stack, stack.nodes("control-plane")[0], "get none")["header"]["revision"])


def hashes(stack):
    """By member, at one revision."""

    def comparable():
        command = f"endpoint hashkv --rev={revision(stack)}"
        found = {node: _ask(stack, node, command)[0]["HashKV"] for node in stack.nodes("control-plane")}
        # A hash covers what follows the last compaction, and one may come in between.
        assert len({each["compact_revision"] for each in found.values()}) == 1
        return {node: each["hash"] for node, each in found.items()}

    return eventually(comparable)


class Watch:
    """Of every key. After a break it goes on from its last revision, at the next member.

    It does not go through the API: a server that has restarted may rightly refuse an earlier revision.
    """

    def __init__(self, stack):
        self._stack, self._stop = stack, threading.Event()
        self.first = revision(stack) + 1
        self.events, self.breaks, self.last = [], 0, None

    @contextlib.contextmanager
    def held(self):
        follower = threading.Thread(target=self._follow)
        follower.start()
        try:
            yield
            self.last = revision(self._stack)
            with contextlib.suppress(AssertionError):  # The judge says what is missing.
                eventually(lambda: self._next > self.last, 30)
        finally:
            self._stop.set()
            follower.join()

    @property
    def _next(self):
        return self.events[-1][0] + 1 if self.events else self.first

    def _follow(self):
        for turn in itertools.count():
            members = self._stack.nodes("control-plane")
            command = shlex.join(["sudo", *ETCDCTL, "watch", "--prefix", "", f"--rev={self._next}", "--write-out=json"])
            streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
            ssh = ["ssh", "-F", "ssh_config", members[turn % len(members)], command]
            with subprocess.Popen(ssh, cwd=self._stack.folder, env=self._stack.env, **streams) as process:
                try:
                    self._read(process.stdout.fileno())
                finally:
                    process.kill()
            if self._stop.wait(0.2):
                return
            self.breaks += 1

    def _read(self, pipe):
        rest = b""
        while (
            not self._stop.is_set() and select.select([pipe], [], [], SILENCE)[0] and (more := os.read(pipe, 1 << 20))
        ):
            *lines, rest = (rest + more).split(b"\n")
            for line in lines:
                changed = (event["kv"] for event in json.loads(line)["Events"] or ())
                self.events += [(each["mod_revision"], base64.b64decode(each["key"]).decode()) for each in changed]
