"""`kubewright up` on a real cluster: at a terminal, and as CI runs it."""

import re

from tests.support.terminal import Terminal


def test_a_change_is_shown_asked_about_and_followed_by_node(stack):
    [worker] = stack.nodes("worker")

    def labelled():
        return "followed" in stack.get("node", worker)["metadata"]["labels"]

    try:
        with stack.for_a_moment() as cluster:
            cluster["pools"]["workers"].setdefault("labels", {})["followed"] = "yes"
            stack.write(cluster)
            with Terminal(["kubewright", "up", "--stack", stack.name], stack.env, stack.folder, seconds=900) as user:
                user.until(lambda screen: "(yes, no, details)" in screen)
                assert "followed" in user.text and not labelled()
                user.type("yes\n")
                assert user.status() == 0 and user.is_as_it_was, user.text
                assert re.search(rf"^  {worker} +done +\d+ s  .*nodes \d+ s", user.text, re.MULTILINE), user.text
            assert labelled()
    finally:
        said = stack.kubewright("up", "--stack", stack.name, "--yes").stdout
    assert re.search(rf" s  {worker}: nodes done in \d+ s", said) and "\x1b" not in said and not labelled(), said
