"""Two operators, each with a project folder, and one state on a real S3 server."""

import json
import re
from concurrent.futures import ThreadPoolExecutor

from tests.contract.project import Project
from tests.support import servers
from tests.support.stack import CHECKOUT, eventually

UP = ("up", "--yes", "--skip-preview")


def documented_url(server):
    (url,) = re.findall(r"PULUMI_BACKEND_URL='(s3://[^']+)'", (CHECKOUT / "docs/state.md").read_text())
    return url.replace("s3.example.org", server)


def test_two_operators_share_a_state_and_take_turns(toolchain, tmp_path):
    def operator(name):
        (tmp_path / name).mkdir()
        project = Project(tmp_path / name, toolchain, "remembering.py")
        project.environment = {key: value for key, value in project.environment.items() if not key.startswith("AWS_")}
        project.environment |= {
            "OPERATOR": name,
            "PULUMI_BACKEND_URL": documented_url(server),
            "PULUMI_CONFIG_PASSPHRASE": "the team's",
            "AWS_ACCESS_KEY_ID": servers.S3_KEYS["S3_ID"],
            "AWS_SECRET_ACCESS_KEY": servers.S3_KEYS["S3_SECRET"],
            "AWS_CA_BUNDLE": str(tmp_path / "ca.crt"),
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        return project

    bucket = tmp_path / "buckets" / "pulumi-state"
    bucket.mkdir(parents=True)
    with servers.s3(tmp_path, "127.0.0.1") as server, ThreadPoolExecutor() as background:
        first, second = operator("first"), operator("second")
        first.ask("stack", "init", "prod")
        second.ask("stack", "select", "prod")
        (first.folder / "hold").touch()
        running = background.submit(first.ask, *UP)
        try:
            eventually(lambda: (first.folder / "begun").exists() or running.done(), 240)
            refused = second.run(*UP)
        finally:
            (first.folder / "hold").unlink()
        running.result()
        assert refused.returncode and "the stack is currently locked" in refused.stderr
        assert not (second.folder / "begun").exists()

        second.ask(*UP)
        assert json.loads(first.ask("stack", "output", "--json")) == {
            "recalled": {"by": "first"},
            "secret_recalled": True,
        }
        stranger = second.run("stack", "export", "--show-secrets", PULUMI_CONFIG_PASSPHRASE="another")
        assert stranger.returncode and "passphrase" in stranger.stderr

    stored = b"".join(file.read_bytes() for file in bucket.rglob("*") if file.is_file())
    assert b"cluster/settings" in stored and b"a-secret-text" not in stored
    assert not list(tmp_path.glob("*/home/state"))
