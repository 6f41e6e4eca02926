"""An `up` that is given a plan does that, or nothing."""

import json

from kubewright.lifecycle import binding


def test_a_reviewed_plan_is_binding(stack):
    def up_with_the_plan():
        return stack.kubewright("up", "--stack", stack.name, "--plan", "plan.json", check=False)

    def labelled():
        return [node for node in stack.get("nodes")["items"] if "reviewed" in node["metadata"]["labels"]]

    pool = next(each for each in stack.cluster["pools"].values() if each["role"] == "worker")
    pool.setdefault("labels", {})["reviewed"] = "yes"
    stack.write(stack.cluster)
    assert stack.kubewright("plan", "--out", "plan.json", check=False).returncode == 3
    with stack.for_a_moment() as edited:
        edited["backups"] = {"keep": 3}
        stack.write(edited)
        refused = up_with_the_plan()
        assert refused.returncode and "settings, its secrets" in refused.stderr and "now update" in refused.stderr
        # As if the edit had come between that check and the update.
        clusters = json.dumps(json.loads((stack.folder / "plan.json").read_text())["clusters"])
        late = stack.run("env", f"{binding.PLANNED}={clusters}", "pulumi", "up", "--yes", "--skip-preview", check=False)
        assert late.returncode and "changed since the plan" in late.stdout and not labelled()
    done = up_with_the_plan()
    assert done.returncode == 0 and labelled(), done.stdout + done.stderr
    assert "Nothing was changed" in up_with_the_plan().stderr
