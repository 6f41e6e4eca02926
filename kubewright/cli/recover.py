import sys

import click

from kubewright.base.errors import Failure
from kubewright.cli import options
from kubewright.live import recover
from kubewright.live.recover import Recovery
from kubewright.live.stack import LiveCluster


@click.command("recover")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@options.as_json
@options.stack_and_cluster
def command(yes: bool, as_json: bool, stack: str | None, cluster: str | None) -> None:
    """Bring a state that is older than its cluster up to date.

    It takes the cluster's machines, CAs and keys from the sealed copy of the state that the controllers keep. Nothing
    that runs is changed, and the stack's other resources stay as they are.
    """
    live, kept = LiveCluster(stack, cluster), []
    live.need_cluster()
    before = set(live.prior.nodes)
    while found := recover.find(live):  # Again, since the newer state may know other controllers.
        click.echo("\n".join(_story(live, found)), err=True)
        if not yes and not (sys.stdin.isatty() and click.confirm("Go on?", err=True)):
            raise Failure("Nothing was changed. With --yes, this asks nothing.")
        if found.copy:
            kept.append(str(recover.import_copy(live, found.copy)))
            live = LiveCluster(stack, cluster)
        if found.loses_an_update:
            recover.give_up_update(live, found.last)
    serial = live.prior.update.serial
    text = f"The state is the newest that {live.name} knows, with update {serial}."
    if kept:
        text += f" The one before is in {kept[0]}.\nRun `kubewright plan` next: the cluster file may be as old as that."
    result = {"update": serial, "added": sorted(set(live.prior.nodes) - before), "saved": kept[0] if kept else None}
    options.show(as_json, result, text)


def _story(live: LiveCluster, found: Recovery) -> list[str]:
    old, new, lines = live.prior.nodes, found.prior.nodes, []
    if found.copy:
        changes = {
            "gains": new.keys() - old.keys(),
            "has new machines for": {it for it in new.keys() & old.keys() if new[it].machine_id != old[it].machine_id},
            "loses": old.keys() - new.keys(),
        }
        lines.append(f"The state goes from update {live.prior.update.serial} to {found.prior.update.serial}.")
        lines += [f"It {verb} {', '.join(sorted(names))}." for verb, names in changes.items() if names]
    if found.loses_an_update:
        lines.append(
            f"Update {found.last.serial} of {found.last.time} did not finish, so there is no copy of its state, and "
            "it is given up. Some nodes may have its change: run `pulumi up` with its cluster file before any other."
        )
    return lines
