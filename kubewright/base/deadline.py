"""Deadlines that a slow machine meets and a stuck one misses."""

import time
from collections.abc import Callable

#: What is seen to get on has up to so many times its deadline. The agent's `health` has the same.
SLOWEST = 10
Progress = Callable[[], object]


class Deadline:
    """It moves on by half its length for as long as what `progress` returns has changed within the last half."""

    def __init__(self, seconds: float, progress: Progress = lambda: None) -> None:
        self._began, self._seconds, self._limit = time.monotonic(), seconds, seconds
        self._progress = progress
        self._seen: list[object] = []

    @property
    def waited(self) -> float:
        return time.monotonic() - self._began

    def passed(self) -> bool:
        """`progress` is first asked at half time, so it costs nothing where all goes well."""
        if not self._seen and self.waited > self._seconds / 2:
            self._seen.append(self._progress())
        if self.waited <= self._limit:
            return False
        self._seen.append(self._progress())
        if self._seen[-1] == self._seen[-2] or self._limit >= SLOWEST * self._seconds:
            return True
        self._limit = self.waited + self._seconds / 2
        return False
