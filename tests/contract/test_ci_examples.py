"""Runs the commands of examples/ci with the real Pulumi and git, each job in a fresh clone.

The installation is skipped, since it downloads Pulumi. The cluster is a stand-in program, and the forge's API a server
that records the comments.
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
from click.testing import CliRunner

from kubewright.base.errors import Failure
from kubewright.cli.checkout import command as checkout_command
from kubewright.scaffold import programs
from tests.contract.project import Project
from tests.support.stack import CHECKOUT

EXAMPLES = CHECKOUT / "examples" / "ci"
GITHUB = {file.stem: yaml.safe_load(file.read_text()) for file in (EXAMPLES / "github").glob("*.yml")}
GITLAB_HEADER, GITLAB = yaml.safe_load_all((EXAMPLES / "gitlab-ci.yml").read_text())
PASSPHRASE, TOKEN = "the team's", "comment-token"


class Repository:
    def __init__(self, folder):
        programs.require({"git": "git"})
        self.folder = folder
        (folder / "config").mkdir(parents=True)
        self.git("init", "--initial-branch=main")

    def git(self, *arguments):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
        return subprocess.check_output(["git", *author, *arguments], cwd=self.folder, text=True).strip()

    def commit(self, files):
        """Text makes a file, a path a link, and None removes one."""
        for name, content in files.items():
            path = self.folder / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            if content is not None:
                path.symlink_to(content) if isinstance(content, Path) else path.write_text(content)
        self.git("add", "--force", "--", *files)
        self.git("commit", "--quiet", "--allow-empty", "--message=Change")
        return self.git("rev-parse", "HEAD")

    def propose(self, files, number=7):
        self.git("checkout", "--quiet", "-B", f"request-{number}")
        commit = self.commit(files)
        self.git("update-ref", f"refs/merge-requests/{number}/head", commit)
        self.git("checkout", "--quiet", "main")
        return commit


def cluster(**changes):
    content = yaml.safe_load((EXAMPLES / "review.yaml").read_text()) | changes
    return yaml.safe_dump({key: value for key, value in content.items() if value is not None})


def pools(workers, **more):
    pool = {"role": "worker", "count": workers, "flavor": "small", **more}
    return {"control": {"role": "control-plane", "count": 1, "flavor": "small"}, "work": pool}


def prod(workers=2, pool=None, **changes):
    return {"config/prod.yaml": cluster(ttl=None, pools=pools(workers, **pool or {}), **changes)}


class Forge:
    def __init__(self, project, api):
        self.project, self.api, self.comments, self.closed = project, api, [], set()
        self.state = {"PULUMI_BACKEND_URL": f"file://{project.folder}/state", "PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}
        (project.folder / "state").mkdir()
        project.ask("stack", "init", "prod", **self.state)
        self.repository = Repository(project.folder / "repository")
        files = {
            name: (project.folder / name).read_text() for name in ("Pulumi.yaml", "Pulumi.prod.yaml", "__main__.py")
        }
        self.repository.commit(files | {".github/workflows/gate.py": (EXAMPLES / "github/gate.py").read_text()})

    def shell(self, script, checkout, variables):
        inherited = {name: value for name, value in self.project.environment.items() if "proxy" not in name.lower()}
        path = f"{self.project.pulumi.parent}:{Path(sys.executable).parent}:{inherited['PATH']}"
        command = ["bash", "-eo", "pipefail", "-c", script]
        env = inherited | variables | {"PATH": path}
        return subprocess.run(command, cwd=checkout, env=env, stdin=subprocess.DEVNULL, timeout=300).returncode

    def run(self, name, commit="", number=7, by_hand=False, **variables):
        """`by_hand` is the destructive `apply`, and the `preview` with the branch's code."""
        checkout = Path(tempfile.mkdtemp(dir=self.project.folder))
        self.repository.git("clone", "--quiet", ".", checkout)
        return self.job(name, checkout, commit, str(number), by_hand or name == "review", variables)

    def stacks(self):
        return sorted(each["name"] for each in json.loads(self.project.ask("stack", "ls", "--json", **self.state)))

    def machines(self, stack):
        state = self.project.ask("stack", "export", "--stack", stack, **self.state)
        return sorted(set(re.findall(r"::cluster/([\w-]+)/machine", state)))


