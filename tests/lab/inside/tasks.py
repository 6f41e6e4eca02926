"""Starts programs as soon as those they need are ready."""

import queue
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

from kubewright.base.errors import Failure
from tests.lab.waiting import failure, wait_for


@dataclass(frozen=True)
class Task:
    name: str
    #: Empty for a task that only stands for those before it.
    command: Sequence[str | Path]
    after: tuple[str, ...] = ()
    #: A service keeps running and has this probe. A job has none, and is done when it exits with 0.
    ready: Callable[[], bool] | None = None
    seconds: float = 600


class Runner:
    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.services: dict[str, subprocess.Popen[bytes]] = {}

    def start(self, tasks: Sequence[Task]) -> None:
        """Returns when all are ready. The first failure is raised at once, whatever else is still starting."""
        named = {task.name: task for task in tasks}
        order = TopologicalSorter({task.name: task.after for task in tasks})
        order.prepare()
        results: queue.Queue[str | Exception] = queue.Queue()

        def work(task: Task) -> None:
            try:
                self._start(task)
                results.put(task.name)
            except Exception as error:
                results.put(error)

        while order.is_active():
            for name in order.get_ready():
                threading.Thread(target=work, args=[named[name]], daemon=True).start()
            result = results.get()
            if isinstance(result, Exception):
                raise result
            order.done(result)

    def check(self) -> None:
        """Names a service that has ended."""
        for name, process in list(self.services.items()):
            if process.poll() is not None:
                raise failure(f"{name} ended with status {process.returncode}", self.logs / f"{name}.log")

    def _start(self, task: Task) -> None:
        if not task.command:
            return
        started = time.monotonic()
        log = self.logs / f"{task.name}.log"
        with log.open("wb") as output:
            try:
                process = subprocess.Popen(task.command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
            except OSError as error:
                raise Failure(f"{task.name} cannot be started: {error}") from None
        if task.ready:
            self.services[task.name] = process

        def done() -> bool:
            self.check()  # A dead database is the cause; the service that waits for it is not.
            return task.ready() if task.ready else process.poll() is not None

        wait_for(task.name, done, task.seconds, log)
        if not task.ready and process.returncode:
            raise failure(f"{task.name} failed with status {process.returncode}", log)
        print(f"  {task.name:18}{time.monotonic() - started:6.1f} s\n", end="")
