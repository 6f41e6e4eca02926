"""The manual's pages, as far as tests read them."""

import re

from tests.support.stack import CHECKOUT

FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


def pages():
    return sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("examples/**/*.md")])


def blocks(page, language):
    return [text for kind, text in FENCE.findall((CHECKOUT / page).read_text()) if kind == language]


def prose(page):
    return FENCE.sub("", (CHECKOUT / page).read_text())


def readme_commands():
    """For a clone, and for a project. Any other command in the README would be one that no test runs."""
    clone, project, tests = blocks("README.md", "sh")
    assert tests == "make test\n"
    return clone, project
