"""Runs the commands of examples/ci with the real Pulumi, each job in a fresh checkout.

The installation is skipped, since it downloads Pulumi: `uses:` steps, the step `Install` and `before_script`.
The cluster is a stand-in program, and the comment API a server that records what it gets.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from string import Template
from urllib.parse import parse_qs

import pytest
import yaml

from tests.contract.project import Project
from tests.support.stack import CHECKOUT

EXAMPLES = CHECKOUT / "examples" / "ci"
GITHUB = {file.stem: yaml.safe_load(file.read_text()) for file in (EXAMPLES / "github").glob("*.yml")}
GITLAB = yaml.safe_load((EXAMPLES / "gitlab-ci.yml").read_text())
PASSPHRASE, TOKEN, COMMIT = "the team's", "comment-token", "c0ffee"


class Forge:
    def __init__(self, project, api):
        self.project, self.api, self.comments = project, api, []
        self.state = {"PULUMI_BACKEND_URL": f"file://{project.folder}/state", "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}

    def shell(self, script, checkout, variables):
        inherited = {name: value for name, value in self.project.environment.items() if "proxy" not in name.lower()}
        path = f"{self.project.pulumi.parent}:{Path(sys.executable).parent}:{inherited['PATH']}"
        command = ["bash", "-eo", "pipefail", "-c", script]
        env = inherited | variables | {"PATH": path}
        return subprocess.run(command, cwd=checkout, env=env, stdin=subprocess.DEVNULL, timeout=300).returncode

    def run(self, name, number=7, destructive="", **variables):
        checkout = Path(tempfile.mkdtemp(dir=self.project.folder))
        for file in ("Pulumi.yaml", "Pulumi.prod.yaml", "__main__.py"):
            shutil.copy(self.project.folder / file, checkout)
        shutil.copytree(self.project.folder / "config", checkout / "config")
        return self.job(name, checkout, str(number), destructive, variables)

    def write(self, name, **changes):
        cluster = yaml.safe_load((EXAMPLES / "review.yaml").read_text()) | changes
        given = {key: value for key, value in cluster.items() if value is not None}
        (self.project.folder / "config" / f"{name}.yaml").write_text(yaml.safe_dump(given))

    def stacks(self):
        return sorted(each["name"] for each in json.loads(self.project.ask("stack", "ls", "--json", **self.state)))

    def machines(self, stack):
        return sorted(set(re.findall(r"::cluster/([\w-]+)/machine", self.export(stack))))

    def export(self, stack):
        return self.project.ask("stack", "export", "--show-secrets", "--stack", stack, **self.state)


class GitHub(Forge):
    path, header = "/repos/team/clusters/issues/7/comments", ("Authorization", f"Bearer {TOKEN}")

    @staticmethod
    def text_of(body):
        return json.loads(body)["body"]

    def job(self, name, checkout, number, destructive, variables):
        context = {
            "vars.PULUMI_BACKEND_URL": self.state["PULUMI_BACKEND_URL"],
            "secrets.PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
            **dict.fromkeys(("secrets.STATE_ACCESS_KEY", "secrets.STATE_SECRET_KEY"), ""),
            "secrets.CLOUDS_YAML": "clouds: {}",
            "github.token": TOKEN,
            "github.event.pull_request.number": number,
            "github.event.pull_request.head.sha": COMMIT,
            "inputs.destructive": destructive,
        }
        variables |= {"GITHUB_API_URL": self.api, "GITHUB_REPOSITORY": "team/clusters"}
        job, status = GITHUB[name]["jobs"][name], 0
        for step in job["steps"]:
            if "run" in step and step["name"] != "Install" and (not status or "!cancelled()" in step.get("if", "")):
                written = job["env"] | step.get("env", {})
                env = {key: re.sub(r"\${{ (\S+) }}", lambda at: context[at[1]], text) for key, text in written.items()}
                status = self.shell(step["run"], checkout, variables | env) or status
        return status


class GitLab(Forge):
    path, header = "/projects/3/merge_requests/7/notes", ("PRIVATE-TOKEN", TOKEN)

    @staticmethod
    def text_of(body):
        return parse_qs(body)["body"][0]

    def job(self, name, checkout, number, destructive, variables):
        variables |= self.state | {"CI_API_V4_URL": self.api, "CI_PROJECT_ID": "3", "CI_MERGE_REQUEST_IID": number}
        variables |= {"CI_COMMIT_SHA": COMMIT, "COMMENT_TOKEN": TOKEN, "DESTRUCTIVE": destructive}
        written = GITLAB["variables"] | GITLAB[name].get("variables", {})
        variables |= {key: Template(text).substitute(variables) for key, text in written.items()}
        return self.shell("\n".join(GITLAB[name]["script"]), checkout, variables)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, toolchain, tmp_path):
    class Comments(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            accepted = self.path == forge.path and self.headers[forge.header[0]] == forge.header[1]
            forge.comments += [forge.text_of(body)] if accepted else []
            self.send_response(201 if accepted else 404)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Comments) as server:
        forge = request.param(Project(tmp_path, toolchain, "stand_in.py"), f"http://127.0.0.1:{server.server_port}")
        for folder in ("config", "state"):
            (tmp_path / folder).mkdir()
        forge.project.ask("stack", "init", "prod", **forge.state)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield forge
        server.shutdown()


def pools(workers, **more):
    pool = {"role": "worker", "count": workers, "flavor": "small", **more}
    return {"control": {"role": "control-plane", "count": 1, "flavor": "small"}, "work": pool}


def test_a_change_is_previewed_in_a_comment_and_applied_on_merge(forge):
    forge.write("prod", ttl=None, pools=pools(2))
    assert forge.run("apply") == 0

    forge.write("prod", ttl=None, pools=pools(1), kubernetes={"scheduler_flags": {"v": '$(exit 1) "\\ & é'}})
    assert forge.run("preview") == 0
    (comment,) = forge.comments
    assert comment.startswith("## kubewright plan: DESTRUCTIVE change\n\n### Data loss\n")
    assert "`prod-work-2`" in comment and "`pools.work.count`: `2` -> `1`" in comment
    assert '`$(exit 1) "\\ & é`' in comment and COMMIT in comment and "never-in-a-comment" not in comment

    assert forge.run("apply") == 4
    assert forge.machines("prod") == ["prod-control-1", "prod-work-1", "prod-work-2"]
    assert forge.run("apply", destructive="true") == 0
    assert forge.machines("prod") == ["prod-control-1", "prod-work-1"]

    forge.write("prod", ttl=None, pools=pools(1, colour="red"))
    assert forge.run("preview") == 2
    assert forge.comments[1].startswith("## kubewright plan: refused\n") and "pools.work.colour" in forge.comments[1]


def test_each_request_has_a_cluster_until_it_is_closed_or_expires(forge):
    forge.write("review", ttl=None)
    assert forge.run("review") == 2
    forge.write("review")
    assert forge.run("review", 8, STAND_IN_TTL_SECONDS="1") == 0
    assert forge.run("review") == 0
    forge.write("review", pools=pools(1))
    assert forge.run("review") == 0  # With no Pulumi.pr-7.yaml, which had the passphrase's salt.
    assert forge.machines("pr-7") == ["pr-7-control-1", "pr-7-work-1"]

    assert forge.run("reap") == 0
    assert forge.stacks() == ["pr-7", "prod"]
    assert forge.run("review-stop") == 0
    assert forge.stacks() == ["prod"]


@pytest.mark.parametrize("name", ["preview", "review"])
def test_a_branchs_code_runs_only_for_the_repositorys_own_and_behind_an_environment(name):
    workflow = GITHUB[name]
    assert workflow[True] == "pull_request"  # YAML reads `on` as true.
    assert workflow["jobs"][name]["if"] == "github.event.pull_request.head.repo.full_name == github.repository"
    assert workflow["jobs"][name]["environment"]

    (rule,) = GITLAB[GITLAB[name]["extends"]]["rules"]
    assert "$CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID" in rule["if"]
    assert rule["when"] == "manual" and GITLAB[name]["environment"]


@pytest.mark.parametrize("name", sorted(GITHUB))
def test_no_expression_reaches_a_shell_and_no_token_stays_in_the_checkout(name):
    assert GITHUB[name]["permissions"] == {"contents": "read"}
    steps = GITHUB[name]["jobs"][name]["steps"]
    assert not [step for step in steps if "${{" in step.get("run", "")]
    checkouts = [step["with"] for step in steps if step.get("uses", "").startswith("actions/checkout@")]
    assert checkouts == [{"persist-credentials": False}]
