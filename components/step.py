"""Resources that run a step on the operator's machine (`kubewright.steps`)."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pulumi
from pulumi_command import local

from kubewright.components.memory import ARGUMENTS

# The same text on every operator's machine, or previews would differ between them. The program writes the
# first of these interpreters; `pulumi destroy` runs no program, so a fresh checkout needs the others.
LAUNCH = "PATH=.kubewright/bin:.venv/bin:venv/bin:$PATH exec python3 -P -m kubewright.steps "


def local_step(
    name: str,
    arguments: pulumi.Input[Mapping[str, Any]],
    opts: pulumi.ResourceOptions,
    *,
    run: str | None = None,
    on_delete: str | None = None,
    secrets: pulumi.Input[Mapping[str, Any]] | None = None,
    triggers: Sequence[pulumi.Input[str]] | None = None,
) -> local.Command:
    """`run` and `on_delete` name a module of `kubewright.steps`; its `run(arguments, secrets)` is called.

    The arguments are plain, so that a preview shows them; secrets travel on stdin. What `run` returns becomes
    `stdout`, as JSON.
    """
    return local.Command(
        name,
        create=run and LAUNCH + run,
        delete=on_delete and LAUNCH + on_delete,
        environment={ARGUMENTS: as_json(arguments)},
        stdin=None if secrets is None else pulumi.Output.secret(as_json(secrets)),
        triggers=triggers,
        add_previous_output_in_env=False,
        logging=local.Logging.NONE,
        opts=opts,
    )


def as_json(value: pulumi.Input[Any]) -> pulumi.Output[str]:
    return pulumi.Output.from_input(value).apply(lambda plain: json.dumps(plain, sort_keys=True))
