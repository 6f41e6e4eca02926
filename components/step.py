"""Resources that run a step: on the operator's machine (`kubewright.steps`), or on a node (the agent)."""

import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pulumi
from pulumi_command import local, remote

from kubewright.base import layout
from kubewright.components.gather import gather
from kubewright.remote.shell import as_root
from kubewright.state.memory import ARGUMENTS

# The same text on every operator's machine, or previews would differ between them. The program writes the
# first of these interpreters; `pulumi destroy` runs no program, so a fresh checkout needs the others.
LAUNCH = "PATH=.kubewright/bin:.venv/bin:venv/bin:$PATH exec python3 -P -m kubewright.steps "


def write_launcher() -> None:
    launcher = Path(".kubewright/bin/python3")
    own = shlex.quote(sys.executable)
    # After the project has moved, a destroy finds this file as it was.
    text = (
        "#!/bin/sh\n"
        f"for python in {own} .venv/bin/python3 venv/bin/python3; do\n"
        '    if [ -x "$python" ]; then exec "$python" "$@"; fi\n'
        "done\n"
        'exec "$(PATH=${PATH##*.kubewright/bin:} command -v python3)" "$@"\n'
    )
    if not launcher.exists() or launcher.read_text() != text:
        launcher.parent.mkdir(parents=True, exist_ok=True)
        launcher.write_text(text)
        launcher.chmod(0o755)


def local_step(
    name: str,
    arguments: pulumi.Input[Mapping[str, Any]],
    opts: pulumi.ResourceOptions,
    *,
    run: str | None = None,
    once: bool = False,
    on_update: str | None = None,
    on_delete: str | None = None,
    warns: bool = False,
    remembers: bool = False,
    secrets: pulumi.Input[Mapping[str, Any]] | None = None,
    triggers: Sequence[pulumi.Input[str]] | None = None,
) -> local.Command:
    """`run`, `on_update` and `on_delete` name a module of `kubewright.steps`; its `run(arguments, secrets)` is called.

    The arguments are plain, so that a preview shows them; secrets travel on stdin. What `run` returns becomes
    `stdout`, as JSON. A step that runs `once` keeps that answer until a trigger replaces it. One that `remembers`
    finds its last answer in PULUMI_COMMAND_STDOUT.
    """
    return local.Command(
        name,
        create=run and LAUNCH + run,
        update='printf %s "$PULUMI_COMMAND_STDOUT"' if once else on_update and LAUNCH + on_update,
        delete=on_delete and LAUNCH + on_delete,
        environment={ARGUMENTS: as_json(arguments)},
        stdin=None if secrets is None else _secret(as_json(secrets)),
        triggers=triggers,
        add_previous_output_in_env=once or remembers,
        logging=local.Logging.STDERR if warns else local.Logging.NONE,
        opts=opts,
    )


def agent_step(
    name: str,
    user: str,
    connection: pulumi.Input[remote.ConnectionArgs],
    machine_id: pulumi.Input[str],
    command: Sequence[str],
    stdin: pulumi.Input[str],
    opts: pulumi.ResourceOptions,
) -> remote.Command:
    """It has no `delete`, which would fail on a dead machine."""
    return remote.Command(
        name,
        connection=connection,
        create=as_root(user, layout.AGENT, *command),
        stdin=stdin,
        triggers=[machine_id],
        add_previous_output_in_env=False,
        logging=remote.Logging.NONE,
        opts=opts,
    )


def as_json(value: pulumi.Input[Any]) -> pulumi.Output[str]:
    return gather(value, lambda plain: json.dumps(plain, sort_keys=True))


def _secret(text: pulumi.Output[str]) -> pulumi.Output[str]:
    return pulumi.Output.secret(text)
