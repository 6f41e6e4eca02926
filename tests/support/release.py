"""The releases under tests/fixtures: their code for any `Stack` to run, and what must last of their stacks."""

import contextlib
import hashlib
import json
import lzma
import re
import subprocess

from kubewright.base.files import replacing
from kubewright.base.locks import locked
from kubewright.base.paths import cache_dir
from tests.support.stack import CHECKOUT

#: By commit: the SHA-256 of `git archive COMMIT kubewright components`.
RELEASES = {"1ff6d84": "ac7ab3fb48bea1e21ddb2737e1d3f3a739fd6498486bf713a396186149931c9a"}
LATEST = list(RELEASES)[-1]
#: Machines, the CAs and the keys that cannot be made again. A leaf's key may change.
PERMANENT = re.compile(
    r".+/(machine|contact)|founding|etcd-bootstrap|identity|first-login-key"
    r"|(encryption|service-account|login-key)-\d+|[a-z-]+-ca-\d+(-key)?"
)
#: What a new release may narrow or renew in a cloud.
RENEWABLE = (":SecGroupRule", ":ApplicationCredential")


def stored(name, commit=LATEST):
    """The content of one of the release's fixtures. A missing one is an error, never a reason to skip."""
    return lzma.decompress((CHECKOUT / "tests/fixtures" / commit / f"{name}.xz").read_bytes())


def source(commit=LATEST):
    """A folder with the release's package."""
    archive = stored("source.tar", commit)
    assert hashlib.sha256(archive).hexdigest() == RELEASES[commit], f"the stored source is not that of {commit}"
    folder = cache_dir() / "releases" / RELEASES[commit]
    with locked(folder):
        if not folder.exists():
            with replacing(folder) as partial:
                partial.mkdir()
                subprocess.run(["tar", "-x"], cwd=partial, input=archive, check=True)
    return folder


@contextlib.contextmanager
def running(stack, commit=LATEST):
    """Inside, the stack's program, steps and `kubewright` command are the release's. `stack.live()` stays today's."""
    folder, today = source(commit), stack.env.get("PYTHONPATH")
    stack.env["PYTHONPATH"] = str(folder)
    try:
        found = stack.run("python", "-c", "import kubewright; print(kubewright.__file__)").stdout
        assert found.startswith(f"{folder}/"), f"the stack runs {found}, not the release"
        yield stack
    finally:
        del stack.env["PYTHONPATH"]
        if today is not None:
            stack.env["PYTHONPATH"] = today


def unpack_stack(back_end, folder, commit=LATEST):
    """Puts a stored stack's files there: state.json, config/ and what else it needs. Returns the stack's name."""
    subprocess.run(["tar", "-x"], cwd=folder, input=stored(f"{back_end}.tar", commit), check=True)
    return json.loads((folder / "state.json").read_text())["deployment"]["resources"][0]["urn"].split(":")[2]


def permanent(state):
    """By URN, the id of each resource of an exported state that no later release may replace or delete."""

    def lasts(resource):
        name = resource["urn"].rpartition("::cluster/")[2]
        if resource["type"].startswith("openstack:"):
            return not resource["type"].endswith(RENEWABLE)
        return resource.get("custom") and bool(resource.get("inputs", {}).get("delete") or PERMANENT.fullmatch(name))

    return {each["urn"]: each["id"] for each in json.loads(state)["deployment"]["resources"] if lasts(each)}


def preview(stack):
    flags = ["--json", "--show-sames", "--show-replacement-steps"]
    done = stack.run("pulumi", "preview", *flags, check=False, merged=False)
    printed = json.loads(done.stdout or "{}")
    assert done.returncode == 0, (done.stderr, printed.get("diagnostics"))
    return printed["steps"]


def losses(stack, steps):
    """What a preview's steps would replace or delete, of all that must last."""
    kept = permanent(stack.state())
    # A resource that was renamed with an alias has its old URN in its old state.
    planned = [((step.get("oldState") or step)["urn"], step["op"]) for step in steps]
    assert kept.keys() <= {urn for urn, _ in planned}
    return {f"{op} {urn.rpartition('::')[2]}" for urn, op in planned if urn in kept and op not in ("same", "update")}


def check_rolls(stack, saying=""):
    """`plan` shows no loss, and every node stays. Returns the nodes that change."""
    done = stack.kubewright("plan", "--json", check=False)
    assert done.returncode in (0, 3) and saying in done.stdout, done.stdout + done.stderr
    report = json.loads(done.stdout)
    groups = [group for cluster in report["clusters"] for group in cluster["nodes"]]
    assert report["data_loss"] == [] and {group["effect"]["action"] for group in groups} <= {"changed"}
    return {name for group in groups for name in group["names"]}
