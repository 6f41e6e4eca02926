"""What holds on all three back ends."""

import asyncio
import contextlib
import logging
import os
import re
import shutil
import sys
from pathlib import Path

import pulumi
import pytest
from pulumi.runtime.settings import SETTINGS
from pulumi.runtime.sync_await import _sync_await

from kubewright.base.errors import Failure
from kubewright.base.workspace import FOLDER, Workspace
from kubewright.components import removals, staging, step
from tests.graph.mocks import DEADLOCK_SECONDS, Monitor, declare, finish, up
from tests.graph.samples import BACK_ENDS, cluster_file

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

#: Python's audit events for a change to a file, and for a new process.
CHANGES = re.compile(
    r"shutil\..*|subprocess\..*"
    r"|os\.(mkdir|rename|remove|rmdir|link|symlink|chmod|chown|truncate|utime|system|exec|fork|posix_spawn)"
)
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT
#: Python's own cache, and look-ups in OpenSSH's files.
HARMLESS = re.compile(r"__pycache__|\['ssh-keygen', '-F',|\['ssh', '-G',|'/dev/null'")
WATCHING = []
# After a failed program, asyncio logs each of its outputs, as late as at exit.
logging.getLogger("asyncio").setLevel(logging.CRITICAL)


def audit(event, arguments):
    changing = WATCHING and (CHANGES.fullmatch(event) or (event == "open" and arguments[2] & WRITING))
    if changing and not HARMLESS.search(said := str(arguments[:2])):
        WATCHING[-1].append((event, said))


sys.addaudithook(audit)


@contextlib.contextmanager
def changes():
    WATCHING.append([])
    try:
        yield WATCHING[-1]
    finally:
        WATCHING.pop()


@pytest.fixture(scope="module", params=BACK_ENDS)
def back_end(request):
    return request.param


@pytest.fixture(scope="module")
def file(back_end, operators_machine):
    """With all that goes into the workspace, and with the steps that only some clusters have."""
    Path("shop").mkdir(exist_ok=True)
    Path("shop/Chart.yaml").write_text("{apiVersion: v2, name: shop, version: 1.0.0}")
    Path("objects.yaml").write_text("{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}")
    addons = {"charts": {"shop": {"path": "shop"}}, "manifests": ["objects.yaml"], "control_plane_metrics": True}
    return cluster_file(back_end, workers=(1,), controllers=(1,), control={"reboot": 1}, addons=addons)


@pytest.fixture(scope="module")
def first(file):
    return up(file)


@pytest.fixture(params=["new", "existing"])
def before(request, first):
    """The run before, in a checkout with no workspace yet."""
    shutil.rmtree(FOLDER, ignore_errors=True)
    return first if request.param == "existing" else None


def test_the_constructor_changes_nothing_and_the_workspace_is_written_before_the_first_step(file, before, monkeypatch):
    register, found = Monitor.RegisterResource, {}

    def look(monitor, request):
        if request.type.startswith(("command:", "openstack:")):
            written = {path.name for pattern in ("bin/*", "clusters/*/*") for path in FOLDER.glob(pattern)}
            found[request.name] = {"python3", "instructions", "login"} - written
        return register(monitor, request)

    monkeypatch.setattr(Monitor, "RegisterResource", look)
    with changes() as seen:
        run = declare(file, before)
    with changes() as later:
        finish()
    assert seen == [] and later
    assert "python3" not in found.pop("cluster/lifetime")  # It comes before the cluster's id.
    assert found and not any(found.values())
    assert Workspace(run.arguments("login")["cluster_id"]).has("pool/work/setup")


def test_a_preview_changes_nothing(file, before):
    with changes() as seen:
        run = up(file, before, preview=True)
    assert "smoke-test" in run.inputs and seen == []


def test_a_program_that_fails_halfway_changes_nothing(file, first, monkeypatch):
    register, registered = Monitor.RegisterResource, []

    def refuse(*_):
        raise Failure("halfway")

    monkeypatch.setattr(removals, "only_after", refuse)
    monkeypatch.setattr(
        Monitor, "RegisterResource", lambda it, made: registered.append(made.type) or register(it, made)
    )
    with changes() as seen:
        with pytest.raises(pulumi.RunError, match="halfway"):
            declare(file, first)
        drain()
    assert seen == []
    assert registered and not [kind for kind in registered if kind.startswith(("command:", "openstack:"))]


def drain():
    """Lets all that was declared end, and keeps its errors from the next test."""
    done, waiting = _sync_await(asyncio.wait(asyncio.all_tasks(asyncio.get_event_loop()), timeout=DEADLOCK_SECONDS))
    SETTINGS.rpc_manager.clear()
    SETTINGS.outputs.clear()
    errors = {str(error) for task in done if (error := task.exception())}
    assert not waiting and errors == {"halfway"}


def test_a_worker_is_five_resources_and_six_on_openstack(back_end, file, first):
    machine = {"server", "port"} if back_end == "openstack" else {"machine"}
    worker = {f"c-work-3/{name}" for name in machine | {"contact", "files", "join", "leave"}}
    more = cluster_file(back_end, workers=(1, 3))["pools"]["work"]
    grown = up(file | {"pools": file["pools"] | {"work": more}}, after=first)
    assert grown.requests.keys() - first.requests.keys() == grown.on("c-work-3") == worker


def test_a_step_depends_on_every_resource_that_its_inputs_come_from(back_end, file, monkeypatch):
    """In a new cluster, where no order of turns adds to them."""
    file = file | {"pools": cluster_file(back_end, workers=(1,), control={"reboot": 1})["pools"]}
    lean = up(file)
    for module in (step, staging):
        monkeypatch.setattr(module, "detached", lambda output: output)
    full = up(file)
    assert len(full.requests["c-work-1/files"].dependencies) > len(lean.requests["c-work-1/files"].dependencies)
    missing = {name: full.before(name) - lean.before(name) for name in full.of("Command")}
    assert not any(missing.values()), str({name: sources for name, sources in missing.items() if sources})


@pytest.mark.parametrize(("before", "after"), [("container", "vm"), ("vm", "container")])
def test_local_machines_keep_their_kind(before, after):
    first = up(cluster_file("local") | {"local": {"machines": before}})
    assert first.arguments("c-work-1/machine").get("virtual", False) == (before == "vm")
    with pytest.raises(pulumi.RunError, match=f"local.machines: cannot change from {before} to {after}"):
        up(cluster_file("local") | {"local": {"machines": after}}, first)
