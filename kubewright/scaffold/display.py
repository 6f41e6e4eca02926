"""Shows an update: as lines that change in place in a terminal, and elsewhere as lines that follow each other."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TextIO

from rich.console import Console
from rich.live import Live
from rich.text import Text

from kubewright.base.diagnosis import TERMINAL_CODES, redact
from kubewright.base.phases import DONE_AFTER
from kubewright.scaffold.progress import KINDS, Progress, Step, Steps, of_cluster, place
from kubewright.spec.resolve import natural

#: Without a terminal, a run says what it waits for once it has been silent for so long.
SILENCE_SECONDS = 30
REDRAW_SECONDS = 0.25
#: How many steps a line names.
NAMED = 3
STYLES = {"error": "red", "warning": "yellow"}
#: By the engine's operation.
CHANGES = {"create": "created", "update": "updated", "replace": "replaced", "delete": "deleted", "same": "unchanged"}
#: Which lines a terminal that is too short keeps, the most needed first.
FAILED, RUNNING_PHASE, RUNNING_NODE, IDLE_PHASE, IDLE_NODE = range(5)


class Display:
    """What both kinds share: messages are printed whole, as they come."""

    #: Whether it prints the passing status of the user's own resources, such as each line of a build.
    shows_status = True

    def __init__(self, console: Console, title: str) -> None:
        self.console, self.title, self.progress = console, title, Progress()
        #: Whether the engine has said that a signal has reached it.
        self.cancelling = False
        self._lines = 0
        #: Errors and warnings, each with the number of lines that had been printed before it.
        self._problems: list[tuple[int, Text]] = []
        self._last_lines: list[str] = []
        self._downloads: set[str] = set()
        #: By URN: what a cluster's running step has said. If it fails, its error says the same.
        self._held: dict[str, list[str]] = {}

    def take(self, event: Mapping[str, Any], now: float) -> None:
        if ended := event.get("resOutputsEvent"):
            self._release(ended["metadata"]["urn"])
        if step := self.progress.take(event, now):
            self.changed(step, now)
        elif said := event.get("diagnosticEvent"):
            self._diagnostic(said)
        elif said := event.get("stdoutEvent"):
            self.cancelling |= "received; cancelling" in said["message"]
            self.message(said["message"])
        elif said := event.get("errorEvent"):
            self.message(f"error: {said['error']}", "error")
        elif said := event.get("policyEvent"):
            severity = "warning" if said.get("enforcementLevel") == "advisory" else "error"
            heading = f"{severity}: the policy {said['policyName']} of {said['policyPackName']}"
            self.message(f"{heading}: {said['message']}", severity, said.get("resourceUrn"))
        elif (said := event.get("progressEvent")) and said["id"] not in self._downloads:
            self._downloads.add(said["id"])
            self.message(said["message"])
        elif said := event.get("summaryEvent"):
            counts = (said.get("resourceChanges") or {}).items()
            listed = ", ".join(f"{count} {CHANGES.get(operation, operation)}" for operation, count in counts if count)
            self._last_lines.insert(0, f"Resources: {listed or 'none changed'}, in {now:.0f} s")
            if said.get("maybeCorrupt"):
                self.message("warning: Pulumi says that the update may have left resources in a bad state", "warning")

    def _diagnostic(self, said: Mapping[str, Any]) -> None:
        severity, urn, text = said["severity"], said.get("urn") or "", said["message"]
        if text.startswith(DONE_AFTER) and urn:
            self._last_lines.append(of_cluster(place(urn)[0], text.strip()))
        elif severity in STYLES:
            self._held[urn] = [line for line in self._held.get(urn, ()) if line not in text]
            self.message(f"{severity}: {text.removeprefix(f'{severity}: ')}", severity, urn)
        elif self.cancelling and severity == "info#err" and not urn:
            return  # The traceback of the program, which the engine has interrupted.
        # A cluster's steps have only a passing status in which to say where a backup is, or what they left behind.
        elif said.get("ephemeral") and urn and place(urn)[0]:
            self._held.setdefault(urn, []).append(text.rstrip())
        elif severity != "debug" and (self.shows_status or not said.get("ephemeral")):
            self.message(text, urn=urn)

    def _release(self, urn: str) -> None:
        self.message("\n".join(self._held.pop(urn, ())), urn=urn)

    def message(self, text: str, severity: str = "", urn: str | None = None) -> None:
        if not text.strip():
            return
        about = urn and "::pulumi:pulumi:Stack::" not in urn and urn.split("::", 3)[3]
        whole = Text(_printable(redact(f"{about}: {text}" if about else text)).rstrip())
        if severity:
            whole.stylize(STYLES[severity], 0, len(whole.plain.partition("\n")[0]))
            self._problems.append((self._lines, whole))
        self.print(whole)

    def print(self, text: Text) -> None:
        # The terminal wraps it, so that it can be copied and searched.
        self.console.print(text, soft_wrap=True)
        self._lines += sum(len(line) // self.console.width + 1 for line in text.plain.split("\n"))

    def close(self, now: float, succeeded: bool) -> None:
        for urn in list(self._held):
            self._release(urn)
        for line in self._last_lines:
            self.print(Text(_printable(line)))
        # Three more lines follow: the failure's, a blank one, and the prompt.
        if any(self._lines - before > self.console.height - 3 for before, _ in self._problems):
            self.print(Text("\nThe warnings and errors from above:", "bold"))
            for _, problem in sorted(self._problems, key=lambda it: it[1].spans[0].style == STYLES["error"]):
                self.print(problem)

    def changed(self, step: Step, now: float) -> None:
        """A step has begun or ended."""

    def tick(self, now: float) -> None:
        """Called several times a second."""


class Lines(Display):
    """For a log: a line when a node's phase or another step begins and ends."""

    def __init__(self, console: Console, title: str) -> None:
        super().__init__(console, title)
        self._spoke = 0.0
        self._by_label: dict[str, Steps] = {}
        self.print(Text(title))

    def changed(self, step: Step, now: float) -> None:
        together = self._by_label.setdefault(_label(step), Steps([]))
        if step.ended is None:
            together.all.append(step)
        if step.failed:
            self._say(f"{_label(step)} failed after {together.seconds(now):.0f} s", now)
        elif step.phase.endswith(KINDS["tls:"]):  # They are many, and take no time.
            return
        elif step.ended is None and len(together.running) == 1:
            self._say(f"{_label(step)} began", now)
        elif not (together.running or together.failed):
            self._say(f"{_label(step)} done in {together.seconds(now):.0f} s", now)

    def tick(self, now: float) -> None:
        if now - self._spoke >= SILENCE_SECONDS:
            running = [f"{_label(step)} ({now - step.began:.0f} s)" for step in self.progress.steps.running]
            self._say(f"Still running: {_some(running) or 'the program'}", now)

    def close(self, now: float, succeeded: bool) -> None:
        for label in dict.fromkeys(map(_label, self.progress.steps.running)):
            self._say(f"{label} did not finish", now)
        super().close(now, succeeded)

    def _say(self, line: str, now: float) -> None:
        self._spoke = now
        self.print(Text(f"{now:4.0f} s  {_one_line(line)}"))