class GitHub(Forge):
    path, header = "/repos/team/clusters/issues/7/comments", ("Authorization", f"Bearer {TOKEN}")
    #: None is an environment that admits every branch.
    branches, role = ("main",), "maintain"

    @staticmethod
    def text_of(body):
        return json.loads(body)["body"]

    def answer(self, path):
        if "/pulls/" in path:
            return {"state": "closed" if int(path.rpartition("/")[2]) in self.closed else "open"}
        if path.endswith("/permission"):
            return {"role_name": self.role}
        if path.endswith("/deployment-branch-policies"):
            return {"branch_policies": [{"name": name, "type": "branch"} for name in self.branches]}
        return {"deployment_branch_policy": self.branches and {"custom_branch_policies": True}}

    def job(self, name, checkout, commit, number, by_hand, variables):
        event = "workflow_dispatch" if by_hand else next(iter(triggers(name)))
        context = {
            "vars.PULUMI_BACKEND_URL": self.state["PULUMI_BACKEND_URL"],
            "secrets.PULUMI_CONFIG_PASSPHRASE": PASSPHRASE,
            "secrets.CLOUDS_YAML": "clouds: {}",
            "github.token": TOKEN,
        } | {
            "workflow_dispatch": {"inputs.number": number, "inputs.commit": commit, "inputs.destructive": "true"},
            "workflow_run": {
                "github.event.workflow_run.pull_requests[0].number": number,
                "github.event.workflow_run.head_sha": commit,
            },
        }.get(event, {})

        def filled(text):
            return re.sub(r"\${{ (.+?) }}", lambda at: "".join(context.get(x, "") for x in at[1].split(" || ")), text)

        variables |= {"GITHUB_API_URL": self.api, "GITHUB_REPOSITORY": "team/clusters", "GITHUB_EVENT_NAME": event}
        variables |= {"GITHUB_ACTOR": "kim", "GITHUB_TRIGGERING_ACTOR": "kim"}
        job, status = GITHUB[name]["jobs"][name], 0
        for step in job["steps"]:
            due = {
                None: not status,
                "github.event_name == 'workflow_dispatch'": by_hand and not status,
                "github.event_name != 'workflow_dispatch'": not by_hand and not status,
                "${{ !cancelled() && hashFiles('plan.md') != '' }}": (checkout / "plan.md").exists(),
            }[step.get("if")]
            if due and "ref" in step.get("with", {}):
                subprocess.run(["git", "checkout", "--quiet", filled(step["with"]["ref"])], cwd=checkout, check=True)
            elif due and "run" in step and step["name"] != "Install":
                env = {key: filled(text) for key, text in (job["env"] | step.get("env", {})).items()}
                status = self.shell(step["run"], checkout, variables | env) or status
        return status


def triggers(name):
    written = GITHUB[name][True]  # YAML reads `on` as true.
    return [written] if isinstance(written, str) else list(written)


class GitLab(Forge):
    path, header = "/projects/3/merge_requests/7/notes", ("PRIVATE-TOKEN", TOKEN)

    @staticmethod
    def text_of(body):
        return parse_qs(body)["body"][0]

    def answer(self, path):
        return {"state": "merged" if int(path.removeprefix("/projects/3/merge_requests/")) in self.closed else "opened"}

    def job(self, name, checkout, commit, number, by_hand, variables):
        choice = {"apply": "apply-destructive", "preview": "preview-code"}.get(name, name) if by_hand else name
        inputs = {"job": choice, "number": number, "commit": commit}
        variables |= self.state | {"CI_API_V4_URL": self.api, "CI_PROJECT_ID": "3", "COMMENT_TOKEN": TOKEN}
        for key, text in (GITLAB["variables"] | GITLAB[name].get("variables", {})).items():
            text = re.sub(r"\$\[\[ inputs\.(\w+) ]]", lambda at: inputs[at[1]], text)
            variables[key] = Template(text).substitute(variables)
        lines = [*GITLAB[name].get("before_script", []), *GITLAB[name]["script"]]
        return self.shell("\n".join(line for line in lines if line != GITLAB[".install"]), checkout, variables)


