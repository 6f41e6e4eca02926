"""Resources that run a step: on the operator's machine (`kubewright.steps`), or on a node (the agent)."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import pulumi
from pulumi_command import local, remote

from kubewright.base import layout
from kubewright.base.endpoints import Target
from kubewright.components.gather import detached, gather
from kubewright.remote import login
from kubewright.remote.shell import as_root
from kubewright.state.records import ARGUMENTS, Record, Secrets
from kubewright.steps import registry
from kubewright.steps.registry import Step

After = pulumi.Input[Sequence[pulumi.Resource]]


def local_step(
    name: str,
    arguments: pulumi.Input[Mapping[str, Any] | Record],
    opts: pulumi.ResourceOptions,
    *,
    run: Step | None = None,
    on_update: Step | None = None,
    on_delete: Step | None = None,
    once: bool = False,
    warns: bool = False,
    remembers: bool = False,
    lean: bool = False,
    secrets: Mapping[str, Any] | None = None,
    stdin: pulumi.Input[str] | None = None,
    triggers: Sequence[pulumi.Input[str]] | None = None,
) -> local.Command:
    """With no step, it is only a record in the state.

    The arguments are plain, so that a preview shows them; secrets travel on stdin. A step that runs `once` keeps its
    result until a trigger replaces it. One that `remembers` is given its last result. A `lean` one records no
    dependency for its inputs, so its `depends_on` must lead to all that they come from.
    """
    step = run or on_update or on_delete
    text = as_json(arguments, registry.arguments_of(step) if step else None)
    if secrets is not None:
        stdin = pulumi.Output.secret(as_json(secrets, Secrets))
    return local.Command(
        name,
        create=run and registry.command(run),
        update='printf %s "$PULUMI_COMMAND_STDOUT"' if once else on_update and registry.command(on_update),
        delete=on_delete and registry.command(on_delete),
        environment={ARGUMENTS: detached(text) if lean else text},
        stdin=detached(stdin) if lean and isinstance(stdin, pulumi.Output) else stdin,
        triggers=triggers,
        add_previous_output_in_env=once or remembers,
        logging=local.Logging.STDERR if warns else local.Logging.NONE,
        opts=opts,
    )


def connection_to(
    target: pulumi.Output[Target], key: pulumi.Output[str] | None
) -> pulumi.Output[remote.ConnectionArgs]:
    def arguments(both: list[Any]) -> remote.ConnectionArgs:
        hop = login.connection(*both)
        if "proxy" in hop:
            hop["proxy"] = remote.ProxyConnectionArgs(**hop["proxy"])
        return remote.ConnectionArgs(**hop)

    return detached(gather([target, key], arguments))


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


def as_json(value: Any, kind: type[Record] | None = None) -> pulumi.Output[str]:
    """Checked against `kind`, and without its defaults."""

    def text(plain: Any) -> str:
        if kind and isinstance(plain, dict):
            assert plain.keys() <= set(kind.__struct_fields__), (kind, plain.keys())
            plain = msgspec.convert(plain, kind)
        return json.dumps(msgspec.to_builtins(plain), sort_keys=True)

    return gather(value, text)
