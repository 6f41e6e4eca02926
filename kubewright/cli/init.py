from pathlib import Path
from typing import Any

import click

from kubewright.cli import options
from kubewright.scaffold import answers, flags, project


@click.command("init")
@click.argument("folder", default=".", type=click.Path(file_okay=False, path_type=Path))
@click.option("--back-end", type=click.Choice(list(answers.BACK_ENDS)), help="Where the machines come from.")
@options.new_stack
@click.option("--controllers", type=answers.CONTROLLERS, help="openstack, local: how many.  [default: 3]")
@click.option("--workers", type=answers.WORKERS, metavar="N", help="openstack, local: how many.  [default: 2]")
@click.option("--cloud", metavar="NAME", help="openstack: an entry of clouds.yaml, if not OS_CLOUD's or OS_*.")
@click.option("--region", metavar="NAME", help="openstack: the region, if not that of the credentials.")
@click.option("--image", metavar="NAME", help="openstack: the servers' image, by name or id.")
@click.option(
    "--image-format", type=click.Choice(["cloud-init", "ignition"]), help="openstack: if the image does not tell."
)
@click.option("--login-user", metavar="NAME", help="openstack: the image's SSH user, if it does not tell.")
@click.option("--flavor", metavar="NAME", help="openstack: the servers' flavor, by name or id.")
@click.option("--external-network", metavar="NAME", help="openstack: the network of floating IPs.")
@click.option(
    "--api-endpoint",
    type=click.Choice(["octavia", "vip", "direct"]),
    help="openstack: by default octavia if the project can use it, or else vip.",
)
@click.option(
    "--access",
    type=click.Choice(["bastion", "floating-ips", "routed"]),
    help="openstack: how SSH reaches the nodes.  [default: bastion]",
)
@click.option("--controller-hosts", metavar="A,B,C", help="ssh: the addresses of 1, 3 or 5 controllers.")
@click.option("--worker-hosts", metavar="A,B", help="ssh: the workers' addresses.")
@click.option("--user", metavar="NAME", help="ssh: root, or a user with sudo and no password.  [default: root]")
@click.option("--vip", metavar="ADDRESS", help="ssh: a free address for the API, with several controllers.")
@click.option(
    "--load-balancer", metavar="A-B,C", help="ssh: free addresses on the hosts' link, for LoadBalancer Services."
)
@click.option("--json", "as_json", is_flag=True, help="Print the files and the next commands as JSON.")
def command(folder: Path, back_end: str | None, stack: str, as_json: bool, **given: Any) -> None:
    """Write a new Pulumi project for a cluster.

    It goes into FOLDER, by default this one. No file is overwritten, and nothing is created in a cloud.

    What no flag gives is asked for; on OpenStack, from what the project offers. Without a terminal, the only choice
    or the default is taken, and several choices are listed as an error.
    """
    project.refuse_to_overwrite(folder, project.names(stack))
    files = project.files(folder, stack, answers.cluster(back_end, flags.Answers(**given)))
    project.write(folder, files)
    commands = project.next_commands(folder, stack)
    result = {"folder": str(folder.absolute()), "stack": stack, "files": sorted(files), "next": commands}
    written = "\n  ".join([f"Wrote, in {folder.absolute()}:", *sorted(files)])
    advice = "\n  ".join([f"Read {project.cluster_file(stack)}. Then:", *commands])
    options.show(as_json, result, f"{written}\n\n{advice}")
