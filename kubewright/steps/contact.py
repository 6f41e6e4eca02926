"""Makes a machine a host of the cluster: checked, claimed, with its permanent keys, and with its binaries."""

import json
import time
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from kubewright.backends.local.site import Site
from kubewright.base import layout
from kubewright.base.deadline import Deadline
from kubewright.base.diagnosis import Diagnosis, all_of
from kubewright.base.errors import Failure
from kubewright.remote.shell import Shell
from kubewright.state.records import Contact, HostFacts, HostSetup
from kubewright.steps import boot, host_checks
from kubewright.steps.context import API_SERVED, Context, endpoint_file
from kubewright.steps.install import install
from kubewright.steps.neighbours import Holder, Neighbours

DHCP_SECONDS = 60


def run(args: Contact, context: Context) -> HostFacts:
    """First contact."""
    setup, public_key = context.workspace.read(args.setup, HostSetup), context.login_files.public_key
    _tag(args, setup, ())
    with Shell(args.target, context.login_files.first_login()) as shell:
        boot.await_login(shell, args, setup, booting=public_key is not None)
        _mount_volumes(shell, args, setup)
        _await_addresses(shell, args.further_addresses)
        adopted = context.instructions.adopted
        seen, problems = examine(shell, args, setup, of_kubeadm=shell.name in (adopted or ()))
        if problems := [*problems, *_blocked_ways(shell, setup, context)]:
            raise all_of(problems)
        if setup.site and (site := Site.named(setup.site)):
            site.machine(shell.name).before_contact()
        keys = (args.target["user"], public_key) if public_key else ()
        claimed = dict(shell.script("claim.sh", args.cluster_id, shell.name, *keys))
        if adopted is not None:
            record = json.dumps({"address": args.address, "kubeadm": shell.name in adopted})
            shell.run("install", "-D", "--mode=600", "/dev/stdin", layout.ADOPTION, stdin=record.encode())
        facts = seen.for_graph(setup, claimed["disk_id"], claimed.get("host_key"), args.tag)
        if public_key:  # sshd is reloading, and for a moment may still be without its new key.
            with context.shell(args.permanent(facts)) as again:
                again.connect(30, booting=True)
        serving = context.workspace.has(API_SERVED)
        controllers = [it for it in context.others(args.target) if it["controller"] and serving]
        _set_up(shell, args, setup, facts, context, [Holder(it["target"], it["address"]) for it in controllers])
    return facts


def update(args: Contact, context: Context) -> HostFacts:
    """Sends new binaries, and notes what has changed about the host for the next run to plan."""
    setup, facts = context.workspace.read(args.setup, HostSetup), context.last_result(HostFacts)
    assert facts
    _tag(args, setup, facts.tagged)
    with context.shell(args.permanent(facts)) as shell:
        seen = host_checks.Facts(shell.connect().script("facts.sh"))
        _set_up(shell, args, setup, facts, context)
    resolv_conf = seen.resolv_conf or facts.resolv_conf  # A resolver may be away for a moment.
    return replace(facts, cgroup=int(seen["cgroup"]), resolv_conf=resolv_conf, tagged=args.tag)


def _set_up(
    shell: Shell,
    args: Contact,
    setup: HostSetup,
    facts: HostFacts,
    context: Context,
    controllers: Sequence[Holder] = (),
) -> None:
    context.export_variables()
    neighbours = Neighbours(context, Holder(args.permanent(facts), args.address), facts.arch, controllers)
    # A local machine's link to the operator is as good as that to its neighbours.
    install(shell, facts.arch, setup, neighbours if setup.kubelet and not setup.site else None)
    if endpoint := setup.endpoint(args.permanent(facts), args.address):
        context.workspace.write(endpoint_file(shell.name), endpoint)


def _tag(args: Contact, setup: HostSetup, tagged: tuple[str, ...]) -> None:
    if (wanted := [each for each in args.tag if each not in tagged]) and setup.project:
        from kubewright.backends.openstack import connection, owned  # The SDK takes a second to load.

        with connection.connect_to_project(setup.project) as cloud:
            for thing in wanted:
                owned.tag_as_used(cloud, thing, is_server=thing == args.server_id)


def _mount_volumes(shell: Shell, args: Contact, setup: HostSetup) -> None:
    """Before the checks, which measure the disks that the programs will use."""
    if not (args.volumes and args.server_id and setup.project):
        return
    from kubewright.backends.openstack import connection, lookups

    with connection.connect_to_project(setup.project) as cloud, connection.asking("list the server's volumes"):
        attached = lookups.attached_volumes(cloud, args.server_id)[-len(args.volumes) :]
    if len(attached) < len(args.volumes):
        raise Failure(f"{shell.name}: a volume was taken off its server; raise its number under the pool's `replace`")
    for program, volume in zip(args.volumes, attached, strict=True):
        shell.script("mount-volume.sh", volume, program)


def _await_addresses(shell: Shell, wanted: tuple[str, ...]) -> None:
    deadline = Deadline(DHCP_SECONDS)
    while wanted and (missing := set(wanted) - set(dict(shell.script("facts.sh"))["addresses"].split())):
        if deadline.passed():
            raise Diagnosis(
                shell.name,
                "wrong-address",
                f"it did not take {', '.join(sorted(missing))} on its pool's `networks`",
                cause="that subnet's DHCP does not answer, or the image sets up only its first link",
                fix="have the subnet's DHCP answer, or use an image that reads the config drive; then run `pulumi up`",
            )
        time.sleep(1)


def examine(
    shell: Shell, args: Contact, setup: HostSetup, of_kubeadm: bool = False
) -> tuple[host_checks.Facts, list[Diagnosis]]:
    asked = time.time()
    facts = host_checks.Facts(shell.script("facts.sh", "etcd" if setup.etcd else "", " ".join(layout.KERNEL_MODULES)))
    skew = host_checks.clock_skew(facts, asked, time.time())
    return facts, list(host_checks.problems(shell.name, args.cluster_id, args.address, facts, setup, skew, of_kubeadm))


def _blocked_ways(shell: Shell, setup: HostSetup, context: Context) -> Iterator[Diagnosis]:
    """Only in a cluster that serves already, and unless the pool's own script may be what opens the way."""
    if setup.own_script or not context.workspace.has(API_SERVED):
        return
    others = context.others(shell.target)
    ways = {
        "api-unreachable": [
            f"{it['address']}:{layout.API_PORT}" for it in others if it["controller"] and setup.kubelet
        ],
        "etcd-unreachable": [f"{it['address']}:{layout.ETCD_PEER_PORT}" for it in others if it["etcd"] and setup.etcd],
    }
    for code, servers in ways.items():
        closed = [why for key, why in shell.script("reach.sh", *servers) if key == "closed"] if servers else []
        if code == "etcd-unreachable":  # The members' own firewall resets a host that is not staged on them yet.
            closed = [why for why in closed if not why.endswith("Connection refused")]
        if servers and len(closed) == len(servers):
            yield Diagnosis(
                shell.name,
                code,
                f"it cannot connect to {' or '.join(servers)}; it was left untouched",
                cause="a firewall or a missing route is in the way, or those machines are off",
                fix="open the way, then run `pulumi up` again",
                evidence="\n".join(closed),
            )
