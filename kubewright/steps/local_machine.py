"""A local machine."""

from pathlib import Path

from kubewright.backends.local import image
from kubewright.backends.local.site import Site
from kubewright.base.errors import Failure
from kubewright.lifecycle.local import refuse_contacted
from kubewright.render import user_data
from kubewright.state.records import LocalMachine
from kubewright.steps.context import Context


def run(args: LocalMachine, context: Context) -> dict[str, str]:
    if (site := Site.of_cluster(args.cluster_id)) is None:
        raise Failure(f"the local cluster {args.site} is not on this machine; destroy the stack and start anew")
    root = Path(args.image) if args.image.startswith("/") else image.ensure(args.image, args.virtual)
    text = user_data.render(
        args.image_format,
        hostname=args.node,
        login_user=args.user,
        login_key=context.login_files.first_public_key or "",
        host_key_seed=context.secrets.first_host_key,
    )
    machine = site.create_machine(args.node, root, args.address, text, args.worker, args.virtual)
    site.start_machine(machine)
    return {"id": machine.settings["uuid"]}


def delete(args: LocalMachine, context: Context) -> None:
    if site := Site.of_cluster(args.cluster_id):
        machine, made = site.machine(args.node), context.last_result(dict[str, str]) or {}
        is_another = machine.contacted() and machine.settings["uuid"] != made["id"]
        refuse_contacted([args.node] if is_another else [])
        site.destroy_machine(args.node)
