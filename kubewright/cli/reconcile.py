import functools
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from kubewright.base.errors import Failure
from kubewright.base.pulumi_cli import pulumi
from kubewright.cli import options
from kubewright.lifecycle.reconciler.attempts import clock
from kubewright.lifecycle.reconciler.seen import Plan
from kubewright.live.reap import reap

if TYPE_CHECKING:
    from kubewright.live.reconciler.passes import Reconciler


@click.command("reconcile")
@click.option("--once", is_flag=True, help="Do what is due, and exit: with 1 if something that needs doing is left.")
@click.option("--dry-run", is_flag=True, help="Print what is due, change nothing, and exit.")
@click.option("--interval", type=click.IntRange(1), default=30, show_default=True, help="Seconds between two passes.")
@click.option("--reap", "reaps", is_flag=True, help="Also destroy this project's stacks whose `ttl` has run out.")
@click.option("--metrics-port", type=click.IntRange(1, 65535), help="Serve Prometheus metrics on this port.")
@click.option("--metrics-host", default="127.0.0.1", show_default=True, help="The address to serve them on.")
@click.option(
    "--metrics-file", type=click.Path(dir_okay=False, path_type=Path), help="Write them here after each pass."
)
@options.as_json
@options.stack_and_cluster
def command(
    once: bool,
    dry_run: bool,
    interval: int,
    reaps: bool,
    metrics_port: int | None,
    metrics_host: str,
    metrics_file: Path | None,
    as_json: bool,
    stack: str | None,
    cluster: str | None,
) -> None:
    """Heal the nodes of pools with `heal`, and do the cluster's upkeep, until it is stopped.

    It renews certificates, reboots nodes that ask for it, defragments etcd and tests backups. It applies no edit:
    with another cluster file than the one last applied, it refuses.
    """
    import prometheus_client  # These are slow to import, and `--help` loads every command.

    from kubewright.live.reconciler.passes import Reconciler

    # Fixed now, since a person may select another stack in this folder while the service runs.
    stack = stack or pulumi(None, "stack", "--show-name").strip()
    reconciler = Reconciler(stack, cluster, _log)
    if dry_run:
        expired = (
            [it["stack"] for it in reap(lambda _: False, False, _log) if it["result"] == "expired"] if reaps else []
        )
        _show(reconciler.dry_run(), [f"the stack {name} has expired" for name in expired], as_json)
        return
    if metrics_file:
        options.check_output(metrics_file, makes_folders=False)
    if metrics_port:
        try:
            prometheus_client.start_http_server(metrics_port, metrics_host, reconciler.metrics.registry)
        except OSError as error:
            raise Failure(f"cannot serve on {metrics_host}:{metrics_port}: {error.strerror}; choose another") from None
    write = functools.partial(prometheus_client.write_to_textfile, str(metrics_file), reconciler.metrics.registry)
    for each in (signal.SIGINT, signal.SIGTERM):  # Pulumi must end its run, to save the state and give up the lock.
        signal.signal(each, lambda *_: reconciler.stopping.set())
    refusal = ""
    while not reconciler.stopping.is_set():
        try:
            left = _pass(reconciler, stack, reaps)
            refusal = ""
        except Failure as failure:
            if once:
                raise
            if refusal != (refusal := str(failure)):
                _log(refusal)
            left = Plan()
        finally:
            if metrics_file:
                with options.writing(metrics_file):
                    write()
        if left is None:
            return
        if once:
            _show(left, [], as_json)
            sys.exit(bool(left.held or left.orders))
        reconciler.stopping.wait(interval)


def _pass(reconciler: "Reconciler", stack: str, reaps: bool) -> Plan | None:
    """None once the stack itself is reaped."""
    outcomes = [each for each in reap(lambda _: True, False, _log) if each["result"] != "alive"] if reaps else []
    for each in outcomes:
        _log(f"reap {each['stack']}: {each['result']}, as its ttl ended {each['expires'] or 'at an unknown time'}")
    if any(each["result"] == "destroyed" and each["stack"] == stack for each in outcomes):
        return None
    try:
        left = reconciler.run_pass()
    except Failure:
        reconciler.metrics.passed(refused=True)
        raise
    reconciler.metrics.passed(refused=False)
    left.held += [f"the stack {each['stack']} could not be reaped" for each in outcomes if each["result"] == "failed"]
    return left


def _show(plan: Plan, reaped: list[str], as_json: bool) -> None:
    lines = [f"Due: {order.key}, as {order.reason}." for order in plan.orders]
    lines += [f"Due: reap, as {why}." for why in reaped]
    lines += [f"{kind}: {line}." for kind, each in (("Held", plan.held), ("Waiting", plan.waiting)) for line in each]
    options.show(as_json, {**msgspec.to_builtins(plan), "reap": reaped}, "\n".join(lines) or "Nothing is due.")


def _log(line: str) -> None:
    click.echo(f"{clock(time.time())} {line}", err=True)
