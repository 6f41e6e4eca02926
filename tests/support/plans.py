"""Holds `kubewright plan` to what the `up` then does on the nodes."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from kubewright.base.layout import DISK_ID, PKI
from kubewright.plan.report import EXIT_CODES
from kubewright.render import control_plane, etcd
from kubewright.render.backups import SERVICE as ONE_SHOT
from tests.support.stack import SECRET

#: By its file's name: a certificate's name in a plan. The CA's file changes with no certificate issued.
LEAVES = {name: name.replace("/", "-") for name in (*control_plane.LEAVES, *etcd.LEAVES) if name != "ca"}
#: They end when they lose their lease, and may be between two runs at the moment of looking.
LEADERS = {control_plane.MANAGER, control_plane.SCHEDULER}
# A container has its host's boot id, and an existing host keeps its machine id when it is installed anew.
LOOK = f"""
echo "machine $(cat /etc/machine-id {DISK_ID} | tr -d '\\n')"
echo "boot $(cat /proc/sys/kernel/random/boot_id)/$(systemctl show --value -p UserspaceTimestampMonotonic)"
for file in /etc/systemd/system/kube*.service /etc/systemd/system/kube*.timer etcd.service containerd.service; do
    unit=$(basename "$file")
    if [ -e "/etc/systemd/system/$unit" ] && [ "$unit" != {ONE_SHOT} ] && systemctl is-active --quiet "$unit"; then
        run=$(systemctl show --value -p InvocationID "$unit")
        echo "unit $unit $run $(systemctl show --value -p NRestarts "$unit")"
    fi
done
for name in {" ".join(LEAVES)}; do
    if [ -e "{PKI}/$name.crt" ]; then echo "certificate $name $(sha256sum <"{PKI}/$name.crt")"; fi
done
echo end
"""


@dataclass
class Sight:
    machine: str
    boot: str
    #: By running unit: its InvocationID, and how often systemd has restarted it by itself.
    units: dict
    certificates: dict


def look(stack, node):
    """None for a node that does not answer."""
    command = ["ssh", "-F", "ssh_config", "-o", "ConnectTimeout=5", node, "sudo sh -e"]
    done = stack.run(*command, stdin=LOOK, check=False, merged=False)
    if done.returncode == 255:
        return None
    rows = [line.split() for line in done.stdout.splitlines()]
    assert rows[-1:] == [["end"]], f"{node}: {done.stdout}{done.stderr}"
    units = {row[1]: (row[2], int((*row, 0)[3])) for row in rows if row[0] == "unit"}
    return Sight(rows[0][1], rows[1][1], units, {LEAVES[row[1]]: row[2] for row in rows if row[0] == "certificate"})


def survey(stack):
    """What each node shows; and from the state, each machine's id and each certificate."""
    nodes = stack.nodes() if hasattr(stack, "outputs") else []
    with ThreadPoolExecutor(8) as threads:
        sights = dict(zip(nodes, threads.map(lambda node: look(stack, node), nodes), strict=True))
    exported = json.loads(stack.run("pulumi", "stack", "export", merged=False).stdout)["deployment"]
    held = {
        each["urn"].rpartition("::cluster/")[2]: each.get("outputs") or {}
        for each in exported.get("resources") or ()
        if not each.get("delete")
    }
    machines = {name.partition("/")[0]: each["triggers"] for name, each in held.items() if name.endswith("/contact")}
    return sights, machines, {name: each["certPem"] for name, each in held.items() if "certPem" in each}


def up_as_planned(stack):
    """Applies `stack.cluster`. Returns the plan's JSON, and what `up` printed."""
    stack.write(stack.cluster)
    done = stack.kubewright("plan", "--json", check=False)
    report = json.loads(done.stdout)
    assert report["result"] != "error" and done.returncode == EXIT_CODES[report["result"]], done.stdout + done.stderr
    assert not SECRET.search(done.stdout)
    stack.printed += done.stdout + done.stderr  # For the search for secrets.
    before = survey(stack)
    said = stack.up()
    compare(report, before, survey(stack))
    return report, said


def compare(report, before, after):
    (old_sights, old_machines, old_certificates), (sights, machines, certificates) = before, after
    clusters = report["clusters"]
    effects = {node: each["effect"] for cluster in clusters for each in cluster["nodes"] for node in each["names"]}

    def planned(action):
        return {node for node, effect in effects.items() if effect["action"] == action}

    assert planned("created") == machines.keys() - old_machines.keys()
    assert planned("removed") == old_machines.keys() - machines.keys()
    assert planned("replaced") == differing(old_machines, machines)
    lost = {name for loss in report["data_loss"] for name in loss["names"]}
    assert (planned("removed") | planned("replaced")) & old_sights.keys() <= lost

    listed = {
        verb: {name for cluster in clusters for name in cluster["certificates"][verb]}
        for verb in ("issued", "reissued", "dropped")
    }
    assert listed["issued"] == certificates.keys() - old_certificates.keys()
    assert listed["dropped"] == old_certificates.keys() - certificates.keys()
    assert listed["reissued"] == differing(old_certificates, certificates)

    for node, now in sights.items():
        if node in planned("created") | planned("replaced"):
            assert now, f"{node} does not answer"
        if not (now and (then := old_sights.get(node))):
            continue
        assert (then.machine != now.machine) == (node in planned("replaced")), node
        if then.machine == now.machine:
            reissued = {leaf for leaf in then.certificates if {leaf, f"{node}/{leaf}"} & listed["reissued"]}
            assert differing(then.certificates, now.certificates) == reissued, node
            _compare_units(node, effects.get(node, {}), then, now)


def _compare_units(node, effect, then, now):
    assert (then.boot != now.boot) == effect.get("rebooted", False), node
    certain, possible, starts, stops = (
        set(effect.get(key, ())) for key in ("restarts", "may_restart", "starts", "stops")
    )
    assert starts <= now.units.keys() and not stops & now.units.keys(), node
    if then.boot != now.boot:
        return
    assert then.units.keys() - now.units.keys() <= stops | possible | LEADERS, node
    restarted = {unit for unit in then.units.keys() & now.units.keys() if then.units[unit][0] != now.units[unit][0]}
    # These ended by themselves, as a leader does that loses its lease while its API server restarts.
    ended = {unit for unit in restarted if now.units[unit][1] > then.units[unit][1]}
    assert certain & then.units.keys() & now.units.keys() <= restarted, f"{node}: {certain=}, {restarted=}"
    assert restarted - ended <= certain | possible, f"{node}: {certain=}, {possible=}, {restarted=}"


def differing(old, new):
    return {key for key in old.keys() & new.keys() if old[key] != new[key]}
