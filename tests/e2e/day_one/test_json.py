"""The commands that act, as a script calls them. Progress goes to stderr, so stdout is JSON alone."""

import json


def test_backup_repair_local_and_support_bundle(stack):
    def result(*command):
        return json.loads(stack.kubewright(*command, "--json").stdout)

    [controller] = stack.nodes("control-plane")
    for written in (result("backup", "one.db"), result("support-bundle")):
        assert written["bytes"] == (stack.folder / written["file"]).stat().st_size > 0
    assert result("repair", controller)["node"] == controller
    assert result("local", "start") == dict.fromkeys(stack.nodes(), "running")
