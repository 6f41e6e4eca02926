"""A stack that an earlier commit built is taken over by today's code as it stands."""

import json
import subprocess

import pytest

from tests.support import checks
from tests.support.stack import CHECKOUT


def first_release(folder):
    """The commit that brought this test, whose graph every later one must keep."""
    log = ["git", "log", "--diff-filter=A", "--format=%H", "--", "tests/e2e/test_releases.py"]
    if not (commits := subprocess.run(log, cwd=CHECKOUT, text=True, capture_output=True).stdout.split()):
        pytest.skip("this copy has no git history")
    archive = subprocess.check_output(["git", "archive", commits[-1], "kubewright", "components"], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], cwd=folder, input=archive, check=True)
    return folder


def test_no_machine_ca_or_member_is_replaced(new_stack, tmp_path):
    stack = new_stack("old", {"local": {}, "pools": {"all": {"role": "control-plane", "count": 1}}})
    del stack.cluster["addons"]  # That release has no such key.
    today = dict(stack.env)
    stack.env["PYTHONPATH"] = str(first_release(tmp_path))
    assert str(tmp_path) in stack.run("python", "-c", "import kubewright; print(kubewright.__file__)").stdout
    stack.up()
    member = stack.etcdctl("old-all-1", "member list")

    stack.env = today
    steps = json.loads(stack.run("pulumi", "preview", "--json", "--show-sames", merged=False).stdout)["steps"]
    planned = {step["urn"].partition("::cluster/")[2]: step["op"] for step in steps}
    lasting = ["old-all-1/machine", "old-all-1/leave", "founding", "identity", "encryption-1", "service-account-1"]
    lasting += [f"{ca}-ca-1{part}" for ca in ("root", "kubernetes", "etcd", "front-proxy") for part in ("", "-key")]
    assert {planned[name] for name in lasting} <= {"same", "update"}
    assert not {name for name, operation in planned.items() if "replace" in operation}
    stack.up()
    assert stack.etcdctl("old-all-1", "member list") == member and checks.all_ready(stack)
    stack.destroy()