class Board(Display):
    """For a terminal: a line for each phase and each node, below the messages."""

    shows_status = False

    def __init__(self, console: Console, title: str) -> None:
        super().__init__(console, title)
        self._drawn = -REDRAW_SECONDS
        self._live = Live(
            console=console, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
        )
        self._live.start()
        console.show_cursor()  # So there is nothing to restore after Ctrl-Z or a kill.

    def tick(self, now: float) -> None:
        if now - self._drawn >= REDRAW_SECONDS:
            self._drawn, (width, height) = now, self.console.size
            # What has left the screen, or has been wrapped, could not be drawn over.
            lines = [Text(f"{self.title}: {now:.0f} s", "bold"), *fitted(list(rows(self.progress, now)), height - 2)]
            for line in lines:
                line.truncate(width - 1, overflow="crop")
            self._live.update(Text("\n").join(lines), refresh=True)

    def close(self, now: float, succeeded: bool) -> None:
        self._live.update(Text())
        self._live.stop()
        self.print(Text(self.title, "bold"))
        for _, line in rows(self.progress, now, succeeded):
            self.print(line)
        super().close(now, succeeded)


def on(output: TextIO, title: str) -> Display:
    """A terminal with TERM=dumb cannot move its cursor. rich itself heeds NO_COLOR."""
    in_place = output.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
    console = Console(file=output, force_terminal=in_place, force_interactive=in_place, highlight=False)
    return (Board if in_place else Lines)(console, title)


