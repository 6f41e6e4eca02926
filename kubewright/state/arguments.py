"""The two forms of a step's arguments: JSON on one line, or with a line for each value."""

import json
import re

#: Pulumi's diff has all of a text that is JSON or YAML, and of any other the changed lines. It is the heading
#: of staged files, the only one that 1ff6d84 can read past, which it must to find that it has to be upgraded.
HEADING = "@files\n"
#: The steps whose arguments are long, and change with a single label.
BY_LINE = re.compile(r"settings|update/(claim|end|confirm)|addon/[^/]+|cluster|pool-stack/[^/]+/access|[^/]+/join")


def by_line(text: str) -> str:
    """Not indented, since it must still fit an environment variable."""
    return HEADING + json.dumps(json.loads(text), sort_keys=True, indent=0)


def on_one_line(text: str) -> str:
    return json.dumps(json.loads(text.removeprefix(HEADING)), sort_keys=True) if text.startswith(HEADING) else text
