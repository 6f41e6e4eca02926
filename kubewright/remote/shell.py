"""One SSH connection to a machine, with its host key pinned, on which any number of commands run as root."""

import base64
import contextlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Self

from kubewright.base import layout
from kubewright.base.deadline import Deadline, Progress
from kubewright.base.diagnosis import Diagnosis
from kubewright.base.endpoints import Login, Target
from kubewright.remote import openssh, ssh_config, ssh_errors

SCRIPTS = Path(__file__).parent.parent / "scripts"
#: Starts each line that is meant for us. Login scripts and banners print too.
LINE_PREFIX = "kubewright: "
#: With that variable, it answers with its faults as data.
AGENT = ("env", f"KUBEWRIGHT_PROTOCOL={layout.PROTOCOL}", layout.AGENT)
SSH_FAILED = 255
DEADLINE = 1900
#: For a machine that has taken the connection and not answered. Giving up as soon again would only add to its load.
WHEN_SLOW = "ConnectTimeout 30"

OPTIONS = (
    *("BatchMode yes", "LogLevel INFO", "ConnectTimeout 8", "ServerAliveInterval 5", "ServerAliveCountMax 6"),
    *("Ciphers ^aes128-gcm@openssh.com", "KexAlgorithms ^curve25519-sha256"),
)


def as_root(user: str, *command: str) -> str:
    return shlex.join(command if user == "root" else ("sudo", "-n", *command))


def _isolated(target: Target, login: Login, folder: Path) -> list[str]:
    """For a machine that kubewright made, which nothing of the user's set-up concerns."""
    files = {name: str(folder / name) for name, key in login.items() if key}
    for name, file in files.items():
        Path(file).touch(mode=0o600)
        Path(file).write_text(login[name] or "")
    hosts = ssh_config.render([target], files.get("key"), files.get("bastion_key"))
    (folder / "config").write_text("\n  ".join([f"{hosts}Host *", *OPTIONS]))
    return ["-F", str(folder / "config")]


