import functools

import click

from kubewright.cli import options
from kubewright.live.stack import LiveCluster
from kubewright.steps.defrag import defrag

SIZES = ("bytes_before", "bytes_after", "quota_bytes")


@click.command("defrag")
@options.as_json
@options.on_a_cluster
def command(cluster: LiveCluster, as_json: bool) -> None:
    """Shrink etcd's databases, one member at a time, and bring a full etcd back.

    If etcd is full, its history is compacted first, and its alarm is disarmed at the end. No object is lost.
    """
    done = defrag(cluster, functools.partial(click.echo, err=True))
    for name in done["skipped"]:
        click.echo(f"{name} does not serve, and was left out; run `kubewright doctor`.", err=True)
    rows = [["MEMBER", "BEFORE", "AFTER", "QUOTA"]]
    rows += [[each["name"], *(f"{each[size] / 2**20:.1f} MiB" for size in SIZES)] for each in done["members"]]
    ending = "The alarm is disarmed, and the API takes writes again." if done["was_full"] else "The API takes writes."
    options.show(as_json, done, f"{options.table(rows)}\n\n{ending}")
