"""The steps that clean existing hosts. uninstall.sh itself runs, on a folder in place of each host's disk."""

import json
import subprocess
from types import SimpleNamespace

import msgspec
import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live import give_up
from kubewright.remote.shell import SCRIPTS
from kubewright.state import export
from kubewright.state.records import Contact, ExistingHost, RemovedHost, RemovedHosts
from kubewright.steps import existing_host, removed_hosts
from kubewright.steps.context import Context
from tests.unit.lifecycle import states

TARGET = {"name": "c-work-1", "host": "old", "port": 22, "user": "ops", "host_key": "key", "bastion": None}
HOST = {"target": TARGET, "disk_id": "first", "controller": False, "etcd": False, "reason": ""}
MACHINE = ExistingHost("us", TARGET)
#: By fact: its file on a host.
FILES = {"cluster_id": "owner", "name": "name", "disk_id": "mark"}


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """Their state folders by address. A host that is not listed does not answer."""
    monkeypatch.chdir(tmp_path)
    disks, failing = {}, SimpleNamespace(code="ssh-unreachable")

    class Shell:
        def __init__(self, target):
            self.name, self.address = target["name"], target["host"]

        def __enter__(self):
            return self

        def __exit__(self, *_):
            pass

        def connect(self, patience=0):
            if self.address not in disks:
                raise Diagnosis(self.name, failing.code, "it does not answer", fix="")
            return self

        def run(self, *_command):
            pass

        def script(self, name, *arguments):
            state = disks[self.address]
            if name == "facts.sh":
                return [(fact, (state / file).read_text().strip()) for fact, file in FILES.items()]
            text = (SCRIPTS / name).read_text().replace("/var/lib/kubewright", str(state))
            text = text.replace("/opt/kubewright", f"{state}-programs")
            done = subprocess.run(["sh", "-c", text, name, *arguments], capture_output=True, text=True)
            if done.returncode:
                raise Failure(done.stderr)
            return [tuple(line.removeprefix("kubewright: ").split("=")) for line in done.stdout.splitlines()]

    def start(address, disk_id="first"):
        disks[address] = state = tmp_path / address
        state.mkdir()
        for fact, text in {"cluster_id": "us", "name": TARGET["name"], "disk_id": disk_id}.items():
            (state / FILES[fact]).write_text(f"{text}\n")
        return state

    monkeypatch.setattr(Context, "shell", lambda _, target: Shell(target))
    return SimpleNamespace(start=start, stop=disks.pop, failing=failing)


def context(not_cleaned=None):
    """`not_cleaned` is the step's last result."""
    last = "" if not_cleaned is None else json.dumps({"attempt": 1, "not_cleaned": not_cleaned})
    return Context("us", last_stdout=last)


def record(last=None, **given):
    arguments = msgspec.convert({"attempt": 1, "cluster_id": "us", **given}, RemovedHosts)
    return removed_hosts.run(arguments, context(last)).not_cleaned


@pytest.mark.parametrize("code", ["ssh-unreachable", "host-key-mismatch", "login-refused"])
def test_a_silent_host_goes_only_once_it_is_recorded(hosts, code):
    hosts.failing.code = code
    with pytest.raises(Diagnosis, match="kubewright give-up c-work-1"):
        existing_host.delete(MACHINE, context())
    assert record(leaving=[HOST]) == [RemovedHost(**HOST | {"reason": "it does not answer"})]
    existing_host.delete(MACHINE, context())


def test_a_host_that_falls_silent_after_it_was_asked_stays_in_the_state(hosts):
    disk = hosts.start("old")
    assert record(leaving=[HOST]) == [] and disk.exists()
    hosts.stop("old")
    with pytest.raises(Diagnosis, match="host-not-cleaned"):
        existing_host.delete(MACHINE, context())


def test_a_host_that_is_newer_than_the_state_is_left_alone(hosts):
    disk = hosts.start("old", disk_id="second")
    with pytest.raises(Diagnosis, match="state-outdated"):
        record(leaving=[HOST])
    with pytest.raises(Diagnosis, match="state-outdated"):  # As under --continue-on-error.
        existing_host.delete(MACHINE, context())
    assert record(retried=[HOST]) == [] and disk.exists()


def test_a_retry_cleans_the_host_once_it_answers(hosts):
    assert record(retried=[HOST])
    disk = hosts.start("old")
    assert record(retried=[HOST]) == [] and not disk.exists()