class Shell:
    def __init__(self, target: Target, login: Login) -> None:
        self.target, self.name = target, target["name"]
        # Not TMPDIR: a socket's path must be short, and macOS's is not.
        self._folder = tempfile.TemporaryDirectory(prefix="kubewright-", dir="/tmp")
        folder = Path(self._folder.name)
        self._socket, self._users_own = folder / "socket", "config" in login
        if self._users_own:
            self.target, self._host = openssh.as_reached(target, login), target["host"]
            options = openssh.options(target, login, folder, OPTIONS)
        else:
            self._host, options = self.name, _isolated(target, login, folder)
        # Distributions have ssh pass on the operator's language, in which the host's programs would then answer.
        self._ssh = ["env", "LANG=C", "LC_ALL=C", "ssh", *options, "-S", str(self._socket)]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._socket.exists():
            subprocess.run([*self._ssh, "-O", "exit", self._host], capture_output=True)
        self._folder.cleanup()

    def connect(
        self,
        patience: float = 10,
        booting: bool = False,
        progress: Progress = lambda: None,
        in_vain: Callable[[], bool] = lambda: False,
    ) -> Self:
        """Retries what may pass. On a machine that is still booting, that includes refused keys, for a while."""
        answering_since, slow_answers = None, 0
        deadline = Deadline(patience, lambda: (progress(), slow_answers))
        while True:
            with tempfile.TemporaryFile() as said:  # Not a pipe, which the master would hold open.
                command = [*self._ssh, "-M", "-N", "-f", "-o", "ControlPersist=120", self._host]
                if slow_answers:  # The first value counts.
                    command.insert(command.index("ssh") + 1, f"-o{WHEN_SLOW}")
                null = subprocess.DEVNULL
                # Without a terminal, a jump host of the user's set-up cannot wait for an answer that nobody sees.
                if not subprocess.call(command, stdin=null, stdout=null, stderr=said, start_new_session=True):
                    return self
                found = ssh_errors.explain(self.target, _text(said), self._users_own)
            now = time.monotonic()
            if found.code != "ssh-unreachable":
                answering_since = answering_since or now
                if not booting or now - answering_since > 20:
                    raise found
            slow = ssh_errors.is_slow(self.target, found.evidence)
            slow_answers += slow
            if in_vain() or (deadline.passed() and not (slow and slow_answers == 1)):
                raise self._with_the_jump_hosts_words(found)
            time.sleep(min(0.2 + deadline.waited / 30, 2))

    def _with_the_jump_hosts_words(self, found: Diagnosis) -> Diagnosis:
        """ssh drops them when a connection is to persist, and says only that it was closed."""
        if "closed by UNKNOWN" not in found.evidence:
            return found
        command = [*self._ssh, "-T", self._host, "true"]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True)
        said = done.stderr.decode(errors="replace")
        return ssh_errors.explain(self.target, said, self._users_own) if done.returncode == SSH_FAILED else found

    def run(
        self, *command: str, stdin: bytes = b"", check: bool = True, waits: float = 0
    ) -> subprocess.CompletedProcess[bytes]:
        """`waits` is how long the command was told to wait for something. The deadline comes on top of that."""
        try:
            done = subprocess.run(self._argv(command), input=stdin, capture_output=True, timeout=DEADLINE + waits)
        except subprocess.TimeoutExpired as expired:
            seen = f"{command[0]} ran for over {expired.timeout:.0f} s"
            raise Diagnosis(self.name, "step-failed", seen, fix="run `pulumi up` again") from None
        if check and done.returncode:
            raise self._failure(command, done.returncode, done.stderr.decode(errors="replace"), done.stdout)
        return done

    def script(self, name: str, *arguments: str, stdin: bytes = b"") -> list[tuple[str, str]]:
        """Runs one of the node scripts, and returns the `key=value` pairs that it said."""
        # One plain word passes any login shell, and leaves stdin free.
        packed = base64.b64encode((SCRIPTS / name).read_bytes()).decode()
        done = self.run("sh", "-c", f'eval "$(echo {packed} | base64 -d)"', name, *arguments, stdin=stdin)
        return [(key, value.strip()) for key, _, value in (line.partition("=") for line in _answers(done.stdout))]

    def upload(self, file: Path, path: str, sha256: str) -> None:
        """To a file that only root can read, which appears whole or not at all."""
        script = (
            'umask 077; cat >"$1.part" && echo "$2  $1.part" | sha256sum -c >&2 && sync "$1.part" && mv "$1.part" "$1"'
        )
        with file.open("rb") as source:
            self._stream(("sh", "-c", script, "upload", path, sha256), source, subprocess.DEVNULL)

    def download(self, path: str, file: Path) -> None:
        size = int(_answers(self.run("stat", f"--format={LINE_PREFIX}%s", path).stdout)[0])
        with tempfile.TemporaryFile(dir=file.parent) as received, file.open("wb") as target:
            self._stream(("cat", path), subprocess.DEVNULL, received)
            received.seek(-size, os.SEEK_END)  # Past whatever a login script printed.
            shutil.copyfileobj(received, target)

    def output(self, *command: str) -> bytes:
        """What a command prints, without what a login script has printed before it."""
        said = self.run("sh", "-c", f'echo "{LINE_PREFIX}"; exec "$0" "$@"', *command).stdout
        return said.partition(f"{LINE_PREFIX}\n".encode())[2]

    def feed(self, *command: str, chunks: Iterable[bytes]) -> None:
        """Streams into a command. The deadline starts anew with each chunk that it takes."""
        with tempfile.TemporaryFile() as said:
            process = subprocess.Popen(self._argv(command), stdin=subprocess.PIPE, stdout=said, stderr=said)
            assert process.stdin

            def in_time(work: Callable[..., object], *arguments: bytes) -> None:
                deadline = threading.Timer(DEADLINE, process.kill)
                deadline.start()
                try:
                    work(*arguments)
                finally:
                    deadline.cancel()

            try:
                # If it has ended early, its own words say why.
                with contextlib.suppress(BrokenPipeError), process.stdin:
                    for chunk in chunks:
                        in_time(process.stdin.write, chunk)
            finally:
                in_time(process.wait)
            if process.returncode:
                raise self._failure(command, process.returncode, _text(said))

    def _stream(self, command: tuple[str, ...], source: IO[bytes] | int, target: IO[bytes] | int) -> None:
        done = subprocess.run(self._argv(command), stdin=source, stdout=target, stderr=subprocess.PIPE)
        if done.returncode:
            raise self._failure(command, done.returncode, done.stderr.decode(errors="replace"))

    def interactive(self, *command: str) -> int:
        """A login shell or a command as the login user, on the caller's terminal. Returns its status."""
        return subprocess.call([*self._ssh[self._ssh.index("ssh") :], self._host, *command])

    def agent(self, *command: str, arguments: Any = None) -> Any:
        """Runs a step of the agent, and returns its answer if it gives one. Bytes are passed as they are."""
        stdin = arguments if isinstance(arguments, bytes) else json.dumps(arguments).encode()
        answers = _answers(self.run(*AGENT, *command, stdin=stdin).stdout)
        return json.loads(answers[-1]) if answers else None

    @contextlib.contextmanager
    def conversation(self, *command: str, may_idle: bool = False) -> Iterator["Conversation"]:
        """With `may_idle`, each answer has the deadline, and the conversation as a whole has none."""
        command = (*AGENT, *command)
        with tempfile.TemporaryFile() as said:
            process = subprocess.Popen(self._argv(command), stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=said)
            assert process.stdin and process.stdout
            deadline = threading.Timer(DEADLINE, process.kill)
            if not may_idle:
                deadline.start()
            conversation, broken = Conversation(process.stdin, process.stdout, process.kill), False
            try:
                yield conversation
            except (BrokenPipeError, EOFError):
                broken = True
            finally:
                with contextlib.suppress(BrokenPipeError):
                    process.stdin.close()
                rest = conversation.last_line + process.stdout.read()
                process.wait()
                process.stdout.close()
                deadline.cancel()
            if process.returncode or broken:
                raise self._failure(command, process.returncode or 1, _text(said), rest)

    def _argv(self, command: tuple[str, ...]) -> list[str]:
        return [*self._ssh, "-T", self._host, as_root(self.target["user"], *command)]

    def _failure(self, command: tuple[str, ...], status: int, said: str, stdout: bytes = b"") -> Diagnosis:
        if status == SSH_FAILED:
            return ssh_errors.explain(self.target, said, self._users_own)
        is_agent = command[: len(AGENT)] == AGENT
        if fault := next(filter(None, map(_fault, _answers(stdout) if is_agent else ())), None):
            found = Diagnosis(self.name, **{key: fault[key] for key in ("code", "seen", "cause", "fix", "evidence")})
            found.artifact, found.log = fault.get("artifact"), fault.get("log", "")
        else:
            name = layout.AGENT if is_agent else command[3] if command[:2] == ("sh", "-c") else command[0]
            found = ssh_errors.explain_command(self.target, name, status, said, self._sudo_refuses())
        found.status = status
        return found

    def _sudo_refuses(self) -> bool:
        """By its status, since sudo, sudo-rs and each language word it differently."""
        return self.target["user"] != "root" and self.run("true", check=False).returncode not in (0, SSH_FAILED)


class Conversation:
    """JSON lines to and from a running step."""

    def __init__(self, to: IO[bytes], back: IO[bytes], end: Callable[[], None]) -> None:
        self.to, self._back, self._end = to, back, end
        self.last_line = b""

    def ask(self, question: Any) -> Any:
        deadline = threading.Timer(DEADLINE, self._end)
        deadline.start()
        try:
            self.to.write(json.dumps(question).encode() + b"\n")
            self.to.flush()
            for line in self._back:
                if answers := _answers(line):
                    if not _fault(answers[0]):
                        return json.loads(answers[0])
                    self.last_line = line
        finally:
            deadline.cancel()
        raise EOFError


def _fault(answer: str) -> dict[str, str] | None:
    fault: dict[str, str] | None = json.loads(answer)["fault"] if answer.startswith('{"fault":') else None
    return fault


def _answers(output: bytes) -> list[str]:
    return [
        line.partition(LINE_PREFIX)[2] for line in output.decode(errors="replace").split("\n") if LINE_PREFIX in line
    ]


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")
