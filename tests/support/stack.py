"""A Pulumi stack in a project folder of its own, driven as a user drives one."""

import contextlib
import copy
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

import yaml

from kubewright.backends.local.site import Site
from kubewright.live.stack import LiveCluster
from kubewright.state.export import Export
from tests.support import leaks

CHECKOUT = Path(__file__).resolve().parents[2]
BIN = Path(sys.executable).parent
DEADLINE = 1200
#: The tests' release of Kubernetes. conda-forge has it, and a newer one takes ten minutes to build.
VERSION = os.environ.get("KUBEWRIGHT_TEST_VERSION", "1.34.3")
SECRET = re.compile(r"PRIVATE KEY|LS0tLS1CRUdJTiBFQyBQUklWQVRF|\b[a-z0-9]{6}\.[a-z0-9]{16}\b|eyJ[\w-]+\.[\w-]+\.")


def eventually(look, seconds=90, pause=0.3):
    """Returns the first true thing that `look` returns. A failed command or assertion counts as not yet."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            seen = look()
            assert seen, f"still {seen!r} after {seconds} s"
            return seen
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(pause)


def pinned(cluster):
    return {**cluster, "kubernetes": {"version": VERSION, **cluster.get("kubernetes", {})}}


class Stack:
    def __init__(self, folder, name, cluster, env=None, deadline=DEADLINE):
        self.folder, self.name, self._deadline = Path(folder), name, deadline
        #: Everything that Pulumi has printed.
        self.printed = ""
        self.own_variables = env or {}
        inherited = {
            key: value
            for key, value in os.environ.items()
            if not key.startswith(("OS_", "PULUMI_", "SSH_", "PYTHONDONT"))
        }
        self.env = {
            **inherited,
            "PATH": f"{BIN}:{os.environ['PATH']}",
            "KUBEWRIGHT_OFFLINE": "1",
            "KUBEWRIGHT_HOME": str(self.folder / "home"),
            "PULUMI_BACKEND_URL": f"file://{self.folder}/state?metadata=skip",
            "PULUMI_HOME": str(self.folder / "logins"),
            "KUBECONFIG": str(self.folder / "kubeconfig"),
            "KUBECACHEDIR": str(self.folder / "kubectl-cache"),
            **(env or {}),
        }
        for part in ("config", "state"):
            (self.folder / part).mkdir(parents=True)
        for file in ("Pulumi.yaml", "__main__.py"):
            shutil.copy(CHECKOUT / file, self.folder)
        (self.folder / ".venv").symlink_to(BIN.parent)
        self.write(cluster)
        self.pulumi("stack", "select", "--create", name)
        self.env["PULUMI_STACK"] = name

    @classmethod
    def of_colleague(cls, stack, folder):
        """Another checkout, with nothing but the cluster file, the state's address and its passphrase."""
        return cls(folder, stack.name, stack.cluster, stack.own_variables | stack.shared_state())

    def shared_state(self):
        passphrase = str(self.folder / "home/passphrase")
        return {"PULUMI_BACKEND_URL": self.env["PULUMI_BACKEND_URL"], "PULUMI_CONFIG_PASSPHRASE_FILE": passphrase}

    def write(self, cluster):
        self.cluster = cluster
        (self.folder / "config" / f"{self.name}.yaml").write_text(yaml.safe_dump(pinned(cluster)))

    def run(self, *command, check=True, stdin=None, merged=True):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT if merged else subprocess.PIPE}
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, input=stdin or "", text=True, timeout=self._deadline, **streams
        )
        said = "\n".join(line for line in (done.stdout + (done.stderr or "")).splitlines() if " tls:" not in line)
        assert not (check and done.returncode), f"{' '.join(map(str, command))} failed:\n{said[-6000:]}"
        return done

    def pulumi(self, *arguments, check=True):
        began = time.monotonic()
        done = self.run("pulumi", "--non-interactive", *arguments, check=check)
        self.printed += done.stdout
        slow = re.findall(rf"(?:cluster|pool)/(?:{self.name}-)?(\S+) \w+ed(?: \w+)? \(([5-9]|\d\d+)s\)", done.stdout)
        slow += re.findall(r"cluster/(\S+) \w+ing \(([\d.]+)s\).* error: ", done.stdout)
        print(f"[{self.name}] pulumi {arguments[0]}: {time.monotonic() - began:.0f} s", *map("=".join, slow))
        return done

    def up(self, *options):
        """Applies the cluster as it is in `self.cluster` now."""
        self.write(self.cluster)
        said = self.pulumi("up", "--yes", "--skip-preview", *options).stdout
        self.read_outputs()
        return said

    def refused(self, verb="preview"):
        """What Pulumi says of a run that must fail."""
        self.write(self.cluster)
        done = self.pulumi(verb, *(["--yes", "--skip-preview"] if verb == "up" else []), check=False)
        assert done.returncode, done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        assert not SECRET.search(done.stdout)
        assert leaks.Secrets.of(self).found_in({verb: done.stdout}) == []
        return done.stdout.partition("Diagnostics:")[2]

    @contextlib.contextmanager
    def for_a_moment(self):
        """Edits of the cluster file that are taken back."""
        kept = copy.deepcopy(self.cluster)
        try:
            yield self.cluster
        finally:
            self.write(kept)

    def state(self):
        return self.run("pulumi", "stack", "export", merged=False).stdout

    @contextlib.contextmanager
    def from_state(self, state):
        """The stack has that state for a while, and then today's again."""
        today = self.state()
        self.run("pulumi", "stack", "import", stdin=state)
        try:
            yield
        finally:
            self.run("pulumi", "stack", "import", stdin=today)

    def start_up(self):
        self.write(self.cluster)
        command = ["pulumi", "--non-interactive", "up", "--yes", "--skip-preview"]
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, start_new_session=True, **streams)

    def kill(self, running):
        """Kills Pulumi, its plugins and its steps, as a lost laptop would, and clears the lock as the docs say."""
        for pid in session_of(running.pid):
            try:
                os.kill(pid, signal.SIGKILL)
            except ProcessLookupError:
                continue
        running.wait()
        running.stdout.close()
        self.pulumi("cancel", "--yes")

    def kill_up_at(self, sign):
        running = self.start_up()
        for line in running.stdout:
            self.printed += line
            if re.search(sign, line):
                return self.kill(running)
        raise AssertionError(f"`up` ended without printing {sign}:\n{self.printed[-4000:]}")

    def read_outputs(self):
        said = self.run("pulumi", "stack", "output", "--json", "--show-secrets", merged=False).stdout
        self.outputs = json.loads(said)
        if "kubeconfig" in self.outputs:  # A pool's stack has none.
            (self.folder / "kubeconfig").touch(mode=0o600)
            (self.folder / "kubeconfig").write_text(self.outputs["kubeconfig"])
        (self.folder / "ssh_config").write_text(self.outputs["ssh_config"])

    def destroy(self):
        return self.pulumi("destroy", "--yes", "--skip-preview").stdout

    def nodes(self, role=None):
        return [node["name"] for node in self.outputs["nodes"] if role in (None, node["role"])]

    def address(self, name):
        return next(node["address"] for node in self.outputs["nodes"] if node["name"] == name)

    def kubewright(self, *arguments, check=True):
        return self.run("kubewright", *arguments, check=check, merged=False)

    def kubectl(self, *arguments, stdin=None):
        return self.run("kubectl", "--request-timeout=20s", *arguments, stdin=stdin, merged=False).stdout

    def get(self, *arguments):
        return json.loads(self.kubectl("get", *arguments, "--output=json"))

    def apply(self, *manifests):
        self.kubectl("apply", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": manifests}))

    def ssh(self, node, script, check=True):
        """Runs a script as root, through the `ssh_config` output."""
        return self.run("ssh", "-F", "ssh_config", node, "sudo sh -e", stdin=script, check=check, merged=False).stdout

    def logins(self, node):
        """How many SSH connections the node has accepted, this one included."""
        return int(self.ssh(node, "journalctl --sync; journalctl --quiet --grep '^Accepted publickey' | wc -l"))

    def etcdctl(self, node, arguments):
        pki = "/etc/kubernetes/pki/etcd"
        identity = f"--cacert {pki}/ca.crt --cert {pki}/server.crt --key {pki}/server.key"
        return self.ssh(node, f"/opt/kubewright/bin/etcdctl {identity} {arguments} | tr -cd '[:print:]\\n'")

    def run_delete_step(self, name):
        """As the engine would, with what the state has stored."""
        with self._as_its_user():
            resources = Export.in_clear(None).resources
        [stored] = [each["outputs"] for urn, each in resources.items() if urn.endswith(f"::cluster/{name}")]
        variables = map("=".join, stored["environment"].items())
        return self.run("env", *variables, "sh", "-c", stored["delete"], stdin=stored.get("stdin"), check=False)

    def etcd(self):
        """The etcd cluster's id, and its voting members."""
        listed = json.loads(self.etcdctl(self.nodes("control-plane")[0], "member list -w json"))
        voters = sorted(each["name"] for each in listed["members"] if not each.get("isLearner"))
        return listed["header"]["cluster_id"], voters

    @contextlib.contextmanager
    def live(self):
        """The cluster as the commands see it, to run a part of a step by itself."""
        with self._as_its_user():
            yield LiveCluster(None)

    @contextlib.contextmanager
    def _as_its_user(self):
        with mock.patch.dict(os.environ, self.env, clear=True), contextlib.chdir(self.folder):
            yield

    def machine(self, node):
        """A local machine, to pull its plug."""
        return Site.named(self.name).machine(node)


@contextlib.contextmanager
def local_stack(folder, name, cluster, **options):
    """Takes down whatever is left of its machines."""
    assert Site.named(name) is None, f"an earlier run left /var/lib/kubewright-local/{name}"
    try:
        yield Stack(folder, name, cluster, **options)
    finally:
        if site := Site.named(name):
            site.down()


def session_of(leader):
    """The processes that a command of ours started and did not set free."""
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[3]) == leader:
                found.append(int(stat.parent.name))
        except OSError:
            continue
    return sorted(found)


def changed(said):
    """The commands that an `up` ran, by name without the cluster's prefix, but for those that record any update."""
    return set(
        re.findall(r"command:\w+:Command (?:cluster|pool)/(?!update/)(\S+) (?:created|updated|replaced|deleted)", said)
    )