@pytest.fixture(params=[GitHub, GitLab])
def forge(request, toolchain, tmp_path):
    class Api(BaseHTTPRequestHandler):
        def do_GET(self):
            self.reply(200, forge.answer(self.path))

        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            forge.comments.append(forge.text_of(body))
            self.reply(201 if self.path == forge.path else 404, {})

        def reply(self, status, content):
            self.send_response(status if self.headers[forge.header[0]] == forge.header[1] else 401)
            self.end_headers()
            self.wfile.write(json.dumps(content).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        forge = request.param(Project(tmp_path, toolchain, "stand_in.py"), f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield forge
        server.shutdown()


def test_a_change_is_previewed_by_mains_code_and_applied_on_merge(forge, tmp_path):
    repository, ran = forge.repository, tmp_path / "the-branchs-code-ran"
    repository.commit(prod(2))
    assert forge.run("apply") == 0

    code = {"__main__.py": f"open({str(ran)!r}, 'w')\n{(tmp_path / '__main__.py').read_text()}"}
    change = prod(1, kubernetes={"scheduler_flags": {"v": '$(exit 1) "\\ & é'}})
    commit = repository.propose(change | code)
    assert forge.run("preview", commit) == 0
    (comment,) = forge.comments
    assert not ran.exists() and f"{commit}: only config/" in comment
    assert comment.startswith("## kubewright plan: DESTRUCTIVE change\n\n### Data loss\n")
    assert "`prod-work-2`" in comment and "`pools.work.count`: `2` -> `1`" in comment
    assert '`$(exit 1) "\\ & é`' in comment and "never-in-a-comment" not in comment

    repository.commit(change)
    assert forge.run("apply") == 4
    assert forge.machines("prod") == ["prod-control-1", "prod-work-1", "prod-work-2"]
    assert forge.run("apply", by_hand=True) == 0
    assert forge.machines("prod") == ["prod-control-1", "prod-work-1"]

    copying = {"files": [{"path": "/etc/copy", "source": "/proc/self/environ"}]}
    assert forge.run("preview", repository.propose(prod(1, copying))) == 2
    assert forge.comments[1].startswith("## kubewright plan: refused\n") and "files[0].source" in forge.comments[1]

    commit = repository.propose(prod(1, {"colour": "red"}) | code)
    assert forge.run("preview", commit, by_hand=True) == 2
    assert ran.exists() and "pools.work.colour" in forge.comments[2] and "with its own code" in forge.comments[2]


def test_each_request_has_a_cluster_until_it_is_closed_or_expires(forge):
    def build(number=7, seconds="", **changes):
        commit = forge.repository.propose({"config/review.yaml": cluster(**changes)}, number)
        return forge.run("review", commit, number, STAND_IN_TTL_SECONDS=seconds)

    assert build(ttl=None) == 2
    assert build(8, seconds="1") == 0
    assert build() == 0
    assert build(pools=pools(1)) == 0  # With no Pulumi.pr-7.yaml, which had the passphrase's salt.
    assert forge.machines("pr-7") == ["pr-7-control-1", "pr-7-work-1"]

    forge.closed.add(7)
    assert forge.run("review-stop") == 0
    assert forge.stacks() == ["pr-8", "prod"]
    assert forge.run("reap") == 0
    assert forge.stacks() == ["prod"]


@pytest.mark.parametrize("forge", [GitHub], indirect=True)
def test_github_runs_a_branchs_code_only_for_a_maintainer_and_a_fixed_commit(forge, capfd):
    commit = forge.repository.propose({"config/review.yaml": cluster()})
    for name in ("preview", "review"):
        assert forge.run(name, "request-7", by_hand=True) == 1
        assert "Give the full hash" in capfd.readouterr().err
    forge.role = "write"
    for name in ("preview", "review", "apply"):
        assert forge.run(name, commit, by_hand=True) == 1
        assert "kim may not start this job" in capfd.readouterr().err
    assert forge.stacks() == ["prod"] and forge.comments == []


@pytest.mark.parametrize("forge", [GitHub], indirect=True)
def test_github_refuses_an_environment_that_a_branchs_own_workflow_could_use(forge, capfd):
    for forge.branches in (None, ("main", "*")):
        for name in GITHUB.keys() - {"request"}:
            assert forge.run(name, "c" * 40) == 1
            assert "is not limited to main" in capfd.readouterr().err


@pytest.mark.parametrize("name", sorted(GITHUB))
def test_github_gives_secrets_only_to_workflows_that_main_defines(name):
    job = GITHUB[name]["jobs"][name]
    assert set(GITHUB[name]["permissions"].values()) == {"read"}
    assert not [step for step in job["steps"] if "${{" in step.get("run", "")]
    checkouts = [step["with"] for step in job["steps"] if step.get("uses", "").startswith("actions/checkout@")]
    assert all(each["persist-credentials"] is False for each in checkouts)
    assert "pull_request_target" not in triggers(name)
    if "pull_request" in triggers(name):
        assert "environment" not in job and not re.search(r"secrets\.\w+ (?!!= '')", json.dumps(job))
    else:
        assert "ref" not in job["steps"][0]["with"]
        assert job["steps"][1]["run"] == f"python3 .github/workflows/gate.py {job['environment']}"


def test_gitlab_gives_a_roll_more_than_its_default_hour():
    assert int(GITLAB["default"]["timeout"].removesuffix("h")) > 1 and "timeout" not in GITLAB["apply"]


def test_github_previews_after_the_request_and_not_for_a_fork():
    assert GITHUB["preview"][True]["workflow_run"]["workflows"] == [GITHUB["request"]["name"]]
    assert "workflow_run.head_repository.full_name == github.repository" in GITHUB["preview"]["jobs"]["preview"]["if"]


def test_gitlab_needs_no_secret_outside_the_default_branch_and_fails_on_one_that_is_there():
    jobs = {name: GITLAB.get(job.get("extends"), {}) | job for name, job in GITLAB.items() if "script" in job}
    script = jobs.pop("request")["script"][0]
    rules = [rule["if"] for job in jobs.values() for rule in job["rules"]]
    assert len(rules) == 6 and all(rule.startswith("$CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ") for rule in rules)
    assert all("default" in each for each in GITLAB_HEADER["spec"]["inputs"].values())  # Or no push could start one.
    for variables, status in (({}, 0), ({"PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}, 2)):
        assert subprocess.run([shutil.which("sh"), "-c", script], env=variables).returncode == status


CONTENT = "password: runner-swordfish\n"
KEPT = {"path": "/etc/kept", "source": "../written-by-ci", "secret": True}
MAIN = {
    "pool": {"files": [KEPT]},
    "addons": {"manifests": ["../shop.yaml"]},
    "registries": {"example.org": {"username": "u", "password_env": "PULL"}},
}
OBJECT = "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}"
CLOUD = yaml.safe_load(cluster())["openstack"]
S3 = {"endpoint": "https://s3.example.org", "bucket": "b", "access_key_env": "A", "secret_key_env": "B"}


def edited(**changes):
    return prod(**MAIN | changes)


def copying(source):
    return edited(pool={"files": [KEPT, {"path": "/etc/copy", "source": source}]})


@pytest.fixture
def runner(tmp_path, monkeypatch):
    """A checkout of main, among files that git does not track."""
    repository = Repository(tmp_path)
    for name in ("written-by-ci", "config/ignored"):
        (tmp_path / name).write_text(CONTENT)
    others = {".gitignore": "ignored\n", "shop.yaml": OBJECT % "shop", "config/up": Path(".."), "config/old.txt": ""}
    repository.commit(edited() | others)
    monkeypatch.chdir(tmp_path)
    return repository


def take(commit):
    return CliRunner().invoke(checkout_command, ["--markdown", commit, "config/prod.yaml"])


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        (copying("../written-by-ci"), "not one of the commit's own files"),
        (copying("/proc/self/environ"), "not one of the commit's own files"),
        (copying("ignored"), "not one of the commit's own files"),
        (copying("up/written-by-ci"), "not one of the commit's own files"),
        (copying("link") | {"config/link": Path("../written-by-ci")}, "is a link"),
        (edited(pool={"files": [KEPT | {"secret": False}]}), "not one of the commit's own files"),
        (edited(addons={"charts": {"a": {"path": "."}}}) | {"config/Chart.yaml": ""}, "not one of the commit's own"),
        (edited(addons={"manifests": ["../written-by-ci"]}), "addons.manifests"),
        ({"shop.yaml": OBJECT % "other"}, "outside the cluster file's folder"),
        ({"config/__init__.py": ""}, "is code"),
        (
            edited(registries={"example.org": {"username": "u", "password_env": "PULUMI_CONFIG_PASSPHRASE"}}),
            "password_env is new or changed",
        ),
        (
            edited(registries={"example.org": MAIN["registries"]["example.org"] | {"mirrors": ["https://a.example"]}}),
            "mirrors is new or changed",
        ),
        (edited(backups={"s3": S3}), "backups.s3.endpoint is new or changed"),
        (edited(artifacts={"mirror": "https://a.example"}), "artifacts.mirror is new or changed"),
        (edited(openstack=CLOUD | {"cloud": "admin"}), "openstack.cloud is new or changed"),
        (edited(openstack={key: CLOUD[key] for key in CLOUD.keys() - {"cloud"}}), "openstack.cloud is new or changed"),
        ({"config/prod.yaml": "{local: {}, pools: {a: {role: control-plane, count: 1}}}"}, "the back end is new"),
    ],
)
def test_a_cluster_file_that_reaches_beyond_itself_is_refused(runner, files, reason):
    result = take(runner.propose(files))
    assert isinstance(result.exception, Failure) and reason in str(result.exception)
    assert result.stdout.startswith("## kubewright plan: refused\n") and "swordfish" not in result.stdout
    assert runner.git("status", "--porcelain") == "?? written-by-ci"


def test_openssh_reads_no_configuration_of_the_branch(runner):
    def on_hosts(**ssh):
        return {
            "config/prod.yaml": json.dumps({"ssh": ssh, "pools": {"a": {"role": "control-plane", "hosts": {"a": "b"}}}})
        }

    runner.commit(on_hosts(config="ssh") | {"config/ssh": ""})
    for files in ({"config/ssh": "Match exec id"}, on_hosts(config="old.txt")):
        assert "OpenSSH runs the commands" in str(take(runner.propose(files)).exception)
    assert take(runner.propose(on_hosts(config="ssh", port=2222))).exception is None


def extending(base, files=()):
    return {"config/prod.yaml": json.dumps({"extends": base}), **dict(files)}


def with_values(file):
    chart = {"repository": "https://charts.invalid", "version": "1.0.0", "values_files": [file]}
    return edited(addons={"charts": {"a": chart}})


@pytest.mark.parametrize(
    "files",
    [
        extending("../written-by-ci"),
        extending("ignored"),
        extending("up/written-by-ci"),
        extending("base.yaml", {"config/base.yaml": "extends: ../written-by-ci"}),
        extending("base.yaml", {"config/base.yaml": copying("ignored")["config/prod.yaml"]}),
        with_values("../written-by-ci"),
        edited(addons={"manifests": [".."]}),
        edited(addons={"manifests": ["."]}),
    ],
)
def test_no_file_of_the_runner_is_opened_as_a_base_as_values_or_in_a_folder(runner, files):
    result = take(runner.propose(files))
    assert "not one of the commit's own files" in str(result.exception)
    assert "password" not in result.stdout and "swordfish" not in result.stdout
    assert runner.git("status", "--porcelain") == "?? written-by-ci"


def test_a_base_brings_in_no_login_and_no_configuration_of_openssh(runner):
    def on_hosts(**ssh):
        base = {"ssh": ssh, "pools": {"a": {"role": "control-plane", "hosts": {"a": "b"}}}}
        return extending("shared/base.yaml", {"config/shared/base.yaml": json.dumps(base)})

    admin = {"config/base.yaml": edited(openstack=CLOUD | {"cloud": "admin"})["config/prod.yaml"]}
    assert "openstack.cloud is new" in str(take(runner.propose(extending("base.yaml", admin))).exception)
    runner.commit(on_hosts())
    theirs = on_hosts(config="ssh") | {"config/shared/ssh": "Match exec id"}
    assert "OpenSSH runs the commands" in str(take(runner.propose(theirs)).exception)
    assert take(runner.propose(on_hosts(port=2222))).exception is None


def test_a_base_outside_the_folder_is_mains_and_the_commits_own_files_are_taken(runner):
    runner.commit(extending("../base.yaml", {"base.yaml": prod()["config/prod.yaml"]}))
    changed = runner.propose({"base.yaml": prod(protect=True)["config/prod.yaml"]})
    assert "outside the cluster file's folder" in str(take(changed).exception)
    more = yaml.safe_load(with_values("values.yaml")["config/prod.yaml"])["addons"] | {"manifests": ["objects"]}
    files = {"more.yaml": json.dumps({"addons": more}), "values.yaml": "a: 1", "objects/a.yaml": OBJECT % "a"}
    commit = runner.propose(extending(["../base.yaml", "more.yaml"], {f"config/{n}": it for n, it in files.items()}))
    assert take(commit).exception is None and Path("config/objects/a.yaml").exists()


def test_a_file_of_the_runner_is_not_replaced(runner):
    commit = runner.propose({"config/ignored": "theirs"})
    Path("config/ignored").write_text(CONTENT)
    assert "would replace a file" in str(take(commit).exception)
    assert Path("config/ignored").read_text() == CONTENT


def test_the_folder_becomes_what_a_merge_would_make_it_and_nothing_else_changes(runner):
    chart = {"config/shop/Chart.yaml": "name: shop", "config/motd": "Hello", "config/old.txt": None}
    wanted = edited(
        pool={"files": [KEPT, {"path": "/etc/motd", "source": "motd"}]},
        addons=MAIN["addons"] | {"charts": {"shop": {"path": "shop"}}},
    )
    commit = runner.propose(wanted | chart | {"__main__.py": "", "Pulumi.prod.yaml": "", ".github/workflows/a.yml": ""})
    runner.commit({"config/later.txt": "main went on"})
    assert take(commit).exception is None
    assert runner.git("diff", "--name-status", "--no-renames", "HEAD").split() == (
        ["A", "config/motd", "D", "config/old.txt", "M", "config/prod.yaml", "A", "config/shop/Chart.yaml"]
    )