def rows(progress: Progress, now: float, succeeded: bool | None = None) -> Iterator[tuple[int, Text]]:
    """Each with how much it is needed. `succeeded` is None while the run lasts.

    What matters most comes first in a line, since a narrow terminal cuts it.
    """
    phases, nodes, ended = progress.phases(), progress.nodes(), succeeded is not None
    resting = "done" if succeeded else "ok"  # Until the end, nothing tells whether more steps are to come.
    cells = []
    for name, steps in phases.items():
        need = FAILED if steps.failed else RUNNING_PHASE if steps.running else IDLE_PHASE
        at_work = dict.fromkeys(step.name for step in steps.failed or steps.running)
        state = "failed" if steps.failed else ("stopped" if ended else "running") if steps.running else resting
        cells.append((need, name, state, steps.seconds(now), _some(list(at_work))))
    for name in sorted(nodes, key=natural):
        steps = nodes[name]
        need = FAILED if steps.failed else RUNNING_NODE if steps.running else IDLE_NODE
        over = {phase: its for phase, its in steps.by_phase().items() if not (its.running or its.failed)}
        past = ", ".join(f"{phase} {its.seconds(now):.0f} s" for phase, its in over.items())
        if at := steps.failed or steps.running:
            state = at[0].phase + (" failed" if steps.failed else " stopped" if ended else "")
            cells.append((need, name, state, steps.by_phase()[at[0].phase].seconds(now), past))
        else:
            cells.append((need, name, resting, steps.seconds(now), past))
    names = max((len(cell[1]) for cell in cells), default=0)
    states = max((len(cell[2]) for cell in cells), default=0)
    for need, name, state, seconds, more in cells:
        style = "red" if need == FAILED else "cyan" if need in (RUNNING_PHASE, RUNNING_NODE) else ""
        line = Text.assemble((_one_line(f"  {name:{names}}  {state:{states}} {seconds:4.0f} s"), style))
        yield need, line.append(f"  {_one_line(more)}".rstrip(), "dim")


def fitted(lines: Sequence[tuple[int, Text]], room: int) -> list[Text]:
    """The most needed in their order, and a last line for the rest."""
    if len(lines) <= room:
        return [line for _, line in lines]
    by_need = sorted(range(len(lines)), key=lambda number: lines[number][0])
    kept, left = by_need[: max(room - 1, 0)], [lines[number][0] for number in by_need[max(room - 1, 0) :]]
    counts = {"failed": left.count(FAILED), "running": left.count(RUNNING_PHASE) + left.count(RUNNING_NODE)}
    rest = f"  and {len(left)} more" + "".join(f", {count} {state}" for state, count in counts.items() if count)
    return [*(lines[number][1] for number in sorted(kept)), Text(rest, "dim")][: max(room, 0)]


def _label(step: Step) -> str:
    return of_cluster(step.cluster, f"{step.name}: {step.phase}" if step.on_a_node else f"{step.phase}: {step.name}")


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:NAMED]) + (f" and {len(names) - NAMED} more" if len(names) > NAMED else "")


def _printable(text: str) -> str:
    return TERMINAL_CODES.sub("", text).encode(errors="replace").decode()


def _one_line(text: str) -> str:
    return _printable(text).replace("\n", " ").replace("\t", " ")
