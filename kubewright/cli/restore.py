import sys
from pathlib import Path

import click

from kubewright.base import snapshot
from kubewright.base.errors import Failure
from kubewright.cli import options
from kubewright.live import backups, rebuild
from kubewright.state.export import Export

A_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command("restore")
@click.argument("file", type=A_FILE)
@click.option("--yes", is_flag=True, help="Show no preview, and do not ask.")
@click.option("--earlier-key", is_flag=True, help="The cluster file is set back to the snapshot's encryption key.")
@click.option("--state", "state_file", type=A_FILE, help="For an empty stack: the saved state, if not FILE.state.json.")
@options.stack_and_cluster
def command(
    file: Path, yes: bool, earlier_key: bool, state_file: Path | None, stack: str | None, cluster: str | None
) -> None:
    """Bootstrap etcd anew from a snapshot, in one `pulumi up`.

    First give each lost machine a new one with its pool's `replace`. Servers that were deleted need none.

    A stack that is empty or gone gets the cluster's id, CAs and keys back from the saved state, and new machines.
    """
    content = snapshot.read(file)

    def cluster_id_in(state: Export) -> str:
        for cluster_id, name in state.clusters.items():
            if cluster_id in content.cluster_ids and cluster in (None, name):
                backups.check_keys(file, content, state.of_cluster(cluster_id), earlier_key)
                return cluster_id
        raise Failure(
            f"{file} is another cluster's, whose keys this stack lacks; "
            "select that cluster's stack, or destroy this one to make room for it"
        )

    state = rebuild.present_state(stack)
    if state and state.clusters:
        cluster_id = cluster_id_in(state)
        if not rebuild.is_whole(state, cluster_id):  # Pulumi would create anew the CAs that are gone.
            raise Failure("the stack holds only a part of this cluster; run `pulumi destroy`, and then restore again")
        click.echo(f"The cluster will lose every change since {file} was taken.", err=True)
    else:
        state_file, saved = rebuild.find_state(file, content.cluster_ids, state_file)
        cluster_id = cluster_id_in(saved)
        stack, state = rebuild.bring_back(saved.keys_of(cluster_id), stack, state), saved.keys_of(cluster_id)
        click.echo(f"The stack {stack} has the cluster's id, CAs and keys back, from {state_file}.", err=True)
    if status := backups.restore(stack, state.of_cluster(cluster_id), file, content, ask=not yes):
        click.echo("The restore did not finish. Fix the cause above, and run the same command again.", err=True)
    sys.exit(status)