def test_a_replacement_that_was_broken_off_still_cleans_the_host(hosts):
    """Pulumi has run the delete while the host was off, and runs it no more."""
    disk = hosts.start("old")
    assert record(leaving=[HOST], replaced=["first"])  # It is out of the file by now.
    assert record(leaving=[HOST], replaced=["first"], arriving=[TARGET]) == [] and disk.exists()
    existing_host.run(MACHINE, context())
    assert not disk.exists()


def test_a_new_login_key_retries_nothing(hosts):
    disk = hosts.start("old")
    assert record(last=[], retried=[HOST]) == [] and disk.exists()


@pytest.mark.parametrize(("disk_id", "same_disk"), [("first", True), ("another", False)])
def test_a_host_is_followed_to_its_new_address_by_its_disk_id(hosts, disk_id, same_disk):
    disk = hosts.start("new", disk_id)
    left = record(leaving=[HOST], arriving=[{**TARGET, "host": "new"}])
    existing_host.delete(MACHINE, context())
    assert bool(left) == disk.exists() == (not same_disk)


def test_a_host_that_has_lost_its_agent_is_not_called_clean(hosts):
    (hosts.start("old") / "ledger.json").write_text('{"/etc/kubernetes/pki/ca.key": {"absent": true}}')
    assert "is missing" in record(retried=[HOST])[0].reason


def test_a_destroy_waits_for_hosts_that_were_removed_before_it(hosts):
    with pytest.raises(Failure, match="kubewright give-up c-work-1"):
        removed_hosts.delete(RemovedHosts("us"), context([HOST]))
    disk = hosts.start("old")
    removed_hosts.delete(RemovedHosts("us"), context([HOST]))
    assert not disk.exists()


@pytest.fixture
def stored(monkeypatch):
    """A state with two recorded hosts, a node, and a host that a destroy did not reach."""

    def step(name, arguments, stdout=None, **more):
        outputs = {"environment": {"KUBEWRIGHT_STEP": json.dumps(arguments)}, "stdout": json.dumps(stdout)}
        outputs["triggers"] = ["id"]
        return {"urn": f"urn::cluster/{name}", "type": "command:local:Command", "outputs": outputs, **more}

    def called(name):
        return {**TARGET, "name": name}

    waiting = [HOST, {**HOST, "target": called("c-etcd-1"), "etcd": True}]
    contact = msgspec.to_builtins(Contact("us", called("c-work-2"), "10.0.0.2", "pool/work/setup", ""))
    facts = msgspec.to_builtins(states.facts_of("disk"))
    resources = [
        {"urn": "urn::cluster", "type": "kubewright:index:Cluster"},
        step("removed-hosts", {"leaving": []}, {"attempt": 1, "not_cleaned": waiting}),
        step("c-work-2/machine", {"cluster_id": "us", "target": called("c-work-2")}),
        step("c-work-2/contact", contact, facts),
        step("pool/work/setup", msgspec.to_builtins(states.SETUP)),
        step("c-control-1/machine", {"cluster_id": "us", "target": called("c-control-1")}),
        step("protection", {}, dependencies=["urn::cluster/c-control-1/machine"]),
    ]
    kept = {"text": json.dumps({"deployment": {"resources": resources}})}

    def pulumi(_stack, _command, verb, stdin=""):
        kept["text"] = stdin if verb == "import" else kept["text"]
        return kept["text"]

    monkeypatch.setattr(export, "pulumi", pulumi)
    return lambda: export.Export.of_stack(None)


def test_only_the_named_hosts_are_given_up_and_each_is_told_its_keys(stored):
    member, controller = give_up.give_up(None, None, ["c-etcd-1", "c-control-1"])
    assert give_up.to_rotate(member) == ["root_ca", "etcd_ca"]
    assert all(f"`{key}`" in "".join(give_up.advice(controller)) for key in ("kubernetes_ca", "encryption_key"))
    assert stored().prior("cluster").hosts_not_cleaned == [RemovedHost(**HOST)]
    assert stored().resources["urn::cluster/protection"]["dependencies"] == []


def test_a_node_of_the_cluster_cannot_be_given_up(stored):
    with pytest.raises(Failure, match="no host named c-work-2 waits"):
        give_up.give_up(None, None, ["c-work-1", "c-work-2"])
    assert len(stored().prior("cluster").hosts_not_cleaned) == 3
