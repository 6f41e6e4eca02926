"""Stops a job whose secrets any branch could reach, or that someone other than a maintainer started by hand.

It runs from `main`, before any other code. Its argument is the job's environment.
"""

import json
import os
import re
import sys
import urllib.error
import urllib.parse
import urllib.request
from typing import Any


def ask(*path: str) -> Any:
    repository = f"{os.environ['GITHUB_API_URL']}/repos/{os.environ['GITHUB_REPOSITORY']}"
    url = "/".join([repository, *(urllib.parse.quote(part, safe="") for part in path)])
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {os.environ['TOKEN']}"})
    try:
        with urllib.request.urlopen(request, timeout=30) as answer:
            return json.load(answer)
    except urllib.error.HTTPError as error:
        print(f"{url}: {error}", file=sys.stderr)
        return {}


def check_environment(name: str) -> None:
    # "Protected branches only" is not enough: it admits every branch while none is protected.
    chosen = (ask("environments", name).get("deployment_branch_policy") or {}).get("custom_branch_policies")
    rules = ask("environments", name, "deployment-branch-policies").get("branch_policies", []) if chosen else []
    if [(rule.get("type", "branch"), rule["name"]) for rule in rules] != [("branch", "main")]:
        sys.exit(
            f"The environment {name} is not limited to main, so any branch could read its secrets. Under Settings,"
            " Environments, choose Selected branches and tags, with the one branch main. A private repository on"
            " GitHub Free has no such setting: see kubewright's docs/pull-requests.md."
        )


def check_maintainer(user: str) -> None:
    rights = ask("collaborators", user, "permission")
    if rights.get("role_name") not in ("admin", "maintain"):
        sys.exit(f"{user} may not start this job. Ask someone with the role Maintain or Admin.")


def check_inputs() -> None:
    if not re.fullmatch("[0-9]+", os.environ.get("NUMBER", "0")):
        sys.exit("Give the pull request's number in digits.")
    if "COMMIT" in os.environ and not re.fullmatch("[0-9a-f]{40}", os.environ["COMMIT"]):
        sys.exit("Give the full hash of the commit that you have read. A branch could move before it is checked out.")


check_environment(sys.argv[1])
if os.environ["GITHUB_EVENT_NAME"] == "workflow_dispatch":
    # The second is whoever runs the job again.
    for user in {os.environ["GITHUB_ACTOR"], os.environ["GITHUB_TRIGGERING_ACTOR"]}:
        check_maintainer(user)
check_inputs()
