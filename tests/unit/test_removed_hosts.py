"""The steps that clean existing hosts. uninstall.sh itself runs, on a folder in place of each host's disk."""

import json
import subprocess
from types import SimpleNamespace

import pytest

from kubewright.base.diagnosis import Diagnosis
from kubewright.base.errors import Failure
from kubewright.live import give_up
from kubewright.remote import removed
from kubewright.remote.shell import SCRIPTS
from kubewright.state import export
from kubewright.state.memory import Memory
from kubewright.steps import admit, removed_hosts, removed_hosts_delete, uninstall

TARGET = {"name": "c-work-1", "host": "old", "port": 22, "user": "ops", "host_key": "key", "bastion": None}
HOST = {"target": TARGET, "mark": "first", "controller": False, "etcd": False, "reason": ""}
MACHINE = {"target": TARGET, "owner": "us"}


@pytest.fixture
def hosts(tmp_path, monkeypatch):
    """Their state folders by address. A host that is not listed does not answer."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PULUMI_COMMAND_STDOUT", raising=False)
    disks, failing = {}, SimpleNamespace(code="ssh-unreachable")

    class Shell:
        def __init__(self, target, _login):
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
                return [(file.name, file.read_text().strip()) for file in state.glob("*")]
            text = (SCRIPTS / name).read_text().replace("/var/lib/kubewright", str(state))
            text = text.replace("/opt/kubewright", f"{state}-programs")
            done = subprocess.run(["sh", "-c", text, name, *arguments], capture_output=True, text=True)
            if done.returncode:
                raise Failure(done.stderr)
            return [tuple(line.removeprefix("kubewright: ").split("=")) for line in done.stdout.splitlines()]

    def start(address, mark="first"):
        disks[address] = state = tmp_path / address
        state.mkdir()
        for name, text in {"owner": "us", "name": TARGET["name"], "mark": mark}.items():
            (state / name).write_text(f"{text}\n")
        return state

    for module in (admit, removed_hosts, uninstall):
        monkeypatch.setattr(module, "Shell", Shell)
    return SimpleNamespace(start=start, stop=disks.pop, failing=failing)


def record(**given):
    arguments = {"attempt": 1, "owner": "us", "leaving": [], "retried": [], "arriving": [], "replaced": [], **given}
    return removed_hosts.run(arguments, {})["not_cleaned"]


@pytest.mark.parametrize("code", ["ssh-unreachable", "host-key-mismatch", "login-refused"])
def test_a_silent_host_goes_only_once_it_is_recorded(hosts, code):
    hosts.failing.code = code
    with pytest.raises(Diagnosis, match="kubewright give-up c-work-1"):
        uninstall.run(MACHINE, {})
    assert record(leaving=[HOST]) == [{**HOST, "reason": "it does not answer"}]
    uninstall.run(MACHINE, {})


def test_a_host_that_falls_silent_after_it_was_asked_stays_in_the_state(hosts):
    disk = hosts.start("old")
    assert record(leaving=[HOST]) == [] and disk.exists()
    hosts.stop("old")
    with pytest.raises(Diagnosis, match="host-not-cleaned"):
        uninstall.run(MACHINE, {})


def test_a_host_that_is_newer_than_the_state_is_left_alone(hosts):
    disk = hosts.start("old", mark="second")
    with pytest.raises(Diagnosis, match="state-outdated"):
        record(leaving=[HOST])
    with pytest.raises(Diagnosis, match="state-outdated"):  # As under --continue-on-error.
        uninstall.run(MACHINE, {})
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
    admit.run(MACHINE, {})
    assert not disk.exists()


def test_a_new_login_key_retries_nothing(hosts, monkeypatch):
    disk = hosts.start("old")
    monkeypatch.setenv("PULUMI_COMMAND_STDOUT", json.dumps({"attempt": 1, "not_cleaned": []}))
    assert record(retried=[HOST]) == [] and disk.exists()


@pytest.mark.parametrize(("mark", "same_disk"), [("first", True), ("another", False)])
def test_a_host_is_followed_to_its_new_address_by_its_mark(hosts, mark, same_disk):
    disk = hosts.start("new", mark)
    left = record(leaving=[HOST], arriving=[{**TARGET, "host": "new"}])
    uninstall.run(MACHINE, {})
    assert bool(left) == disk.exists() == (not same_disk)


def test_a_host_that_has_lost_its_agent_is_not_called_clean(hosts):
    (hosts.start("old") / "ledger.json").write_text('{"/etc/kubernetes/pki/ca.key": {"absent": true}}')
    assert "is missing" in record(retried=[HOST])[0]["reason"]


def test_a_destroy_waits_for_hosts_that_were_removed_before_it(hosts, monkeypatch):
    monkeypatch.setenv("PULUMI_COMMAND_STDOUT", json.dumps({"attempt": 1, "not_cleaned": [HOST]}))
    with pytest.raises(Failure, match="kubewright give-up c-work-1"):
        removed_hosts_delete.run({"owner": "us"}, {})
    disk = hosts.start("old")
    removed_hosts_delete.run({"owner": "us"}, {})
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
    resources = [
        {"urn": "urn::cluster", "type": "kubewright:index:Cluster"},
        step(removed.RECORD, {"leaving": []}, {"attempt": 1, "not_cleaned": waiting}),
        step("c-work-2/machine", {"target": called("c-work-2")}),
        step("c-work-2/contact", {"machine": "id", "needs": {"etcd": False, "tcp_ports": []}}, {"mark": "m"}),
        step("c-control-1/machine", {"target": called("c-control-1")}),
        step("protection", {}, dependencies=["urn::cluster/c-control-1/machine"]),
    ]
    kept = {"text": json.dumps({"deployment": {"resources": resources}})}

    def pulumi(_stack, _command, verb, stdin=""):
        kept["text"] = stdin if verb == "import" else kept["text"]
        return kept["text"]

    monkeypatch.setattr(export, "pulumi", pulumi)
    return lambda: Memory.of(export.State.of_stack(None).resources, "cluster/")


def test_only_the_named_hosts_are_given_up_and_each_is_told_its_keys(stored):
    member, controller = give_up.give_up(None, None, ["c-etcd-1", "c-control-1"])
    assert give_up.to_rotate(member) == ["root_ca", "etcd_ca"]
    assert all(f"`{key}`" in "".join(give_up.advice(controller)) for key in ("kubernetes_ca", "encryption_key"))
    memory = stored()
    assert removed.not_cleaned(memory) == [HOST] and memory.resources["protection"]["dependencies"] == []


def test_a_node_of_the_cluster_cannot_be_given_up(stored):
    with pytest.raises(Failure, match="no host named c-work-2 waits"):
        give_up.give_up(None, None, ["c-work-1", "c-work-2"])
    assert len(removed.not_cleaned(stored())) == 3
